#include "autoschedule/autoschedule.h"

#include <set>

#include "schedule/schedule.h"

namespace bromide::autoschedule {

Result schedule(const ir::Pipeline& pipeline, const ir::Schedule& pinned, const Options& options) {
  using Arg = ir::DirectiveArg;
  Result result{pinned, {}};
  std::set<std::string> taken;
  for (const ir::Directive& directive : pinned) taken.insert(directive.func);
  for (const ir::Func& func : pipeline.funcs) {
    if (taken.contains(func.name)) continue;
    result.schedule.push_back({.func = func.name, .method = "compute_root"});
    for (int stage = 0; stage < static_cast<int>(func.stages.size()) && options.device.is_gpu();
         ++stage) {
      if (func.rank() == 0 || !func.is_pure_dim(stage, 0)) {
        result.schedule.push_back(
            {.func = func.name, .stage = stage, .method = "gpu_single_thread"});
        continue;
      }
      const Arg x = Arg::name(func.dims[0].var);
      result.schedule.push_back({.func = func.name,
                                 .stage = stage,
                                 .method = "gpu_tile",
                                 .args = {x, Arg::name("thread"), Arg::of(ir::make_i32(64))}});
    }
  }
  return result;
}

}  // namespace bromide::autoschedule
