#include "autoschedule/families/fronts.h"

#include <algorithm>
#include <bit>

#include "analysis/reduction.h"
#include "autoschedule/gpu_facts.h"

namespace bromide::autoschedule {
namespace {

constexpr int64_t kNarrowestFront = 32, kThreadsOfALaunch = 128;
// One block then takes longer over a front than a launch costs.
constexpr double kPointsWorthALaunch = 16384;

struct Loops {
  Names vars;  // innermost first
  double points = 1;

  void add(const std::string& var, const Side& side) {
    vars.push_back(var);
    points *= static_cast<double>(side.extent);
  }
};

void write_for_cpu(Draft::Writer writer, const Loops& front, const Loops& others, int lanes) {
  writer.call("vectorize", {writer.split(front.vars[0], "lane", lanes)});
  writer.call_on_all("parallel", others.vars);
  if (others.vars.empty() && front.vars.size() > 1 && front.points >= kPointsWorthALaunch)
    writer.call("parallel", {front.vars.back()});
}

// Barriers come between the fronts.
void write_in_blocks(Draft::Writer writer, const Loops& front, const Loops& others,
                     int64_t most_threads) {
  const Names blocks =
      others.vars.empty() ? Names{writer.split(schedule::kOutermost, "block", 1)} : others.vars;
  const auto threads = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(front.points)));
  writer.call_on_all("gpu_threads", front.vars).call_on_all("gpu_blocks", blocks);
  writer.call("gpu_block_size", {}, {std::min(threads, most_threads)});
}

}  // namespace

bool schedule_fronts(Draft& draft, const ir::Func& func, int stage, const Shape& shape,
                     const Shape& domain) {
  const std::vector<ir::DomainVar>& vars = func.stages[stage].domain.vars;
  const size_t width = std::min<size_t>(analysis::front_width(func, stage), 3);
  if (width == 0 || analysis::is_independent(func, stage, vars[0].name)) return false;
  Loops front;
  Loops turns;
  Loops others;
  for (int d = 0; d < func.rank(); ++d) {
    if (func.is_pure_dim(stage, d)) others.add(func.dims[d].var, shape[d]);
  }
  for (size_t i = 0; i < vars.size(); ++i) {
    (i < width                                             ? front
     : analysis::is_independent(func, stage, vars[i].name) ? others
                                                           : turns)
        .add(vars[i].name, domain[i]);
  }
  const ir::DeviceProfile& device = draft.options.device;
  const bool has_other_work = device.is_gpu() ? others.points >= kWarp * device.multiprocessors
                                              : func.is_pure_dim(stage, 0);
  if (has_other_work || domain[0].extent < kNarrowestFront) return false;

  Draft::Writer writer = draft.at(func.name, stage);
  writer.call("allow_race_conditions");
  if (device.is_gpu() && front.points >= kPointsWorthALaunch &&
      others.points < device.multiprocessors) {
    const std::string thread = writer.split(
        front.vars[0], "thread", std::min<int64_t>(kThreadsOfALaunch, device.max_block_threads));
    writer.reorder(Names{thread} + front.vars + others.vars + turns.vars);
    writer.call("gpu_threads", {thread}).call_on_all("gpu_blocks", front.vars + others.vars);
    return true;
  }
  writer.reorder(front.vars + turns.vars + others.vars);
  device.is_gpu()
      ? write_in_blocks(writer, front, others, device.max_block_threads)
      : write_for_cpu(writer, front, others, device.cpu_vector_bytes / func.type().bytes());
  return true;
}

}  // namespace bromide::autoschedule
