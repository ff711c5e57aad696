// Cuts the body of a Launch loose from the host.
#pragma once

#include "lower/program.h"

namespace bromide::lower {

struct ExtractedKernel {
  ir::Kernel kernel;
  /// For each of the kernel's parameters: the host's value, or undefined for a buffer.
  std::vector<ir::Expr> scalars;
};

/// The host also works out the costly uniform values, such as quotients, once for all threads.
ExtractedKernel extract_kernel(Program& program, const ir::Stmt& launch);

}  // namespace bromide::lower
