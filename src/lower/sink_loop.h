// Moves a loop whose iterations are independent inside the statements of its body.
#pragma once

#include "lower/program.h"

namespace bromide::lower {

/// Copies of `loop` end up around the largest statements for which `may_stay_inside` holds. Each
/// realization that it passes gets a dimension for it: innermost for a vector loop, else outermost.
/// Gives null if an inner loop has an extent that differs between iterations and has no limit.
ir::Stmt sink_loop(Program& program, const ir::Stmt& loop,
                   FunctionRef<bool(const ir::Stmt&)> may_stay_inside);

}  // namespace bromide::lower
