// Removes the branches from a tile at the border.
//
//   vectorized i: if x + i < w: f(x + i) = g(x + i)
//   =>  vectorized i: f(x + i) = g(min(x + i, w - 1)) if x + i < w
#pragma once

#include "lower/program.h"

namespace bromide::lower {

ir::Stmt speculate(Program& program, const ir::Stmt& tile, bool on_gpu);

}  // namespace bromide::lower
