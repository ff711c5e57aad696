// What the GPU's cost models assume. The constants are an H200's, for each multiprocessor. Other
// GPUs differ more in how many multiprocessors they have than in the ratios that rank schedules.
#pragma once

#include <algorithm>
#include <cmath>

#include "ir/device_profile.h"

namespace bromide::autoschedule {

inline constexpr double kCyclesPerMicrosecond = 1750;
inline constexpr double kLaunchMicroseconds = 1.4;
inline constexpr double kCacheBytesPerCycle = 28;   // from L2
inline constexpr double kMemoryBytesPerCycle = 17;  // from DRAM
inline constexpr double kLoadLatency = 650, kBarrierLatency = 120;
inline constexpr double kRegisters = 65536, kMostThreadRegisters = 240;
inline constexpr double kWarp = 32;

/// The most that is worth giving to one block, which leaves room for a second.
inline double block_shared_bytes(const ir::DeviceProfile& device) {
  return static_cast<double>(std::min<int64_t>(device.max_shared_bytes, 100 << 10));
}

/// How many blocks a multiprocessor runs at once.
inline double resident_blocks(const ir::DeviceProfile& device, double threads, double registers,
                              double shared_bytes) {
  const double whole_warps = std::ceil(threads / kWarp) * kWarp;
  return std::floor(
      std::max(1.0, std::min({32.0, 2048 / whole_warps, kRegisters / (registers * whole_warps),
                              2.2 * block_shared_bytes(device) / (shared_bytes + 1024)})));
}

}  // namespace bromide::autoschedule
