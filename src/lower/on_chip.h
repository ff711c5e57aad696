// Phases that need no version for the border.
#pragma once

#include "lower/program.h"

namespace bromide::lower {

/// The phase without its Region guards, if it then still touches only registers and shared memory,
/// within their bounds; else as it is. What it computes beyond the region is never used.
ir::Stmt without_border(Program& program, const ir::Stmt& phase);

}  // namespace bromide::lower
