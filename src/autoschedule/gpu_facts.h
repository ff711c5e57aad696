// What the GPU's cost models assume. The constants are an H200's, for each multiprocessor, and the
// functions scale them by what another device's profile says.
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

inline constexpr double kMegahertz = 1980, kMultiprocessors = 132;
inline constexpr double kPeakBytesPerMicrosecond = 4814e3, kCacheBytes = 60 << 20;

inline double cycles_per_microsecond(const ir::DeviceProfile& device) {
  return kCyclesPerMicrosecond *
         (device.clock_megahertz > 0 ? device.clock_megahertz / kMegahertz : 1);
}

/// What memory delivers to a multiprocessor in a cycle, relative to an H200's.
inline double memory_speed(const ir::DeviceProfile& device) {
  if (device.memory_bytes_per_microsecond <= 0 || device.clock_megahertz <= 0) return 1;
  return static_cast<double>(device.memory_bytes_per_microsecond) / kPeakBytesPerMicrosecond *
         (kMegahertz / device.clock_megahertz) * (kMultiprocessors / device.multiprocessors);
}

inline double memory_bytes_per_cycle(const ir::DeviceProfile& device) {
  return kMemoryBytesPerCycle * memory_speed(device);
}

inline double cache_bytes(const ir::DeviceProfile& device) {
  return device.cache_bytes > 0 ? static_cast<double>(device.cache_bytes)
                                : kCacheBytes / kMultiprocessors * device.multiprocessors;
}

/// The most that is worth giving to one block, which leaves room for a second.
inline double block_shared_bytes(const ir::DeviceProfile& device) {
  return static_cast<double>(std::min<int64_t>(device.max_shared_bytes, 100 << 10));
}

/// How many blocks a multiprocessor runs at once.
inline double resident_blocks(const ir::DeviceProfile& device, double threads, double registers,
                              double shared_bytes) {
  const double whole_warps = std::ceil(threads / kWarp) * kWarp;
  const double most_threads =
      device.multiprocessor_threads > 0 ? device.multiprocessor_threads : 2048;
  const double all_shared = device.multiprocessor_shared_bytes > 0
                                ? static_cast<double>(device.multiprocessor_shared_bytes)
                                : 2.2 * block_shared_bytes(device);
  return std::floor(std::max(
      1.0, std::min({most_threads / 64, most_threads / whole_warps,
                     kRegisters / (registers * whole_warps), all_shared / (shared_bytes + 1024)})));
}

}  // namespace bromide::autoschedule
