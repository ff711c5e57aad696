// Storage that spans a block can live in registers if each thread touches only its own elements.
//
//   realize f[128]: thread t: f(4 * t + i)    =>    realize f[4]: thread t: f(i)
#pragma once

#include "lower/program.h"

namespace bromide::lower {

/// The Realize with each thread's share as its Storage, or null if threads exchange values through
/// it or a share exceeds `most_bytes`.
ir::Stmt divide_among_threads(Program& program, const ir::Stmt& realize, int block_size,
                              int64_t most_bytes);

}  // namespace bromide::lower
