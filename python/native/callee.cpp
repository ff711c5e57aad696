#include "callee.h"

#include <algorithm>
#include <numeric>

namespace bromide::python {
namespace {

std::vector<int> promised_mins(const std::vector<ir::BufferDim>& dims) {
  std::vector<int> mins;
  for (const ir::BufferDim& dim : dims)
    mins.push_back(dim.min ? static_cast<int>(ir::as_int(dim.min).value_or(0)) : 0);
  if (std::ranges::count(mins, 0) == std::ssize(mins)) mins.clear();
  return mins;
}

}  // namespace

Callee::Callee(Source given, const Target& target)
    : source(std::make_shared<const Source>(std::move(given))), target(target) {
  const dsl::Frozen& frozen = source->frozen;
  const ir::Pipeline& pipeline = frozen.pipeline;
  name = pipeline.name.empty() ? pipeline.outputs[0].func : pipeline.name;
  renew();
  for (const ProgramParameter& parameter : code.jit->parameters()) slots.push_back({parameter});
  first_output = frozen.arguments.size();
  order = frozen.signature;
  for (size_t i = 0; i < first_output; ++i) {
    const dsl::ParameterState& state = *frozen.arguments[i];
    if (state.is_buffer) slots[i].mins = promised_mins(pipeline.inputs[i].dims);
    if (!state.is_buffer && state.value) slots[i].default_value = dsl::current_value(state);
    if (std::ranges::count(order, i) != 0) continue;
    if (state.is_fixed) {
      slots[i].fixed = state.buffer;
    } else {
      order.push_back(i);
    }
  }
  size_t next = first_output;
  for (const ir::Output& output : pipeline.outputs) {
    for (int i = 0; i < static_cast<int>(pipeline.find_func(output.func)->tuple_size()); ++i) {
      slots[next].mins = promised_mins(output.dims);
      order.push_back(next++);
    }
  }
}

Callee::Callee(Program bundle) : name(bundle.name()), code{.bundle = std::move(bundle)} {
  for (const ProgramParameter& parameter : code.bundle.parameters()) {
    order.push_back(slots.size());
    slots.push_back({parameter});
    if (parameter.kind != ProgramParameter::Kind::Output) first_output = slots.size();
  }
}

void Callee::renew() {
  code.jit = std::make_shared<const compile::Jit>(source->frozen.pipeline, source->frozen.schedule,
                                                  target, source->options);
}

Backend Callee::Code::backend() const {
  if (!jit) return bundle.device().backend;
  const Target chosen = jit->target();
  return chosen.has_feature(Target::Reference) ? Backend::Cpu : backend_of(chosen);
}

}  // namespace bromide::python
