#include "frontend/dsl/thaw.h"

#include "ir/visit.h"

namespace bromide {

using dsl::Access;
using dsl::FuncPtr;
using dsl::ParameterPtr;
using ir::Op;
using rules::quote;

namespace {

class Thawer {
 public:
  explicit Thawer(const dsl::Surroundings& surroundings)
      : outside_(surroundings.funcs), sizes_(surroundings.sizes) {}

  dsl::Thawed run(text::Document document) {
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
    std::vector<std::vector<Expr>> extents;
    for (ir::Output& output : source.outputs) {
      extents.emplace_back();
      for (const ir::BufferDim& dim : output.dims)
        extents.back().push_back(dsl::wrap(owned(dim.extent)));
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
    return {pipeline, extents};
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
      const auto state = std::make_shared<dsl::ParameterState>(constant.name, constant.type, true,
                                                               constant.extents.size());
      for (size_t d = 0; d < state->dims.size(); ++d)
        state->dims[d] = {ir::make_i32(constant.mins[d]), ir::make_i32(constant.extents[d])};
      state->constant = constant.bytes;
      parameters_[constant.name] = state;
      funcs_[constant.name] = dsl::reader_of(parameters_[constant.name]);
    }
    for (const ir::Func& func : source.funcs) funcs_[func.name] = Access::func(Func(func.name));
  }

  ir::Expr with_owners(const ir::Expr& e) {
    const auto rule = [&](const ir::Expr& node) {
      if (node->name.empty() || node.op() == Op::Var || node.op() == Op::Text) return node;
      if (node.op() == Op::Size) return sizes_.at(node->name);
      if (const auto func = outside_.find(node->name); func != outside_.end())
        return dsl::call(func->second, node->args)[0];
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

  const std::map<std::string, FuncPtr>& outside_;
  std::map<std::string, ParameterPtr> parameters_;
  std::vector<ParameterPtr> declared_;
  std::map<std::string, FuncPtr> funcs_;
  std::map<std::string, ir::Expr> sizes_;
  ir::ExprMap<ir::Expr> memo_;
};

}  // namespace

dsl::Thawed dsl::thaw(text::Document document, const Surroundings& surroundings) {
  return Thawer(surroundings).run(std::move(document));
}

}  // namespace bromide
