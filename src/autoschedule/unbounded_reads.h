// A Func that data indexes without limits, as a warp does a boundary condition, cannot be stored.
#pragma once

#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// Leaves those Funcs inline.
void settle_unbounded_funcs(Draft& draft);

}  // namespace bromide::autoschedule
