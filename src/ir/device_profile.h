// What scheduling, lowering and emission know about the device that they compile for.
#pragma once

#include <cstdint>

namespace bromide::ir {

enum class Dialect : uint8_t { Cpu, Cuda, OpenCL };

enum class MobileGpu : uint8_t { None, Unknown, Adreno, Mali };

struct DeviceProfile {
  Dialect dialect = Dialect::Cpu;

  // The GPU. The defaults are what any OpenCL device of interest offers.
  int multiprocessors = 16;
  int warp_size = 32;
  int max_block_threads = 256;
  int64_t max_shared_bytes = 32 * 1024;  // for one block
  int compute_capability = 0;            // CUDA: 90 for sm_90
  bool has_f64 = true;
  int sub_group_lanes = 0;  // OpenCL: see `shuffle_lanes`

  // A phone's GPU.
  MobileGpu mobile = MobileGpu::None;
  bool prefers_textures = false;
  int thread_registers = 0;  // beyond which values go to memory; 0 leaves it to the cost model

  // What the GPU's cost model scales its weights by; 0 where unknown.
  int clock_megahertz = 0;
  int multiprocessor_threads = 0;
  int64_t multiprocessor_shared_bytes = 0;
  int64_t cache_bytes = 0;  // the second level
  int64_t memory_bytes_per_microsecond = 0;

  // The CPU, which also runs the stages that a GPU schedule leaves on the host.
  int cpu_cores = 8;
  int cpu_vector_bytes = 16;
  int64_t cpu_cache_bytes = 512 * 1024;  // private to a core

  bool is_gpu() const { return dialect != Dialect::Cpu; }
  /// How many neighbouring threads can read each other's registers; 0 if none can.
  int shuffle_lanes() const { return dialect == Dialect::Cuda ? warp_size : sub_group_lanes; }
};

/// How far a float result may differ from the source order's.
enum class Precision : uint8_t { Strict, Default, Tf32, F16 };

}  // namespace bromide::ir
