#include "gradients/backward.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/footprint.h"
#include "frontend/rules/messages.h"
#include "gradients/tape.h"
#include "support/large_stack.h"

namespace bromide::gradients {
namespace {

using rules::fail;
using rules::quote;

// A region with deeper ends is not worth reasoning about.
constexpr int kDeepestEnd = 12;

Expr shape(Op op, const std::string& buffer, size_t dimension) {
  return ir::make_symbol(op, Int(32), buffer, static_cast<int64_t>(dimension));
}

// The float inputs and parameters that are asked for.
std::vector<std::string> checked(const ir::Pipeline& forward, const std::vector<std::string>& of) {
  std::vector<std::string> floats;
  std::map<std::string, Type> types;
  const auto note = [&](const auto& argument) {
    types[argument.name] = argument.type;
    if (argument.type.is_float()) floats.push_back(argument.name);
  };
  std::ranges::for_each(forward.inputs, note);
  std::ranges::for_each(forward.params, note);
  if (floats.empty() && of.empty()) {
    fail("the pipeline has no float input or parameter, so it has no gradient. ",
         "Give it its data as f32.");
  }
  for (const std::string& name : of) {
    if (forward.find_constant(name) != nullptr)
      fail(quote(name), " is a constant, so it has no gradient. Declare it as an input.");
    if (!types.contains(name)) {
      fail("the pipeline has no input or parameter ", quote(name), ".",
           rules::suggestion(name, floats));
    }
    if (!types.at(name).is_float())
      fail(quote(name), " is ", types.at(name), ", so it has no gradient. Declare it as a float.");
    if (std::ranges::count(of, name) > 1)
      fail("the gradient of ", quote(name), " is asked for twice. Name it once.");
  }
  return of.empty() ? floats : of;
}

class Builder {
 public:
  Builder(const ir::Pipeline& forward, std::vector<std::string> of)
      : forward_(forward), result_{forward, {}, std::move(of)}, work_(result_.pipeline) {
    pipeline_.outputs.clear();
    if (!pipeline_.name.empty()) pipeline_.name += "_backward";
  }

  Backward run() {
    drop_promises_about_outputs();
    note_promises();
    for (const ir::Output& output : forward_.outputs) add_adjoints(output);
    if (seeds_.empty()) {
      fail("no output of the pipeline is a float, so it has no gradient. ",
           "Leave out the last conversion to an integer.");
    }
    resolve_shapes();
    std::vector<std::string> names;
    for (const std::string& name : result_.of)
      names.push_back(work_.claim_name(adjoint_name(name)));
    const Adjoints adjoints = propagate(work_, seeds_, {result_.of.begin(), result_.of.end()});
    for (size_t i = 0; i < names.size(); ++i) add_gradient(names[i], result_.of[i], adjoints);
    trim();
    return std::move(result_);
  }

 private:
  // What is promised of a shape stands for it, so that regions can be compared.
  void note_promises() {
    for (const ir::Input& input : pipeline_.inputs) {
      for (size_t d = 0; d < input.dims.size(); ++d) {
        const ir::BufferDim& dim = input.dims[d];
        if (dim.min) shapes_[shape(Op::BufferMin, input.name, d)] = resolved(dim.min);
        if (dim.extent) shapes_[shape(Op::BufferExtent, input.name, d)] = resolved(dim.extent);
      }
    }
    for (const ir::Constant& constant : pipeline_.constants) {
      for (size_t d = 0; d < constant.mins.size(); ++d) {
        shapes_[shape(Op::BufferMin, constant.name, d)] = ir::make_i32(constant.mins[d]);
        shapes_[shape(Op::BufferExtent, constant.name, d)] = ir::make_i32(constant.extents[d]);
      }
    }
  }

