#include <bromide/network.h>

#include "frontend/dsl/thaw.h"
#include "frontend/onnx/import.h"
#include "frontend/rules/definitions.h"

namespace bromide {

using dsl::Access;
using rules::fail;
using rules::quote;

struct Network::State {
  std::string path;
  network::Model model;
  network::Options options;
};

namespace {

// The conditions on sizes must follow the Func into whatever pipeline uses it.
Func with_requirements(const Func& func, const std::vector<ir::Expr>& requirements) {
  if (requirements.empty()) return func;
  ir::Expr value = dsl::unwrap(Expr(func(func.args())));
  for (const ir::Expr& requirement : requirements) {
    ir::NodeFields fields = *requirement.get();
    fields.type = value.type();
    fields.args[0] = value;
    value = ir::make(std::move(fields));
  }
  Func checked(func.name() + "_checked");
  checked(func.args()) = dsl::wrap(value);
  return checked;
}

}  // namespace

Network Network::load(const std::string& path, const NetworkOptions& options) {
  Network network;
  network.state_ = std::make_shared<const State>(
      State{path,
            network::read_model(path),
            {.half = options.half, .sizes = {options.sizes.begin(), options.sizes.end()}}});
  return network;
}

std::vector<std::string> Network::input_names() const {
  std::vector<std::string> names;
  for (const network::Input& input : state_->model.inputs) names.push_back(input.name);
  return names;
}

std::vector<std::string> Network::output_names() const { return state_->model.outputs; }

Pipeline Network::pipeline() const {
  return dsl::thaw({network::import(state_->model, state_->path, state_->options)}).pipeline;
}

std::vector<SizedFunc> Network::apply(const std::vector<SizedFunc>& inputs) const {
  if (inputs.empty()) fail("a Network is applied to no Funcs. Give it one for each input.");
  network::Options options = state_->options;
  dsl::Surroundings surroundings;
  for (const auto& [func, sizes] : inputs) {
    const dsl::FuncPtr& state = Access::func(func);
    if (!state->defined() || state->types.size() != 1)
      fail("a Network reads Funcs that are defined and are no tuples, unlike ", quote(state->name),
           ".");
    if (!sizes.empty() && std::ssize(sizes) != state->rank)
      fail(quote(state->name), " has ", rules::count_of(state->rank, "dimension"), ".");
    network::Source source{state->key, state->types[0]};
    for (const Expr& size : sizes) {
      const ir::Expr own = rules::uniform_index(dsl::unwrap(size), "a size");
      const std::string name = concat("size ", surroundings.sizes.size());
      const ir::Expr number = rules::constant_of(own);
      source.extents.push_back(number ? number : ir::make_symbol(ir::Op::Size, Int(32), name));
      surroundings.sizes[name] = own;
    }
    source.extents.resize(state->rank);
    surroundings.funcs[state->key] = state;
    options.sources.push_back(std::move(source));
  }
  dsl::Thawed thawed =
      dsl::thaw({network::import(state_->model, state_->path, options)}, surroundings);
  std::vector<SizedFunc> outputs;
  for (const Func& func : thawed.pipeline.outputs()) {
    outputs.push_back({with_requirements(func, Access::state(thawed.pipeline)->requirements),
                       std::move(thawed.extents[outputs.size()])});
  }
  return outputs;
}

}  // namespace bromide
