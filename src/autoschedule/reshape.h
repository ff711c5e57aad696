// The rewrites that come before any loop is chosen.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// What becomes of a short update that reads a whole image in each step.
enum class VolumeLoops : uint8_t {
  Expanded,
  Kept,
  /// With its two loops exchanged. Steps down a column share the loads of lanes that lie in a row.
  Exchanged,
};

/// Expands short updates, splits long reductions that have too few points to keep the device busy,
/// factors stencils and hoists interpolations. Gives the last of the VolumeLoops that would have
/// an effect.
VolumeLoops reshape_algorithm(Draft& draft, analysis::Estimator& estimate,
                              VolumeLoops volume_loops);

}  // namespace bromide::autoschedule
