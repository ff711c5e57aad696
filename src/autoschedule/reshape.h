// The rewrites that come before any loop is chosen.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// Expands short updates, splits long reductions that have too few points to keep the device busy,
/// factors stencils and hoists interpolations. A short loop over whole images may be better left a
/// loop; the result says whether one was expanded.
bool reshape_algorithm(Draft& draft, analysis::Estimator& estimate, bool keeps_volume_loops);

}  // namespace bromide::autoschedule
