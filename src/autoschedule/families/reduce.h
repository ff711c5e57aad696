// The Reduce family: long reductions become partial ones that many threads or lanes can share.
// Fusion then decides whether the parts meet within a block or in a kernel of their own.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

void split_reductions(Draft& draft, analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
