// From a target to the facts that compiling for it needs.
#pragma once

#include <bromide/device.h>
#include <bromide/target.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ir/device_profile.h"

namespace bromide::compile {

/// Everything learnt from a driver that may change the generated code. Its bytes are stored in the
/// cache and in keys, so every field has one size.
struct DeviceFacts {
  int64_t backend = 0;
  int64_t compute_capability = 0;
  int64_t multiprocessors = 16;
  int64_t warp_size = 32;
  int64_t max_block_threads = 256;
  int64_t max_shared_bytes = 32 * 1024;
  int64_t has_f64 = 1;
  int64_t sub_group_lanes = 0;
  int64_t clock_megahertz = 0;
  int64_t multiprocessor_threads = 0;
  int64_t multiprocessor_shared_bytes = 0;
  int64_t cache_bytes = 0;
  int64_t memory_bytes_per_microsecond = 0;
  int64_t cpu_cores = 8;
  int64_t cpu_cache_bytes = 512 * 1024;
  std::array<char, 96> name{};  // for finding tuning records; empty if the device is not at hand

  bool operator==(const DeviceFacts&) const = default;
};

struct Machine {
  Target target;  // with `auto` decided
  DeviceFacts facts;
  std::vector<int> capabilities;  // CUDA: those to build for, in rising order

  Backend backend() const { return static_cast<Backend>(facts.backend); }
  ir::DeviceProfile profile() const;
  /// Differs between machines whose code may differ.
  std::string key() const;
  /// What tuning records call it: its name, if that is known, and what its code is built for.
  std::string device_name() const { return facts.name.data(); }
  std::string device_family() const;
};

/// What CUDA code is built for when nothing says which GPU will run it.
inline const std::vector<int> kCommonCapabilities = {75, 80, 90};

/// Throws CompileError, naming what Bromide cannot compile for.
void require_supported(const Target& target);
/// Also throws if this machine's CPU cannot run the target.
void require_local(const Target& target);

/// This machine. Waits for the driver, and throws RuntimeError with the reason if the target's
/// device is unavailable.
Machine local_machine(const Target& target);

/// What `local_machine` was in an earlier process, to work with while the driver starts.
std::optional<Machine> remembered_machine(const Target& target);
void remember_machine(const Target& target, const Machine& machine);

/// A tuning worker's machine. It is compiled for as a Jit there would, or, if it is a phone or the
/// like, as `deployed_machine` is. `platform` is how its targets start, such as "arm-64-android".
Machine described_machine(const Target& target, const std::string& platform, const DeviceInfo& cpu,
                          const DeviceInfo& device);

/// For compiling ahead of time; see ahead.h. `target` is not `auto`.
Machine deployed_machine(const Target& target);

}  // namespace bromide::compile
