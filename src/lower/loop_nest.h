// The loops that compute one Func over one tile.
#pragma once

#include <vector>

#include "lower/program.h"

namespace bromide::lower {

struct Production {
  analysis::StageRegions tile;
  /// Whether the tile may reach beyond the Func's Region, so that guards must clip it.
  bool needs_clipping = false;
  /// Whether a split may compute past the end of the tile instead of guarding its tail.
  bool may_round_up = false;
  /// What the specializations around the loops have established.
  std::vector<ir::Expr> known;
};

/// Coordinates are wrapped in spans (analysis::make_span), which localize_storage removes.
ir::Stmt build_production(Program& program, const ir::Func& func, const Production& production);

}  // namespace bromide::lower
