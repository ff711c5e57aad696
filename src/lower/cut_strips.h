// Lets one plan compute any strip of the outputs. Kernels then see windows of the buffers, while
// sizes and boundary conditions still speak of the whole.
//
//   out: [0, w) x [0, h)   =>   out: [0, w) x [16 i, 16 i + n)
//   in:  [0, w) x [0, h)        in:  [0, w) x [max(16 i - 1, 0), min(16 i + n, h - 1)]
#pragma once

#include "lower/host_code.h"
#include "lower/program.h"

namespace bromide::lower {

/// Chooses a dimension of each output, or notes why there is none. Before regions are inferred.
void cut_outputs(Program& program);
/// After they are.
void cut_inputs(Program& program);

/// The plan's first steps.
void add_windows(Program& program, HostCode& code, rt::Plan& plan);

}  // namespace bromide::lower
