// The version of a tile that holds away from every border.
#pragma once

#include <set>

#include "lower/program.h"

namespace bromide::lower {

struct Interior {
  /// Depends only on what is fixed around the tile, and perhaps on the thread.
  ir::Expr condition;
  /// Without the guards, clamps and hinted selects that the condition decides.
  ir::Stmt body;
  /// The tile's loops that those depend on.
  std::set<std::string> loops_involved;
};

enum class Tests : uint8_t {
  Borders,         // tails, regions and boundary conditions
  AcrossRows,      // likewise, but none that differs along a GPU's lanes
  GuardsByThread,  // like the first, but tails and regions for each GPU thread's own points
  AllGuards,       // also those that the result depends on
};

Interior find_interior(Program& program, const ir::Stmt& tile, Tests tests);

}  // namespace bromide::lower
