#include "autoschedule/gpu_timing.h"

#include <numeric>

#include "autoschedule/gpu_facts.h"

namespace bromide::autoschedule {
namespace {

constexpr Counts kIssue = {6.7, 0.3, 0.48, 0.3, 0.24, 0.45, 0.3, 1.8, 1.06};
constexpr Counts kPipe = {0, 0, 0, 0, 0, 0, 1, 2, 0, 1, 1, 1, 1, 1, 1.5, 1};
constexpr Counts kLatency = {48, 2.2, 3.5, 2.2, 1.8, 3.3, 2.2, 60,  7.7, 0,   0,
                             0,  0,   0,   0,   0,   650, 300, 250, 40,  120, 0};

double dot(const Counts& weights, const Counts& counts) {
  return std::inner_product(weights.begin(), weights.end(), counts.begin(), 0.0);
}

}  // namespace

std::vector<double> KernelUsage::as_list() const {
  std::vector<double> list(in_all.begin(), in_all.end());
  list.insert(list.end(), in_turn.begin(), in_turn.end());
  list.insert(list.end(), {blocks, threads, registers, code_size, shared_bytes, bytes_read,
                           bytes_written, distinct_bytes});
  return list;
}

Prediction predict(const KernelUsage& usage, const ir::DeviceProfile& device) {
  const double units = device.multiprocessors;
  const double turns = std::ceil(usage.blocks / units);
  const double issue = turns * dot(kIssue, usage.in_all) * (1 + 0.08 * usage.code_size / 1500);
  const double pipe = turns * dot(kPipe, usage.in_all);
  const double spills = std::clamp(usage.distinct_bytes / (300e3 * units) - 0.5, 0.0, 1.0);
  const double moving = std::max((usage.bytes_read + usage.bytes_written) / kCacheBytesPerCycle,
                                 spills * usage.distinct_bytes / kMemoryBytesPerCycle) /
                        units;
  const double working = slowest_of({issue, pipe, turns * 60});
  const double waves = std::max(
      1.0, turns / resident_blocks(device, usage.threads, usage.registers, usage.shared_bytes));
  const double waiting = (waves + 0.3) * dot(kLatency, usage.in_turn);
  const double unhidden =
      std::min(moving, working) * (usage.in_turn[kBarriers] > 0 ? 0.8 : 0.4) / waves;
  return {kLaunchMicroseconds +
              (slowest_of({working, moving, waiting}) + unhidden) / kCyclesPerMicrosecond,
          limit_among({{issue, "arithmetic"},
                       {pipe, "loads"},
                       {moving, "memory"},
                       {waiting, "latency"},
                       {kLaunchMicroseconds * kCyclesPerMicrosecond, "launch"}})};
}

double phase_cycles(const KernelUsage& usage) {
  return slowest_of({dot(kIssue, usage.in_all), dot(kPipe, usage.in_all)}) +
         dot(kLatency, usage.in_turn) / 12;
}

}  // namespace bromide::autoschedule
