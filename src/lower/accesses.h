// Editing the coordinates of every Call and Provide of one Storage.
#pragma once

#include <string>
#include <vector>

#include "ir/stmt.h"

namespace bromide::lower {

using Coordinates = std::vector<ir::Expr>;

Coordinates target_of(const ir::Stmt& provide);
ir::Stmt with_target(const ir::Stmt& provide, const Coordinates& target);

ir::Stmt map_accesses(const ir::Stmt& s, const std::string& storage,
                      FunctionRef<Coordinates(const Coordinates&)> replace);

/// A nest of loops of one kind with only Ifs between them. The Ifs move inside the loops.
struct LoopNest {
  std::vector<ir::Stmt> loops;  // outermost first; their bodies are stale
  ir::Stmt body;

  ir::Stmt rebuilt() const;
};

LoopNest peel_loops(const ir::Stmt& s, ir::LoopKind kind);

ir::Stmt with_loop_kind(const ir::Stmt& loop, ir::LoopKind kind);

}  // namespace bromide::lower
