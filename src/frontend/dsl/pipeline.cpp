#include <cstring>
#include <map>

#include "frontend/dsl/freeze.h"
#include "frontend/text/parse.h"
#include "ir/visit.h"

namespace bromide {

using dsl::Access;
using dsl::FuncPtr;
using dsl::ParameterPtr;
using ir::Op;
using rules::fail;
using rules::quote;

namespace {

// The reverse of freezing: mutable Funcs for a pipeline that was read from text.
class Thawer {
 public:
  Pipeline run(text::Document document) {
    ir::Pipeline& source = document.pipeline;
    declare(source);
    const auto owned = [&](const ir::Expr& e) { return with_owners(e); };
    for (ir::Input& input : source.inputs)
      set_promises(*parameters_.at(input.name), input.dims, input.alignment);
    for (const ir::Param& param : source.params) {
      const auto loose = [&](const ir::Expr& e) {
        return dsl::without_owners(owned(e), [](const ir::Expr&) { return true; });
      };
      dsl::ParameterState& state = *parameters_.at(param.name);
      state.scalar = {"",
                      param.type,
                      param.default_value,
                      param.estimate,
                      loose(param.lowest),
                      loose(param.highest)};
      state.value = param.default_value;
    }
    for (ir::Func& func : source.funcs) {
      const FuncPtr state = funcs_.at(func.name);
      func.name = state->key;
      dsl::transform(func, [&](const ir::Expr& e) {
        return dsl::without_owners(owned(e),
                                   [&](const ir::Expr& node) { return node->name == state->key; });
      });
      dsl::install(*state, std::move(func));
      state->used = true;
    }
    std::vector<Func> outputs;
    for (ir::Output& output : source.outputs) {
      set_promises(*dsl::output_of(funcs_.at(output.func)), output.dims, output.alignment);
      outputs.push_back(Access::func(funcs_.at(output.func)));
    }
    for (ir::Directive& directive : document.schedule) add(std::move(directive));
    Pipeline pipeline(outputs);
    for (ir::Requirement& requirement : source.requirements) {
      for (ir::Expr& item : requirement.items) item = owned(item);
      pipeline.add_requirement(dsl::wrap(owned(requirement.condition)),
                               dsl::wrap(requirement.items));
    }
    Access::state(pipeline)->declared = declared_;
    Access::state(pipeline)->name = source.name;
    return pipeline;
  }

 private:
  void declare(ir::Pipeline& source) {
    for (ir::Input& input : source.inputs) {
      const ImageParam image(input.type, static_cast<int>(input.dims.size()), input.name);
      declared_.push_back(parameters_[input.name] = Access::state(image.parameter()));
      funcs_[input.name] = dsl::reader_of(declared_.back());
      // A size becomes the extent that defines it.
      for (size_t i = 0; i < input.dims.size(); ++i) {
        ir::BufferDim& dim = input.dims[i];
        if (!dim.extent || dim.extent.op() != Op::Size) continue;
        const std::string size = dim.extent->name;
        for (const ir::SizeEstimate& estimate : source.size_estimates) {
          if (estimate.name == size) dim.estimated_extent = ir::make_i32(estimate.value);
        }
        if (sizes_.emplace(size, dsl::unwrap(image.dim(static_cast<int>(i)).extent())).second)
          dim.extent = {};
      }
    }
    for (const ir::Param& param : source.params) {
      declared_.push_back(parameters_[param.name] =
                              Access::state(Parameter(param.type, false, 0, param.name)));
    }
    for (const ir::Constant& constant : source.constants) {
      Buffer<> buffer(constant.type, constant.extents, constant.name);
      buffer.set_min(constant.mins);
      if (!constant.bytes->empty())
        std::memcpy(buffer.data(), constant.bytes->data(), constant.bytes->size());
      parameters_[constant.name] = Access::state(ImageParam(buffer).parameter());
      funcs_[constant.name] = dsl::reader_of(parameters_[constant.name]);
    }
    for (const ir::Func& func : source.funcs) funcs_[func.name] = Access::func(Func(func.name));
  }

  ir::Expr with_owners(const ir::Expr& e) {
    const auto rule = [&](const ir::Expr& node) {
      if (node->name.empty() || node.op() == Op::Var || node.op() == Op::Text) return node;
      if (node.op() == Op::Size) return sizes_.at(node->name);
      const auto parameter = parameters_.find(node->name);
      const bool is_func = parameter == parameters_.end();
      std::shared_ptr<dsl::Entity> owner = funcs_[node->name];
      if (!is_func) owner = parameter->second;
      const std::string key = owner->key;
      if (is_func && node.op() != Op::Call) owner = nullptr;
      return ir::make({node->op, node->type, node->args, key, node->index, owner});
    };
    return ir::rewrite(e, rule, memo_);
  }

