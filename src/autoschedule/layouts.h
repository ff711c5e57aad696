// Cancels transposes: a Func that reads its producers across their rows is stored as they are.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

void follow_layouts(Draft& draft, analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
