// Funcs, their directives, and the parameters that they read.
#include <bromide/boundary_conditions.h>
#include <bromide/reductions.h>

#include "arrays.h"
#include "frontend/dsl/state.h"

namespace bromide::python {
namespace {

using detail::Operand;
using Exprs = std::vector<Expr>;
using Funcs = std::vector<Func>;

void bind_parameters(nb::module_& module) {
  using Dim = ParameterDimension;
  nb::class_<Parameter>(module, "Parameter")
      .def(nb::init<Type, bool, int, const std::string&>())
      .def_static("fixed", [](const Array& array) { return ImageParam(array.buffer).parameter(); })
      .def("name", &Parameter::name)
      .def("type", &Parameter::type)
      .def("dimensions", &Parameter::dimensions)
      .def("is_buffer", &Parameter::is_buffer)
      .def("expr", &Parameter::expr)
      .def("real_value", &Parameter::scalar<double>)
      .def("integer_value", &Parameter::scalar<int64_t>)
      .def("set_value", &Parameter::set_value)
      .def("set_default_value", &Parameter::set_default_value)
      .def("set_estimate", &Parameter::set_estimate)
      .def("set_min_value", &Parameter::set_min_value)
      .def("set_max_value", &Parameter::set_max_value)
      .def("min_value", &Parameter::min_value)
      .def("max_value", &Parameter::max_value)
      .def("set_buffer", [](Parameter& self, const Array& array) { self.set_buffer(array.buffer); })
      .def("buffer", [](const Parameter& self) { return Array{self.buffer()}; })
      .def("host_alignment",
           [](const Parameter& self) { return OutputImageParam(self).host_alignment(); })
      .def("set_host_alignment", [](const Parameter& self, int bytes) {
        OutputImageParam(self).set_host_alignment(bytes);
      });
  nb::class_<Dim>(module, "Dimension")
      .def(nb::init<Parameter, int>())
      .def("min", &Dim::min)
      .def("max", &Dim::max)
      .def("extent", &Dim::extent)
      .def("stride", &Dim::stride)
      .def("min_estimate", &Dim::min_estimate)
      .def("extent_estimate", &Dim::extent_estimate)
      .def("set_min", &Dim::set_min)
      .def("set_extent", &Dim::set_extent)
      .def("set_stride", &Dim::set_stride)
      .def("set_estimate", &Dim::set_estimate)
      .def("dim", &Dim::dim);
}

Func reader_of(const Parameter& input) {
  if (!input.is_buffer()) throw CompileError("'" + input.name() + "' is a scalar, not a buffer.");
  return dsl::Access::func(dsl::reader_of(dsl::Access::state(input)));
}

Stage define(const Func& func, const Exprs& args, const std::string& how, const Exprs& values) {
  FuncRef place = func(args);
  const Tuple tuple(values);
  if (how == "+") return place += tuple;
  if (how == "-") return place -= tuple;
  if (how == "*") return place *= tuple;
  if (how == "/") return place /= tuple;
  return place = tuple;
}

Exprs reduce(const std::string& how, const RDom& domain, const Expr& e, const Func& func) {
  if (how == "argmin") return argmin(domain, e, func).as_vector();
  if (how == "argmax") return argmax(domain, e, func).as_vector();
  if (how == "minimum") return {minimum(domain, e, func)};
  if (how == "maximum") return {maximum(domain, e, func)};
  return {how == "product" ? product(domain, e, func) : sum(domain, e, func)};
}

/// Without bounds, those of the buffer behind `source` apply.
template <typename... Bounds>
Func extend(const std::string& how, const Func& source, const Exprs& exterior,
            const Bounds&... bounds) {
  using namespace BoundaryConditions;
  if (how == "repeat_edge") return repeat_edge(source, bounds...);
  if (how == "repeat_image") return repeat_image(source, bounds...);
  if (how == "mirror_image") return mirror_image(source, bounds...);
  if (how == "mirror_interior") return mirror_interior(source, bounds...);
  return constant_exterior(source, Tuple(exterior), bounds...);
}

void bind_definitions(nb::class_<Func>& func) {
  func.def(nb::init<>())
      .def(nb::init<const std::string&>())
      .def(nb::init<const std::vector<Type>&, int, const std::string&>())
      .def_static("reader_of", &reader_of)
      .def("name", &Func::name)
      .def("defined", &Func::defined)
      .def("same_as", &Func::same_as)
      .def("dimensions", &Func::dimensions)
      .def("types", &Func::types)
      .def("updates", &Func::num_update_definitions)
      .def("rvars", &Func::rvars)
      .def("values", [](const Func& self) { return self.values().as_vector(); })
      .def("args",
           [](const Func& self) {
             std::vector<std::string> names;
             for (const Var& var : self.args()) names.push_back(var.name());
             return names;
           })
      .def("outputs",
           [](const Func& self) {
             std::vector<Parameter> all;
             for (const auto& output : self.output_buffers()) all.push_back(output.parameter());
             return all;
           })
      .def("call", [](const Func& self, const Exprs& at) { return Tuple(self(at)).as_vector(); })
      .def("define", &define)
      .def("define_element", [](const Func& self, const Exprs& at, int element, const Expr& value) {
        return self(at)[element] = value;
      });
}

void bind_derived_funcs(nb::class_<Func>& func) {
  func.def("pure_stage", [](const Func& self) -> Stage { return self; })
      .def("update", &Func::update)
      .def("wrapper", [](const Func& self, const Funcs& readers) { return self.in(readers); })
      .def("clone", [](const Func& self, const Funcs& readers) { return self.clone_in(readers); })
      .def("step", &Func::step)
      .def("separate", &Func::separate)
      .def("factor_stencil", &Func::factor_stencil)
      .def("join", &Func::join)
      .def("winograd", &Func::winograd)
      .def("hoist_interpolation", [](const Func& self, const std::string& var) {
        return self.hoist_interpolation(Var(var));
      });
}

Operand word(const std::string& text) {
  Operand operand{Expr()};
  operand.kind = Operand::Kind::Word;
  operand.text = text;
  return operand;
}

void bind_directives(nb::module_& module, nb::class_<Stage>& stage) {
  nb::class_<LoopLevel>(module, "LoopLevel")
      .def(nb::init<>())
      .def("__init__", [](LoopLevel* self, const Func& func, const std::string& loop,
                          int stage) { new (self) LoopLevel(func, Var(loop), stage); })
      .def_static("inlined", &LoopLevel::inlined)
      .def_static("root", &LoopLevel::root)
      .def("set", &LoopLevel::set)
      .def("defined", &LoopLevel::defined)
      .def("is_inlined", &LoopLevel::is_inlined)
      .def("is_root", &LoopLevel::is_root);
  nb::class_<Operand>(module, "Operand")
      .def(nb::init<const Expr&>())
      .def(nb::init<const Func&>())
      .def(nb::init<const Stage&>())
      .def(nb::init<const LoopLevel&>())
      .def_static("loop", [](const std::string& name) { return Operand(VarOrRVar(Var(name))); })
      .def_static("word", &word);
  module.def("loop_name", [](const RVar& variable) { return VarOrRVar(variable).name(); });
  stage.def("name", &Stage::name)
      .def("record",
           [](const Stage& self, const std::string& method, const std::vector<Operand>& operands) {
             dsl::Access::handle(self).record(method.c_str(), operands);
           })
      .def("specialize", &Stage::specialize)
      .def("specialize_fail", &Stage::specialize_fail)
      .def("separate", &Stage::separate)
      .def("rfactor", [](Stage& self, const std::vector<std::pair<RVar, std::string>>& preserved) {
        return self.rfactor({preserved.begin(), preserved.end()});
      });
}

}  // namespace

void bind_funcs(nb::module_& module) {
  nb::class_<Func> func(module, "Func");
  nb::class_<Stage> stage(module, "Stage");
  bind_parameters(module);
  bind_definitions(func);
  bind_derived_funcs(func);
  bind_directives(module, stage);
  module.def("reduce", &reduce);
  module.def("extend", &extend<>);
  module.def("extend", [](const std::string& how, const Func& source, const Exprs& exterior,
                          const Exprs& bounds) {
    return extend(how, source, exterior, detail::pair_up(bounds));
  });
}

}  // namespace bromide::python
