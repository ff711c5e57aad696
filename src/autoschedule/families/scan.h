// The Scan family: recurrences on a GPU. A block holds a few whole lines in shared memory, where
// its threads scan them in chunks, so any number of sweeps cost one pass through the device's
// memory.
#pragma once

#include "analysis/estimator.h"
#include "analysis/recurrence.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// Settles each Func whose updates are such sweeps, if its lines fit.
void schedule_scans(Draft& draft, analysis::Estimator& estimate);

/// The update as a scan, if the precision allows its chunks to run at once.
std::optional<analysis::Scan> as_parallel_scan(const Draft& draft, const ir::Func& func, int stage);

}  // namespace bromide::autoschedule
