// What a schedule amounts to, for people: which Funcs each kernel computes, and at what cost.
#pragma once

#include <bromide/target.h>

#include <optional>

#include "autoschedule/autoschedule.h"
#include "compile/options.h"

namespace bromide::compile {

struct StageView {
  enum class Place : uint8_t {
    Elsewhere,  // an input, a constant, or another group's result
    Inline,
    Thread,  // within a thread, or a CPU's vector loop
    Block,   // within a block, or a CPU's tile
    Root,
  };
  std::string name;
  std::string shape;  // "f32[1536, 2560]", at the estimated sizes
  Place place = Place::Inline;
  std::vector<int> reads;  // earlier stages of the same group
};

struct KernelView {
  std::string label, source;
  int threads = 1;
  bool on_device = false;
};

/// A Func that is stored whole, and everything that is computed within its loops.
struct GroupView {
  /// Producers first, so the stored Func is last. An inlined one is in each group that uses it.
  std::vector<StageView> stages;
  std::vector<KernelView> kernels;  // several if updates have their own
  ir::Schedule directives;
  std::optional<autoschedule::KernelForecast> forecast;
  bool is_output = false;
};

struct Explanation {
  std::string target;  // "an sm_90 CUDA GPU with 132 multiprocessors"
  bool is_gpu = false;
  ir::Schedule schedule;
  std::vector<std::string> notes;
  /// If the schedule has variants, the groups are those of the first, which has this condition.
  ir::Expr condition;
  std::vector<GroupView> groups;  // producers first
};

/// Chooses as `choose_schedule` does. The kernels are those for planar buffers.
Explanation explain_schedule(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                             const Target& target, const Options& options, Report& report);

}  // namespace bromide::compile
