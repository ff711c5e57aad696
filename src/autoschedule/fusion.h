// Decides which Funcs share a kernel, and which are computed again rather than stored.
#pragma once

#include "autoschedule/kernel_planner.h"

namespace bromide::autoschedule {

/// A beam search that places one Func at a time, consumers first. Those not yet placed count as
/// kernels of their own. The result is one decision, with a knob for each Func, whose alternatives
/// are the moves of one Func.
/// Unless it `may_stage`, no Func is computed by a whole block for that block.
Places search_fusion(const Graph& graph, KernelPlanner& planner, Choices& choices, bool may_stage);

}  // namespace bromide::autoschedule
