// The devices that pipelines run on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bromide {

/// The values are stored in bundles.
enum class Backend : uint8_t { Cpu, Cuda, OpenCL };

/// "cpu", "cuda" or "opencl".
const char* backend_name(Backend backend);

struct DeviceInfo {
  enum class Kind : uint8_t { Cpu, Gpu, Other };

  Backend backend = Backend::Cpu;
  Kind kind = Kind::Cpu;
  int index = 0;  // among the devices of its back end
  std::string name;
  std::string vendor;
  std::string driver_version;
  /// What a binary must have been built for: "sm_90", an instruction set such as "x86-64-v3", or a
  /// text that names an OpenCL device and its driver.
  std::string identity;

  int compute_capability = 0;  // CUDA: 90 for sm_90
  int multiprocessors = 1;     // or cores
  int max_block_threads = 1;
  int warp_size = 1;
  int64_t max_shared_bytes = 0;  // for one block
  int64_t cache_bytes = 0;       // the second level; 0 if unknown
  int64_t memory_bytes = 0;
  int64_t max_allocation_bytes = 0;
  bool has_f16 = false;
  bool has_f64 = true;
  bool shares_host_memory = false;

  // 0 where the driver does not say.
  int shuffle_lanes = 0;  // neighbouring threads that can read each other's registers
  int clock_megahertz = 0;
  int multiprocessor_threads = 0;
  int64_t multiprocessor_shared_bytes = 0;
  int64_t memory_bytes_per_microsecond = 0;  // at the peak
};

struct BackendStatus {
  Backend backend = Backend::Cpu;
  std::vector<DeviceInfo> devices;
  int selected = -1;        // the one in use, or -1 if the back end is unavailable
  std::string unavailable;  // why, and what to do about it

  bool available() const { return selected >= 0; }
};

/// The first query of a back end loads its driver, but creates no context. `BROMIDE_CUDA_DEVICE`
/// and `BROMIDE_OPENCL_DEVICE` select a device by its index or by a part of its name.
const BackendStatus& backend_status(Backend backend);

/// The selected device. Throws RuntimeError, with the reason, if the back end is unavailable.
const DeviceInfo& device_info(Backend backend);

/// CUDA, else OpenCL if its device is a GPU, else the CPU.
Backend best_backend();

/// Starts the driver and creates a context in the background. Failures surface at first use.
void wake_device(Backend backend);

/// Makes Bromide work in the caller's CUcontext or cl_context, and on its (first) device. Throws
/// RuntimeError if the back end is already in use with another. A CUcontext must never be
/// destroyed.
void use_context(Backend backend, void* context);

/// The CUcontext or cl_context that Bromide works in. It opens the device.
void* native_context(Backend backend);

/// Caps the device memory that Bromide holds. A call that does not fit runs in strips if it can,
/// and otherwise throws OutOfMemory. 0 lifts the cap.
void set_device_memory_limit(Backend backend, int64_t bytes);

/// Caps the host memory that Bromide pins. 0 restores the default, a quarter of the host's memory.
void set_pinned_memory_limit(Backend backend, int64_t bytes);

/// Bromide keeps memory that calls and buffers have finished with, for reuse. This hands it back.
void release_unused_memory(Backend backend);

/// Bytes read plus bytes written per second by a large copy within the device's memory.
double measure_copy_bandwidth(Backend backend);

}  // namespace bromide
