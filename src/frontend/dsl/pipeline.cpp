#include "frontend/dsl/freeze.h"
#include "frontend/dsl/thaw.h"

namespace bromide {

using dsl::Access;
using dsl::FuncPtr;
using dsl::ParameterPtr;
using rules::fail;
using rules::quote;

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

Pipeline Pipeline::load(const std::string& path) { return dsl::thaw(text::load(path)).pipeline; }
Pipeline Pipeline::parse(const std::string& text) { return dsl::thaw(text::parse(text)).pipeline; }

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
