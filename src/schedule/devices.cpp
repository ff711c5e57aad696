// The directives that say on which device a Func is computed, and what may overlap.
#include <algorithm>

#include "ir/build.h"
#include "schedule/invocation.h"
#include "support/text.h"

namespace bromide::schedule {
namespace {

using Arg = ir::DirectiveArg;
using ir::LoopKind;

constexpr int kVectorLanes = 16, kTileWidth = 32, kTileHeight = 8;

void compute_on(Invocation& call) {
  const std::string api = call.optional_word("DeviceAPI");
  if (api.empty()) call.refuse_arguments();
  if (api != "Host" && api != "Default_GPU" && api != "CUDA" && api != "OpenCL") {
    Invocation::refuse(concat("DeviceAPI::", api, " is not supported. Use Host or Default_GPU."));
  }
  FuncSchedule& schedule = call.func_schedule();
  schedule.device = api == "Host" ? Device::Host : Device::Gpu;
  schedule.device_location = call.directive.location;
  if (schedule.compute.kind == Level::Kind::Inline) schedule.compute.kind = Level::Kind::Root;
}

void ring_buffer(Invocation& call) {
  // One that is known only at run time gets the usual two.
  const int64_t extent = ir::as_int(call.value()).value_or(2);
  if (extent < 1)
    Invocation::refuse(
        "a ring without a buffer would leave its producer waiting for ever. Give it at least 1.");
  call.func_schedule().ring = static_cast<int>(std::min<int64_t>(extent, INT32_MAX));
}

void strips(Invocation& call) {
  const ir::Func& func = call.func();
  const int dimension = call.dimension();
  if (call.scheduled.pipeline.find_output(func.name) == nullptr) {
    Invocation::refuse("only outputs are cut; the strips of the other Funcs follow from theirs.");
  }
  for (int stage = 0; stage < static_cast<int>(func.stages.size()); ++stage) {
    if (func.is_pure_dim(stage, dimension)) continue;
    Invocation::refuse(
        concat("update ", stage - 1, " does not keep '", func.dims[dimension].var,
               "' pure, so its strips would depend on each other. Cut another dimension."));
  }
  call.func_schedule().strip_dimension = dimension;
}

bool is_untouched(const StageSchedule& stage) {
  return stage.splits.empty() && stage.specializations.empty() &&
         std::all_of(stage.loops.begin(), stage.loops.end(),
                     [](const Loop& loop) { return loop.kind == LoopKind::Serial; });
}

/// Plain loops that keep the device busy, for a stage that was given none.
void add_loops(Scheduled& scheduled, const ir::Func& func, int stage, Device device) {
  const auto add = [&](const char* method, std::vector<Arg> args) {
    apply(scheduled, {.func = func.name,
                      .stage = stage,
                      .method = method,
                      .args = std::move(args),
                      .location = scheduled.funcs.at(func.name).device_location});
  };
  std::vector<std::string> vars;
  for (const Loop& loop : scheduled.funcs.at(func.name).stages[stage].loops) {
    if (!loop.reduces && loop.name != kOutermost) vars.push_back(loop.name);
  }
  if (vars.empty()) return device == Device::Gpu ? add("gpu_single_thread", {}) : void();
  const auto split = [&](const std::string& var, int factor) {
    add("split", {Arg::name(var), Arg::name(var), Arg::name(var + " within"),
                  Arg::of(ir::make_i32(factor))});
    return Arg::name(var + " within");
  };
  if (device == Device::Host) {
    add("vectorize", {split(vars[0], kVectorLanes)});
    for (size_t i = 1; i < vars.size(); ++i) add("parallel", {Arg::name(vars[i])});
    return;
  }
  add("gpu_threads", {split(vars[0], vars.size() > 1 ? kTileWidth : kTileWidth * kTileHeight)});
  if (vars.size() > 1) {
    const Arg rows = split(vars[1], kTileHeight);
    add("reorder", {rows, Arg::name(vars[0])});
    add("gpu_threads", {rows});
  }
  for (const std::string& var : vars) add("gpu_blocks", {Arg::name(var)});
}

/// Returns whether it then has a loop on the GPU.
bool convert_loops(StageSchedule& stage, Device device) {
  bool on_gpu = false;
  for (Loop& loop : stage.loops) {
    if (device == Device::Host && loop.kind == LoopKind::GpuBlock) loop.kind = LoopKind::Parallel;
    if (device == Device::Host && loop.kind == LoopKind::GpuThread) loop.kind = LoopKind::Serial;
    if (device == Device::Gpu && loop.kind == LoopKind::Parallel) loop.kind = LoopKind::GpuBlock;
    on_gpu = on_gpu || loop.kind == LoopKind::GpuBlock || loop.kind == LoopKind::GpuThread;
  }
  for (Specialization& special : stage.specializations)
    on_gpu = convert_loops(special.schedule, device) && on_gpu;
  return on_gpu;
}

}  // namespace

std::vector<Method> device_methods() {
  return {{"compute_on", "DeviceAPI::Host or DeviceAPI::Default_GPU", compute_on},
          {"async", "", [](Invocation& call) { call.func_schedule().async = true; }},
          {"ring_buffer", "extent", ring_buffer},
          {"strips", "x", strips}};
}

void place_on_devices(Scheduled& scheduled) {
  // Consumers first, as a Func within another's loops goes where that one does.
  for (size_t position = scheduled.pipeline.funcs.size(); position-- > 0;) {
    const ir::Func& func = scheduled.pipeline.funcs[position];
    FuncSchedule& schedule = scheduled.funcs.at(func.name);
    const bool is_placed = schedule.device != Device::Any;
    const auto around = scheduled.funcs.find(schedule.compute.func);
    if (!is_placed && schedule.compute.kind == Level::Kind::Loop &&
        around != scheduled.funcs.end() && around->second.device == Device::Host) {
      schedule.device = Device::Host;
    }
    for (int stage = 0; schedule.device != Device::Any && stage < std::ssize(func.stages);
         ++stage) {
      if (is_placed && is_untouched(schedule.stages[stage]))
        add_loops(scheduled, func, stage, schedule.device);
      if (convert_loops(schedule.stages[stage], schedule.device) || schedule.device == Device::Host)
        continue;
      ir::fail_at(schedule.device_location,
                  concat("'", func.name,
                         "' is to run on the GPU, but its loops are scheduled and none is "
                         "parallel. Add gpu_tile(), or leave its loops alone."));
    }
  }
}

}  // namespace bromide::schedule
