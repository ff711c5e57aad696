#include "autoschedule/families/bins_time.h"

#include "autoschedule/cost_model.h"
#include "autoschedule/gpu_facts.h"
#include "autoschedule/operation_cost.h"

namespace bromide::autoschedule {
namespace {

// In cycles of a multiprocessor, for one warp.
constexpr double kIssueForOperation = 0.25, kIssueForLoad = 0.45, kIssueForAtomic = 1.7;
constexpr double kPipeForAtomic = 3.6;

struct TermWork {
  double operations = 0, loads = 0, bytes = 0;
};

void count(const ir::Pipeline& pipeline, const std::vector<ir::Expr>& roots,
           std::set<std::string>& seen, TermWork& work) {
  ir::for_each_node(roots, [&](const ir::Expr& e) {
    work.operations += operation_cost(e, true);
    if (e.op() != ir::Op::Call || seen.contains(e->name)) return;
    const ir::Func* producer = pipeline.find_func(e->name);
    if (producer == nullptr || producer->has_updates()) {
      ++work.loads;
      work.bytes += e.type().bytes();
    } else {
      seen.insert(e->name);
      count(pipeline, producer->stages[0].values, seen, work);
    }
  });
}

}  // namespace

KernelForecast forecast_bins(const Draft& draft, const ir::Func& func, int stage, double terms) {
  const ir::DeviceProfile& device = draft.options.device;
  std::set<std::string> seen{func.name};
  TermWork work;
  count(draft.pipeline(), ir::expressions_of(func.stages[stage]), seen, work);
  const double warps = terms / kWarp / device.multiprocessors;
  const double atomics = func.tuple_size();
  const double issue = warps * (kIssueForOperation * work.operations + kIssueForLoad * work.loads +
                                kIssueForAtomic * atomics);
  const double pipe = warps * (work.loads + kPipeForAtomic * atomics);
  const double memory = warps * kWarp * work.bytes / memory_bytes_per_cycle(device);
  const double waits = 2 * (kLoadLatency + kBarrierLatency);
  return {func.name,
          kLaunchMicroseconds +
              (slowest_of({issue, pipe, memory}) + waits) / cycles_per_microsecond(device),
          limit_among(
              {{issue, "arithmetic"}, {pipe, "atomics"}, {memory, "memory"}, {waits, "latency"}})};
}

}  // namespace bromide::autoschedule
