// Predicts a GPU kernel that scatters terms into bins in shared memory.
#pragma once

#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// The update's pure producers count as inlined.
KernelForecast forecast_bins(const Draft& draft, const ir::Func& func, int stage, double terms);

}  // namespace bromide::autoschedule
