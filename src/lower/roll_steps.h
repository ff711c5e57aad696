// Shortens code that seldom runs. Steps behind guards of their own share no work, so unrolling
// long ones gives the device's compiler more to do and the device no less.
//
//   unrolled i: if 8 * r + i < n: ...   =>   for i: if 8 * r + i < n: ...
#pragma once

#include "lower/program.h"

namespace bromide::lower {

ir::Stmt with_guarded_steps_rolled(Program& program, const ir::Stmt& s);

}  // namespace bromide::lower