  Expr resolved(const Expr& root) {
    return ir::rewrite(root, [&](const Expr& e) {
      if (e.op() == Op::Print) return e[0];  // The forward pipeline has printed it.
      if (e.op() < Op::BufferMin || e.op() > Op::BufferStride) return e;
      const auto known = shapes_.find(e);
      if (known == shapes_.end() && forward_.find_output(e->name) != nullptr) {
        fail("the pipeline uses the ", ir::op_name(e.op()), " of its output ", quote(e->name),
             ", which its gradient is not given. Declare the output's size, or use a parameter.");
      }
      return known == shapes_.end() ? e : known->second;
    });
  }

  void add_adjoints(const ir::Output& output) {
    const ir::Func& func = *forward_.find_func(output.func);
    std::vector<ir::BufferDim> dims = output.dims;
    for (size_t d = 0; d < dims.size(); ++d) {
      const ir::FuncDim& own = func.dims[d];
      const auto first = [&](const Expr& a, const Expr& b) { return resolved(a ? a : b); };
      dims[d] = {first(dims[d].min, own.bound_min),
                 first(dims[d].extent, own.bound_extent),
                 {},
                 first(dims[d].estimated_min, own.estimated_min),
                 first(dims[d].estimated_extent, own.estimated_extent)};
      if (dims[d].min) shapes_[shape(Op::BufferMin, func.name, d)] = dims[d].min;
      if (dims[d].extent) shapes_[shape(Op::BufferExtent, func.name, d)] = dims[d].extent;
    }
    for (int i = 0; i < func.tuple_size(); ++i) {
      std::string& name = result_.adjoints.emplace_back();
      if (!func.type(i).is_float()) continue;
      check_is_whole(func, i);
      name = work_.claim_name(adjoint_name(ir::output_buffer_name(func, i)));
      pipeline_.inputs.push_back({name, func.type(i), dims});
      const Exprs& vars = func.stages[0].args;
      seeds_.push_back({ir::make_call(func.type(i), func.name, vars, i),
                        ir::make_call(func.type(i), name, vars), region_of(name, dims)});
      for (size_t d = 0; d < dims.size(); ++d) {
        shapes_[shape(Op::BufferMin, func.name, d)] = dims[d].min;
        shapes_[shape(Op::BufferExtent, func.name, d)] = dims[d].extent;
      }
    }
  }

  static void check_is_whole(const ir::Func& output, int element) {
    if (output.stages[0].values[element].op() != Op::Undef) return;
    for (const ir::Definition& stage : output.stages) {
      if (analysis::calls_to(ir::expressions_of(stage), output.name).empty()) continue;
      ir::fail_at(stage.location,
                  concat(quote(output.name), " cannot be differentiated: it may read what its ",
                         "buffer held before the call. Start it from an input, not from undef."));
    }
  }

  // What `dims` leaves open becomes that of the buffer.
  Box region_of(const std::string& buffer, std::vector<ir::BufferDim>& dims) {
    Box region;
    for (size_t d = 0; d < dims.size(); ++d) {
      ir::BufferDim& dim = dims[d];
      dim.min = resolved(dim.min ? dim.min : shape(Op::BufferMin, buffer, d));
      dim.extent = resolved(dim.extent ? dim.extent : shape(Op::BufferExtent, buffer, d));
      region.push_back({dim.min, work_.simplify(dim.min + dim.extent - 1)});
    }
    return region;
  }

  void resolve_shapes() {
    const auto resolve = [&](std::initializer_list<Expr*> exprs) {
      for (Expr* e : exprs) *e = resolved(*e);
    };
    for (ir::Func& func : pipeline_.funcs) {
      // Bounds and estimates describe what the forward pipeline needs of a Func.
      for (ir::FuncDim& dim : func.dims) dim = {.var = dim.var};
      for (ir::Definition& stage : func.stages) {
        analysis::map_definition(stage, [&](const Expr& e) { return resolved(e); });
        for (ir::DomainVar& var : stage.domain.vars) resolve({&var.min, &var.extent});
      }
    }
  }

