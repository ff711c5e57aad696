// Schedules the updates that no thread can do in its own registers: histograms, scans and other
// scatters. Their Funcs are stored whole, and each update is a kernel.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// Returns those Funcs. Their pure definitions are left to the search.
std::set<std::string> schedule_staged_updates(Draft& draft, analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
