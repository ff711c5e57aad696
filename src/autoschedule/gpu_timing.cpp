// bench/explore/fit.py mirrors `predict`, and prints the weights in this form.
#include "autoschedule/gpu_timing.h"

#include "autoschedule/gpu_facts.h"

namespace bromide::autoschedule {
namespace {

// In cycles: of a multiprocessor's issue slots, of its load pipe, and of one warp's own time.
struct Weights {
  double issue, pipe, latency;
};
constexpr Weights kWeights[kCountKinds] = {
    {6.5, 0, 48},    // warps
    {0.17, 0, 1.9},  // arithmetic
    {0.45, 0, 6},    // global loads
    {0.28, 0, 1.9},  // shared loads
    {0.26, 0, 1.8},  // repacked elements
    {0.44, 0, 3.3},  // stores
    {0.5, 1, 2.3},   // shuffles
    {1.7, 1.8, 50},  // scatters
    {2.2, 0, 7.5},   // border elements
    {0, 1.2, 0},     // global wavefronts
    {0, 0.75, 0},    // gather wavefronts
    {0, 0.78, 0},    // shared wavefronts
    {0, 0.55, 0},    // shared gather wavefronts
    {0, 0.85, 0},    // border wavefronts
    {0, 1.2, 0},     // global store wavefronts
    {0, 1.4, 0},     // shared store wavefronts
    {0, 0, 550},     // waits for loads
    {0, 0, 260},     // waits for gathers
    {1, 0, 170},     // global iterations
    {1, 0, 42},      // shared iterations
    {1, 0, 120},     // barriers
    {0, 0, 0},       // worst border elements
};
constexpr double kLaunchCycles = 2350;
constexpr double kBlockStartCycles = 65;
constexpr double kCodePerDoubling = 12000;
constexpr double kReadBytesPerCycle = 40;
constexpr double kWrittenBytesPerCycle = 19;
constexpr double kStreamedBytesPerCycle = 16;
constexpr double kCachedBytes = 250e3;
constexpr double kHalfRateBytes = 1600;
constexpr double kLastWave = 0.23;
constexpr double kBorderElementLatency = 5.5;
constexpr double kFetchLatency = 1.15;
constexpr double kUnhiddenWithBarriers = 0.75;
constexpr double kUnhidden = 0.35;
constexpr double kOverlap = 2.3;
constexpr double kStalledWarps = 2;
constexpr double kLeastRegisters = 36;
constexpr double kRegistersPerValue = 0.75;

double total(double Weights::* weight, const Counts& counts) {
  double sum = 0;
  for (size_t kind = 0; kind < counts.size(); ++kind) sum += kWeights[kind].*weight * counts[kind];
  return sum;
}

// Memory is only as fast as the warps that keep requests in flight.
double moving_cycles(const KernelUsage& usage, const ir::DeviceProfile& device, double warps) {
  const double units = device.multiprocessors;
  const double cached_bytes = kCachedBytes * kMultiprocessors * cache_bytes(device) / kCacheBytes;
  const double spills = std::clamp(usage.distinct_bytes / cached_bytes - 0.5, 0.0, 1.0);
  const double cached =
      usage.bytes_read / kReadBytesPerCycle + usage.bytes_written / kWrittenBytesPerCycle;
  const double streamed =
      spills * usage.distinct_bytes / (kStreamedBytesPerCycle * memory_speed(device));
  const double in_flight = 16 * kWarp * warps * std::max(usage.in_turn[kGlobalLoads], 1.0) /
                           std::max(usage.in_turn[kWaitsForLoads], 1.0);
  return std::max(cached, streamed) / units * (1 + kHalfRateBytes / in_flight);
}

struct Occupancy {
  double turns, resident;
};

Occupancy occupancy_of(const KernelUsage& usage, const ir::DeviceProfile& device) {
  const double registers =
      std::min(kLeastRegisters + kRegistersPerValue * (usage.registers - 24), 255.0);
  return {std::ceil(usage.blocks / device.multiprocessors),
          resident_blocks(device, usage.threads, registers, usage.shared_bytes)};
}

constexpr double KernelUsage::* kTotals[] = {
    &KernelUsage::blocks,        &KernelUsage::threads,       &KernelUsage::registers,
    &KernelUsage::code_size,     &KernelUsage::shared_bytes,  &KernelUsage::bytes_read,
    &KernelUsage::bytes_written, &KernelUsage::distinct_bytes};

}  // namespace

std::vector<double> measures_of(const KernelUsage& usage, const ir::DeviceProfile& device) {
  std::vector<double> list(usage.in_all.begin(), usage.in_all.end());
  list.insert(list.end(), usage.in_turn.begin(), usage.in_turn.end());
  for (const auto field : kTotals) list.push_back(usage.*field);
  const auto [turns, resident] = occupancy_of(usage, device);
  list.insert(list.end(), {turns, resident});
  return list;
}

std::vector<double> traits_of(std::span<const double> measures, double microseconds) {
  if (measures.size() != 2 * size_t{kCountKinds} + std::size(kTotals) + 2) return {};
  KernelUsage usage;
  const double* next = measures.data();
  for (double& count : usage.in_all) count = *next++;
  for (double& count : usage.in_turn) count = *next++;
  for (const auto field : kTotals) usage.*field = *next++;
  const double turns = next[0], resident = next[1];
  const double waves = turns / resident, together = std::min(turns, resident);
  const double warps = std::ceil(usage.threads / kWarp);
  const double latency = total(&Weights::latency, usage.in_turn);

  std::vector<double> traits{
      turns * total(&Weights::issue, usage.in_all),
      turns * total(&Weights::pipe, usage.in_all),
      std::max(1.0, waves) * latency,
      latency,
      usage.bytes_read / kReadBytesPerCycle + usage.bytes_written / kWrittenBytesPerCycle,
      usage.distinct_bytes,
      kLaunchCycles,
      usage.code_size};
  for (const double count : usage.in_all) traits.push_back(turns * count);
  for (double& amount : traits) amount /= microseconds;
  traits.insert(traits.end(), usage.in_turn.begin(), usage.in_turn.end());
  traits.insert(traits.end(), {turns, resident, waves, std::ceil(waves) / waves, together * warps,
                               usage.threads, usage.threads / warps, usage.registers,
                               usage.code_size, together * usage.shared_bytes,
                               (usage.bytes_read + usage.bytes_written) / usage.distinct_bytes});
  return traits;
}

Prediction predict(const KernelUsage& usage, const ir::DeviceProfile& device) {
  const auto [turns, resident] = occupancy_of(usage, device);
  const double warps = std::min(turns, resident) * std::ceil(usage.threads / kWarp);
  const double waves = std::max(1.0, turns / resident);

  const double issue = turns * total(&Weights::issue, usage.in_all) *
                       (1 + usage.code_size / kCodePerDoubling) * (1 + kStalledWarps / warps);
  const double pipe = turns * total(&Weights::pipe, usage.in_all);
  const double working = slowest_of({issue, pipe, turns * kBlockStartCycles});
  const double moving = moving_cycles(usage, device, warps);
  const double latency = total(&Weights::latency, usage.in_turn);
  const double busy = std::pow(std::pow(working, kOverlap) + std::pow(moving, kOverlap) +
                                   std::pow(waves * latency, kOverlap),
                               1 / kOverlap);
  // Blocks that start together load together and then compute together; later waves mix.
  const double unhidden = std::min(moving, working) / waves *
                          (usage.in_turn[kBarriers] > 0 ? kUnhiddenWithBarriers : kUnhidden);
  const double once = kLaunchCycles + kFetchLatency * usage.code_size + kLastWave * latency +
                      kBorderElementLatency * usage.in_turn[kWorstBorderElements];
  return {(busy + unhidden + once) / cycles_per_microsecond(device),
          limit_among({{issue, "arithmetic"},
                       {pipe, "loads"},
                       {moving, "memory"},
                       {waves * latency, "latency"},
                       {once, "launch"}})};
}

double phase_cycles(const KernelUsage& usage) {
  constexpr double kTypicalBlocks = 12;  // that hide each other's waits
  return slowest_of({total(&Weights::issue, usage.in_all), total(&Weights::pipe, usage.in_all)}) +
         total(&Weights::latency, usage.in_turn) / kTypicalBlocks;
}

}  // namespace bromide::autoschedule
