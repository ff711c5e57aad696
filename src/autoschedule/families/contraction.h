// The Contraction family: what the Product family leaves, such as sums of absolute differences and
// windows over planar images. Each thread accumulates a register tile, from operands that its block
// stages in shared memory a few steps at a time.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// Settles every update in which two operands are each reused along the other's dimensions.
void schedule_contractions(Draft& draft, analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
