// Where a node's values are used, and so where it may be placed.
#pragma once

#include "autoschedule/thread_work.h"

namespace bromide::autoschedule {

struct Uses {
  std::set<int> phases;   // the stored Funcs whose threads read it
  std::set<int> kernels;  // their roots
  bool in_loop = false;   // of a reduction
};

Uses uses_of(const Graph& graph, const Places& places, int node);

/// The accumulator of a kernel's root whose update alone uses the node, or -1.
int stepper_of(const Graph& graph, const Places& places, int node);

/// Depends only on the places of the node's consumers, direct or not. Root comes last.
std::vector<Place> possible_places(const Graph& graph, const Places& places, int node);

}  // namespace bromide::autoschedule
