// Asks the chosen autoscheduler for a schedule.
#pragma once

#include "autoschedule/autoschedule.h"
#include "plugins/choice.h"

namespace bromide::plugins {

/// As `autoschedule::schedule`. What a plug-in writes is checked like a user's schedule, and must
/// leave pinned Funcs alone; otherwise, or if it fails, this throws CompileError.
autoschedule::Result schedule(const Choice& choice, const ir::Pipeline& pipeline,
                              const ir::Schedule& pinned, const std::string& target,
                              const autoschedule::Options& options);

}  // namespace bromide::plugins