  void set_promises(dsl::ParameterState& buffer, std::vector<ir::BufferDim> dims, int alignment) {
    dsl::transform(dims, [&](const ir::Expr& e) {
      return dsl::without_owners(with_owners(e),
                                 [](const ir::Expr& node) { return node.op() != Op::Param; });
    });
    buffer.dims = std::move(dims);
    buffer.alignment = alignment;
  }

  // The Names among its arguments stay as written, since freezing gives older things theirs first.
  void add(ir::Directive directive) {
    FuncPtr& func = funcs_[directive.func];
    const size_t suffix = directive.func.rfind("_step");
    if (const FuncPtr whole = funcs_[directive.func.substr(0, suffix)]; !func && whole)
      func = Access::func(Access::func(whole).step(directive.func));
    if (!func)
      ir::fail_at(directive.location, concat("there is no Func ", quote(directive.func), "."));
    dsl::transform(directive, [&](const ir::Expr& e) { return with_owners(e); });
    const std::string result = directive.result;
    if (FuncPtr made = dsl::record(func, std::move(directive))) funcs_[result] = std::move(made);
  }

  std::map<std::string, ParameterPtr> parameters_;
  std::vector<ParameterPtr> declared_;
  std::map<std::string, FuncPtr> funcs_;
  std::map<std::string, ir::Expr> sizes_;
  ir::ExprMap<ir::Expr> memo_;
};

}  // namespace

Pipeline::Pipeline(const std::vector<Func>& outputs)
    : state_(std::make_shared<dsl::PipelineState>()) {
  if (outputs.empty()) fail("a Pipeline needs at least one output.");
  state_->cache = std::make_shared<dsl::JitCache>();
  for (const Func& output : outputs) {
    FuncPtr state = Access::func(output);
    if (state->input != nullptr || state->origin != nullptr) {
      Func copy(output.name());
      copy(output.args()) = output(output.args());
      state = Access::func(copy);
    }
    state_->outputs.push_back(std::move(state));
  }
}

Pipeline Pipeline::load(const std::string& path) { return Thawer().run(text::load(path)); }
Pipeline Pipeline::parse(const std::string& text) { return Thawer().run(text::parse(text)); }

std::shared_ptr<dsl::PipelineState> Pipeline::pipeline_state() const {
  if (!state_) fail("an undefined Pipeline is used. Give it an output first.");
  return state_;
}

std::vector<Func> Pipeline::outputs() const {
  std::vector<Func> funcs;
  for (const FuncPtr& output : pipeline_state()->outputs) funcs.push_back(Access::func(output));
  return funcs;
}

Func Pipeline::get_func(size_t index) const {
  std::vector<FuncPtr> funcs;
  for (const FuncPtr& func : dsl::funcs_in_order(pipeline_state()->outputs)) {
    // Halide has a Func between a buffer and its boundary condition, which its schedules count.
    if (func->bounds_an_input) {
      Func unused("lambda");
      unused(func->args) = cast(func->types[0], 0);
      funcs.push_back(Access::func(unused));
    }
    funcs.push_back(func);
  }
  if (index >= funcs.size())
    fail("the pipeline has ", rules::count_of(funcs.size(), "Func"), ", so no Func ", index, ".");
  return Access::func(funcs[index]);
}

Func Pipeline::get_func(const std::string& name) const {
  std::vector<std::string> names;
  const dsl::Frozen frozen = dsl::freeze(*pipeline_state(), dsl::FixedBuffers::AsInputs);
  const std::vector<FuncPtr> funcs = dsl::funcs_in_order(pipeline_state()->outputs);
  for (const FuncPtr& func : funcs) {
    names.push_back(frozen.names.at(func->key));
    if (names.back() == name) return Access::func(func);
  }
  for (const FuncPtr& func : funcs) {
    if (func->name == name) return Access::func(func);
  }
  fail("the pipeline has no Func ", quote(name), ".", rules::suggestion(name, names));
}

void Pipeline::add_requirement(const Expr& condition, const std::vector<Expr>& items) {
  std::vector<Expr> args = items;
  args.insert(args.begin(), 0);
  pipeline_state()->requirements.push_back(dsl::unwrap(require(condition, args)));
  dsl::note_change();
}

Parameter Pipeline::parameter(const std::string& name) const {
  std::vector<std::string> names;
  for (const ParameterPtr& argument :
       dsl::freeze(*pipeline_state(), dsl::FixedBuffers::AsInputs).arguments) {
    if (argument->name == name) return Access::make<Parameter>(argument);
    names.push_back(argument->name);
  }
  fail("the pipeline has no input or parameter ", quote(name), ".", rules::suggestion(name, names));
}

}  // namespace bromide
