// Work that goes on beside the caller's, and what must happen before the process exits.
#pragma once

#include <cstddef>
#include <functional>

#include "support/function_ref.h"

namespace bromide::rt {

/// Runs `task` on a thread of its own. Its exceptions are dropped, so it should only do early what
/// a later call would otherwise do, and report, itself.
void run_in_background(std::function<void()> task);

/// Runs `task` for each index on up to as many threads as there are cores, and rethrows a failure.
void run_in_parallel(size_t count, FunctionRef<void(size_t)> task);

/// From now on, exit first waits for background tasks, jobs and the devices' queues. Drivers crash
/// if they are torn down under running work.
void drain_before_exit();

}  // namespace bromide::rt
