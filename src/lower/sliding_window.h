// Reuse between iterations: a Func stored outside a serial loop computes only what is new in each.
//
//   for y: compute f over [y - 1, y + 1]    =>    for y: compute f over [y == 0 ? -1 : y + 1, y +
//   1]
#pragma once

#include <optional>
#include <span>

#include "lower/program.h"

namespace bromide::lower {

struct Slide {
  size_t loop = 0;  // its position in the path
  size_t dimension = 0;
  ir::Expr first_new;  // replaces the tile's lower end
};

/// `path` holds the statements from the store level in to the compute level, outermost first.
std::optional<Slide> find_slide(Program& program, const ir::Func& func, const analysis::Box& tile,
                                std::span<const ir::Stmt> path);

}  // namespace bromide::lower
