// Finds the sums, minima and maxima of neighbours, which `share_terms` makes cheaper in a tile.
#pragma once

#include "autoschedule/graph.h"

namespace bromide::autoschedule {

/// From this many terms on, lowering interleaves the windows of a tile.
inline constexpr double kManyTerms = 24;

/// Each with its operations, the outermost last. Its `vars` and `cost` are left to the caller.
std::vector<std::pair<Window, std::vector<ir::Expr>>> find_windows(
    const std::vector<ir::Expr>& values, const Names& vars, bool may_reorder_floats,
    analysis::Simplifier& simplify);

/// For each of `points` neighbours along that dimension.
double shared_operations(const Window& window, size_t dimension, double points);

}  // namespace bromide::autoschedule
