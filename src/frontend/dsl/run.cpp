// Running a pipeline just in time.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "compile/ahead.h"
#include "frontend/dsl/freeze.h"
#include "frontend/dsl/schedule_source.h"
#include "frontend/text/print.h"
#include "ir/promised_order.h"
#include "lower/lower.h"
#include "plugins/registry.h"

namespace bromide {

using detail::Runnable;
using dsl::Compiled;
using dsl::FixedBuffers;
using dsl::Frozen;
using dsl::PipelineState;
using rules::fail;
using rules::quote;

namespace {

std::atomic<bool> halide_defaults{false};

bool is_given(const Target& target) { return target != Target(); }

Target resolve(const Target& target, const PipelineState& pipeline) {
  if (is_given(target)) return target;
  {
    const std::lock_guard lock(pipeline.cache->mutex);
    if (pipeline.cache->target) return *pipeline.cache->target;
  }
  const std::optional<Target>& scheduled = pipeline.outputs[0]->scheduled_for;
  if (scheduled && scheduled->has_gpu_feature()) return *scheduled;
  return halide_defaults ? get_jit_target_from_environment() : get_default_target();
}

std::shared_ptr<const Compiled> start(Frozen frozen, const Target& target,
                                      bool check_output_tails) {
  const compile::Options options{.scheduling = frozen.scheduling,
                                 .autoscheduler = frozen.autoscheduler,
                                 .check_output_tails = check_output_tails};
  auto jit =
      std::make_shared<const compile::Jit>(frozen.pipeline, frozen.schedule, target, options);
  return std::make_shared<const Compiled>(
      Compiled{std::move(frozen), target, check_output_tails, std::move(jit)});
}

size_t count_buffers(const ir::Pipeline& pipeline) {
  size_t count = 0;
  for (const ir::Output& output : pipeline.outputs)
    count += pipeline.find_func(output.func)->tuple_size();
  return count;
}

// Dense, and interleaved if the promised strides say so.
RawBuffer allocate(Type type, const std::vector<int>& extents,
                   const std::vector<ir::BufferDim>& dims) {
  return {type, extents, ir::promised_order(dims)};
}

void check_rank(const ir::Output& output, size_t given) {
  if (output.dims.size() == given) return;
  throw RuntimeError(concat(quote(output.func), " has ",
                            rules::count_of(output.dims.size(), "dimension"), ", but is asked for ",
                            given, "."));
}

void check_buffer_count(const ir::Pipeline& pipeline, const Realization& outputs) {
  const size_t needed = count_buffers(pipeline);
  if (outputs.size() == needed) return;
  throw RuntimeError(concat("the pipeline fills ", rules::count_of(needed, "buffer"),
                            ", but is given ", outputs.size(), "."));
}

void run(const Compiled& compiled, const Realization& outputs) {
  check_buffer_count(compiled.frozen.pipeline, outputs);
  std::vector<CallArgument> arguments = current_values(compiled.frozen);
  for (size_t i = 0; i < outputs.size(); ++i) arguments.emplace_back(outputs[i]);
  compiled.jit->call(arguments);
}

using Regions = std::map<std::string, std::vector<std::pair<int, int>>>;

void bind_missing_inputs(Frozen frozen, const Regions& output_regions) {
  std::map<std::string, ir::Expr> params;
  const size_t inputs = frozen.pipeline.inputs.size();
  for (size_t i = inputs; i < frozen.arguments.size(); ++i) {
    if (frozen.arguments[i]->value)
      params[frozen.pipeline.params[i - inputs].name] = frozen.arguments[i]->value;
  }
  // The shapes of the buffers that are bound already are known.
  for (size_t i = 0; i < inputs; ++i) {
    const RawBuffer& bound = frozen.arguments[i]->buffer;
    for (int d = 0; d < bound.dimensions(); ++d) {
      frozen.pipeline.inputs[i].dims[d] = {ir::make_i32(bound.shape(d).min),
                                           ir::make_i32(bound.shape(d).extent)};
    }
  }
  const auto needed = lower::required_input_regions(frozen.pipeline, output_regions, params);
  for (size_t i = 0; i < inputs; ++i) {
    const ir::Input& input = frozen.pipeline.inputs[i];
    if (frozen.arguments[i]->buffer.defined()) continue;
    std::vector<int> mins(input.dims.size());
    std::vector<int> extents(input.dims.size());
    for (size_t d = 0; d < needed[i].size(); ++d) {
      const auto pick = [&](const ir::Expr& promised, const ir::Expr& required) {
        const std::optional<int64_t> value =
            ir::as_int(promised) ? ir::as_int(promised) : ir::as_int(required);
        if (!value)
          fail("the region needed of ", quote(input.name),
               " depends on its own shape or has no bounds. Give it a buffer.");
        return static_cast<int>(*value);
      };
      mins[d] = pick(input.dims[d].min, needed[i][d].first);
      extents[d] = pick(input.dims[d].extent, needed[i][d].second);
      if (!ir::as_int(input.dims[d].extent)) extents[d] += pick({}, needed[i][d].first) - mins[d];
    }
    Buffer<> buffer = allocate(input.type, extents, input.dims);
    buffer.set_min(mins);
    frozen.arguments[i]->buffer = buffer;
  }
}

}  // namespace

std::shared_ptr<const Compiled> dsl::compiled_for(const PipelineState& pipeline,
                                                  const Target& wanted, bool check_output_tails) {
  const Target target = resolve(wanted, pipeline);
  dsl::JitCache& cache = *pipeline.cache;
  const std::lock_guard lock(cache.mutex);
  const uint64_t revision = dsl::revision();
  if (!cache.entries.empty() && cache.revision != revision) {
    const Frozen now = dsl::freeze(pipeline, FixedBuffers::AsInputs);
    const Frozen& then = cache.entries[0]->frozen;
    if (now.pipeline != then.pipeline || now.schedule != then.schedule ||
        now.scheduling != then.scheduling || now.autoscheduler != then.autoscheduler ||
        now.arguments != then.arguments) {
      cache.entries.clear();
    }
  }
  cache.revision = revision;
  // Only a strategy that is named puts conditions on the outputs.
  const auto names_tail = [](const ir::Directive& directive) {
    return std::ranges::any_of(directive.args, [](const ir::DirectiveArg& arg) {
      return arg.text.starts_with("TailStrategy::");
    });
  };
  for (const auto& entry : cache.entries) {
    if (entry->target == target && (entry->checks_output_tails == check_output_tails ||
                                    std::ranges::none_of(entry->frozen.schedule, names_tail))) {
      return entry;
    }
  }
  cache.entries.push_back(
      start(dsl::freeze(pipeline, FixedBuffers::AsInputs), target, check_output_tails));
  for (const dsl::FuncPtr& output : pipeline.outputs) output->used = true;
  return cache.entries.back();
}

CallArgument dsl::current_value(const dsl::ParameterState& parameter) {
  if (parameter.is_buffer ? !parameter.buffer.defined() : !parameter.value) {
    throw RuntimeError(concat(quote(parameter.name), " has no ",
                              parameter.is_buffer ? "buffer" : "value",
                              ". Set one before running the pipeline."));
  }
  if (parameter.is_buffer) return parameter.buffer;
  if (parameter.type.is_float()) return *ir::as_float(parameter.value);
  if (parameter.type.is_int()) return parameter.value->index;
  return static_cast<uint64_t>(parameter.value->index);
}

Realization dsl::allocate_outputs(const Compiled& compiled, const std::vector<int>& sizes) {
  const ir::Pipeline& pipeline = compiled.frozen.pipeline;
  std::vector<Buffer<>> buffers;
  const auto is_sized = [](const ir::Output& output) {
    return std::ranges::all_of(
        output.dims, [](const ir::BufferDim& dim) { return static_cast<bool>(dim.extent); });
  };
  if (sizes.empty() && std::ranges::all_of(pipeline.outputs, is_sized)) {
    std::vector<CallArgument> arguments = current_values(compiled.frozen);
    arguments.resize(arguments.size() + count_buffers(pipeline));
    for (RawBuffer& buffer : compiled.jit->allocate_outputs(arguments))
      buffers.emplace_back(std::move(buffer));
    return Realization(std::move(buffers));
  }
  for (const ir::Output& output : pipeline.outputs) {
    check_rank(output, sizes.size());
    for (const ir::Expr& value : pipeline.find_func(output.func)->stages[0].values) {
      buffers.emplace_back(allocate(value.type(), sizes, output.dims));
    }
  }
  return Realization(std::move(buffers));
}

std::vector<CallArgument> dsl::current_values(const Frozen& frozen) {
  std::vector<CallArgument> values;
  for (const dsl::ParameterPtr& argument : frozen.arguments)
    values.push_back(current_value(*argument));
  return values;
}

bool detail::use_halide_defaults() { return halide_defaults = true; }

size_t Realization::checked(size_t index) const {
  if (index >= size())
    throw RuntimeError(concat("a Realization of ", size(), " has no buffer ", index, "."));
  return index;
}

int Realization::device_sync() const {
  for (const Buffer<>& buffer : buffers_) buffer.device_sync();
  return 0;
}

Realization Runnable::realize(const std::vector<int32_t>& sizes, const Target& target) const {
  const auto compiled = compiled_for(*pipeline_state(), target, false);
  Realization outputs = allocate_outputs(*compiled, sizes);
  run(*compiled, outputs);
  return outputs;
}

void Runnable::realize(const Realization& outputs, const Target& target) const {
  run(*compiled_for(*pipeline_state(), target, true), outputs);
}

void Runnable::compile_jit(const Target& target) const {
  const auto pipeline = pipeline_state();
  compiled_for(*pipeline, target, true)->jit->compile();
  // As in Halide, later calls that name no target use this one.
  const std::lock_guard lock(pipeline->cache->mutex);
  if (is_given(target)) pipeline->cache->target = target;
}

Callable Runnable::compile_to_callable(const std::vector<Argument>& arguments,
                                       const Target& target) const {
  const auto pipeline = pipeline_state();
  auto compiled = start(dsl::freeze(*pipeline, FixedBuffers::AsInputs, arguments),
                        resolve(target, *pipeline), true);
  compiled->jit->compile();
  return Access::callable(std::move(compiled));
}

int Callable::call(CallArguments arguments) const {
  if (!defined()) throw RuntimeError("an undefined Callable is called.");
  const Frozen& frozen = compiled_->frozen;
  const size_t declared = frozen.signature.size();
  const size_t outputs = compiled_->jit->parameters().size() - frozen.arguments.size();
  if (arguments.size() != declared + outputs) {
    throw RuntimeError(concat("the Callable takes ", rules::count_of(declared, "argument"), " and ",
                              rules::count_of(outputs, "output"), ", but is given ",
                              arguments.size(), " in all."));
  }
  std::vector<CallArgument> ordered;
  for (const dsl::ParameterPtr& argument : frozen.arguments) {
    ordered.push_back(argument->is_fixed ? CallArgument(argument->buffer) : CallArgument());
  }
  for (size_t i = 0; i < declared; ++i) ordered[frozen.signature[i]] = arguments[i];
  for (size_t i = declared; i < arguments.size(); ++i) ordered.push_back(arguments[i]);
  compiled_->jit->call(ordered);
  return 0;
}

std::vector<Argument> Runnable::infer_arguments() const {
  std::vector<Argument> arguments;
  for (const dsl::ParameterPtr& argument :
       dsl::freeze(*pipeline_state(), FixedBuffers::AsInputs).arguments) {
    if (!argument->is_fixed) arguments.emplace_back(Access::make<Parameter>(argument));
  }
  std::ranges::sort(arguments, {}, [](const Argument& a) {
    return std::pair(a.is_scalar(), std::string_view(a.name));
  });
  return arguments;
}

void Runnable::infer_input_bounds(const std::vector<int32_t>& sizes, const Target&) const {
  Frozen frozen = dsl::freeze(*pipeline_state(), FixedBuffers::AsInputs);
  Regions regions;
  for (const ir::Output& output : frozen.pipeline.outputs) {
    check_rank(output, sizes.size());
    auto& region = regions[output.func];
    for (const int size : sizes) region.emplace_back(0, size);
  }
  bind_missing_inputs(std::move(frozen), regions);
}

void Runnable::infer_input_bounds(const Realization& outputs, const Target&) const {
  Frozen frozen = dsl::freeze(*pipeline_state(), FixedBuffers::AsInputs);
  check_buffer_count(frozen.pipeline, outputs);
  Regions regions;
  size_t next = 0;
  for (const ir::Output& output : frozen.pipeline.outputs) {
    check_rank(output, outputs[next].dimensions());
    auto& region = regions[output.func];
    for (const Dimension& dim : outputs[next].shape()) region.emplace_back(dim.min, dim.extent);
    next += frozen.pipeline.find_func(output.func)->tuple_size();
  }
  bind_missing_inputs(std::move(frozen), regions);
}

AutoSchedulerResults Runnable::auto_schedule(const Target& target, const MachineParams&) const {
  return apply_autoscheduler(target, {});
}

AutoSchedulerResults Runnable::apply_autoscheduler(const Target& target,
                                                   const AutoschedulerParams& params) const {
  const auto pipeline = pipeline_state();
  AutoSchedulerResults results;
  results.target = resolve(target, *pipeline);
  const Frozen frozen = dsl::freeze(*pipeline, FixedBuffers::AsInputs);
  const ir::Schedule schedule = compile::choose_schedule(
      frozen.pipeline, frozen.schedule, results.target,
      {.scheduling = compile::Scheduling::Fill, .autoscheduler = {params.name, params.extra}});
  results.autoscheduler_params = params;
  results.schedule_source = dsl::schedule_source(schedule, frozen.pipeline);
  results.assign(text::print_schedule(schedule, frozen.pipeline));
  for (const dsl::FuncPtr& output : pipeline->outputs) {
    output->scheduled_for = results.target;
    output->autoscheduler = params;
  }
  dsl::note_change();
  return results;
}

void load_plugin(const std::string& library) { plugins::load(library); }

}  // namespace bromide
