// What the stand-in driver and the kernels that it runs know of each other. No headers are
// included, as this is compiled with every unit of kernels.
#pragma once

namespace standin {

using Word = unsigned long long;

inline constexpr int kWarpSize = 32;
inline constexpr int kSharedBytes = 227 * 1024;

struct Dim3 {
  unsigned x, y, z;
};

/// One for each module. The driver sets it up before it resumes a thread.
struct Block {
  Dim3 thread, block, block_size, grid_size;
  /// `site` tells one __syncthreads from another. Returns how many threads passed a true `vote`.
  int (*barrier)(int site, bool vote);
  /// Waits for the lanes of `mask`, and gives their values. Returns those that have not exited.
  unsigned (*exchange)(unsigned mask, Word value, Word* values, bool orders_memory);
  void (*access)(const void* address, unsigned long bytes, bool is_write);
  /// Ends the launch, and never returns.
  void (*fault)(int error, const char* what);
  alignas(1024) unsigned char shared[kSharedBytes];
};

struct Kernel {
  void (*call)(void** parameters);
  int max_threads;
  int parameter_count;
  const unsigned* parameter_bytes;
};

}  // namespace standin
