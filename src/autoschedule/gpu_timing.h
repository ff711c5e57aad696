// From what a GPU kernel does to how long it takes.
#pragma once

#include "autoschedule/gpu_counts.h"

namespace bromide::autoschedule {

struct KernelUsage {
  Counts in_all{};   // by all the warps of a block
  Counts in_turn{};  // by one of them, one thing after another
  double blocks = 1, threads = 1, registers = 0, code_size = 0, shared_bytes = 0;
  double bytes_read = 0, bytes_written = 0, distinct_bytes = 0;

  /// In the order of the fields.
  std::vector<double> as_list() const;
};

Prediction predict(const KernelUsage& usage, const ir::DeviceProfile& device);

/// What one phase adds to a busy multiprocessor's time.
double phase_cycles(const KernelUsage& usage);

}  // namespace bromide::autoschedule
