// The rewrites that come before any loop is chosen.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// Expands short updates, splits long reductions that have too few points to keep the device busy,
/// factors stencils and hoists interpolations.
void reshape_algorithm(Draft& draft, analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
