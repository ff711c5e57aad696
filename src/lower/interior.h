// The version of a tile that holds away from every border.
#pragma once

#include <set>

#include "lower/program.h"

namespace bromide::lower {

struct Interior {
  /// Depends only on what is fixed around the tile.
  ir::Expr condition;
  /// Without the guards, clamps and hinted selects that the condition decides.
  ir::Stmt body;
  /// The tile's loops that those depend on.
  std::set<std::string> loops_involved;
};

/// With `trims_reductions`, guards that the result depends on are decided too.
Interior find_interior(Program& program, const ir::Stmt& tile, bool trims_reductions);

}  // namespace bromide::lower
