// Updates that advance as a front, as the rows of a dynamic program or the rounds of a relaxation
// do. The points of one front are independent, and the fronts take turns.
#pragma once

#include "autoschedule/draft.h"
#include "autoschedule/sizes.h"

namespace bromide::autoschedule {

/// Gives the update its loops, unless it has no wide front or enough other work that is parallel.
bool schedule_fronts(Draft& draft, const ir::Func& func, int stage, const Shape& shape,
                     const Shape& domain);

}  // namespace bromide::autoschedule