  // Those are for the forward pipeline to check.
  void drop_promises_about_outputs() {
    const auto is_about_output = [&](const Expr& root) {
      return root && ir::any_node(root, [&](const Expr& e) {
               return e.op() != Op::Var && e.op() != Op::Text &&
                      forward_.find_output(e->name) != nullptr;
             });
    };
    for (ir::Input& input : pipeline_.inputs) {
      for (ir::BufferDim& dim : input.dims) {
        for (Expr* e :
             {&dim.min, &dim.extent, &dim.stride, &dim.estimated_min, &dim.estimated_extent}) {
          if (is_about_output(*e)) *e = Expr();
        }
      }
    }
    std::erase_if(pipeline_.requirements, [&](const ir::Requirement& requirement) {
      return is_about_output(requirement.condition) ||
             std::ranges::any_of(requirement.items, is_about_output);
    });
  }

  void add_gradient(const std::string& name, const std::string& of, const Adjoints& adjoints) {
    const ir::Input* input = pipeline_.find_input(of);
    const Type type = input != nullptr ? input->type : pipeline_.find_param(of)->type;
    ir::Output output{name};
    for (size_t d = 0; input != nullptr && d < input->dims.size(); ++d)
      output.dims.push_back({input->dims[d].min, input->dims[d].extent});
    needed_[name] = region_of(of, output.dims);
    const auto found = adjoints.of.find({of, 0, 0});
    const Exprs vars = buffer_vars(output.dims.size());
    ir::Func func = work_.define(
        name, vars, {found == adjoints.of.end() ? zero_of(type) : ir::cast(type, found->second)});
    func.name = name;
    work_.add(std::move(func));
    pipeline_.outputs.push_back(std::move(output));
  }

  // Drops the Funcs that no gradient needs, and the masks and clamps that nothing needed reaches.
  void trim() {
    std::vector<ir::Func>& funcs = pipeline_.funcs;
    for (size_t i = funcs.size(); i-- > 0;) {
      ir::Func& func = funcs[i];
      if (!needed_.contains(func.name)) continue;
      Box box = needed_.at(func.name);
      for (Interval& side : box) {
        for (Expr* end : {&side.lo, &side.hi}) {
          if (*end && (*end)->depth > kDeepestEnd) *end = Expr();
        }
      }
      const auto regions = analysis::stage_regions(func, box, work_.values, work_.simplify);
      for (size_t k = 0; k < func.stages.size(); ++k) {
        ir::Definition& stage = func.stages[k];
        if (i >= forward_.funcs.size()) settle(func, stage, regions.stages[k]);
        for (const auto& [callee, read] :
             analysis::footprint(func, stage, regions.stages[k], work_.values, work_.simplify).read)
          analysis::include(needed_[callee], read, work_.simplify);
      }
    }
    std::erase_if(funcs, [&](const ir::Func& func) { return !needed_.contains(func.name); });
  }

  void settle(const ir::Func& func, ir::Definition& stage, const Box& region) {
    Loops loops;
    for (int d = 0; d < func.rank(); ++d) loops.push_back({func.stages[0].args[d], region[d]});
    for (const ir::DomainVar& var : stage.domain.vars)
      loops.push_back({ir::make_var(var.name), {var.min, var.min + var.extent - 1}});
    analysis::map_definition(stage, [&](const Expr& e) { return work_.settle(loops, e); });
  }

  const ir::Pipeline& forward_;
  Backward result_;
  ir::Pipeline& pipeline_ = result_.pipeline;
  Workspace work_;
  ir::ExprMap<Expr> shapes_;
  std::vector<Seed> seeds_;
  std::map<std::string, Box> needed_;
};

}  // namespace

Backward backward(const ir::Pipeline& forward, const std::vector<std::string>& of) {
  Backward result;
  on_large_stack([&] { result = Builder(forward, checked(forward, of)).run(); });
  return result;
}

}  // namespace bromide::gradients
