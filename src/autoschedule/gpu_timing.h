// From what a GPU kernel does to how long it takes.
#pragma once

#include <span>

#include "autoschedule/gpu_counts.h"

namespace bromide::autoschedule {

struct KernelUsage {
  Counts in_all{};   // by all the warps of a block
  Counts in_turn{};  // by one of them, one thing after another
  double blocks = 1, threads = 1, registers = 0, code_size = 0, shared_bytes = 0;
  double bytes_read = 0, bytes_written = 0, distinct_bytes = 0;
};

/// The fields in order; then the blocks that a multiprocessor runs in all, and can hold at once.
std::vector<double> measures_of(const KernelUsage& usage, const ir::DeviceProfile& device);

/// What such measures say in terms that carry over to kernels of other kinds and sizes: how full a
/// multiprocessor is, and each resource's share of the time. Empty for any other list.
std::vector<double> traits_of(std::span<const double> measures, double microseconds);

Prediction predict(const KernelUsage& usage, const ir::DeviceProfile& device);

/// What one phase adds to a busy multiprocessor's time.
double phase_cycles(const KernelUsage& usage);

}  // namespace bromide::autoschedule
