// Turns the search's result into directives. Every constant extent that they rely on comes from a
// split, so they are legal at any size.
#pragma once

#include "autoschedule/kernel_planner.h"

namespace bromide::autoschedule {

void write_kernels(Draft& draft, const Graph& graph, const Places& places, KernelPlanner& planner);

}  // namespace bromide::autoschedule
