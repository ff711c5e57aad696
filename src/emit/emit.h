// Kernels as C, CUDA C or OpenCL C. The text includes no headers, and holds users' names only as
// sanitised identifiers and comments.
#pragma once

#include <string>
#include <vector>

#include "ir/device_profile.h"
#include "ir/kernel.h"

namespace bromide::emit {

struct KernelSource {
  /// Derived from the text, so kernels that differ only in their buffers have the same symbol.
  std::string symbol;
  std::string text;
  /// The helper functions that `text` calls, each after those that it calls itself.
  std::vector<std::string> helpers;
};

/// Uses `kernel.dialect`. The CUDA kernels of one unit must all be chained (chaining.h), or none.
KernelSource emit_kernel(const ir::Kernel& kernel, bool is_chained = false);

/// One compilation unit from kernels of one dialect and distinct symbols.
std::string emit_unit(ir::Dialect dialect, bool strict_float,
                      const std::vector<const KernelSource*>& kernels);

}  // namespace bromide::emit
