// What one warp does in one phase of a GPU kernel, counted by kind.
#pragma once

#include <array>

#include "autoschedule/cost_model.h"

namespace bromide::autoschedule {

/// A wavefront is a cycle of the L1 cache and shared memory. bench/explore/fit.py has this order.
enum Count : uint8_t {
  kWarps,
  kArithmetic,
  kGlobalLoads,
  kSharedLoads,
  kRepackedElements,  // narrow ones, out of or into vectors
  kStores,
  kShuffles,
  kScatters,        // updates of an element that data chooses
  kBorderElements,  // loaded or stored singly, averaged over the blocks
  kGlobalWavefronts,
  kGatherWavefronts,
  kSharedWavefronts,
  kSharedGatherWavefronts,
  kBorderWavefronts,
  kGlobalStoreWavefronts,
  kSharedStoreWavefronts,
  kWaitsForLoads,
  kWaitsForGathers,
  kGlobalIterations,
  kSharedIterations,
  kBarriers,
  kWorstBorderElements,  // in a block at the border
  kCountKinds
};
using Counts = std::array<double, kCountKinds>;

/// A phase that is not among `phases` counts as one of a block with shared memory.
Counts count_warp(const Graph& graph, const Places& places, const Phase& phase,
                  const Blocks& blocks, const std::vector<Phase>& phases);

/// The threads that a phase would take to finish in one round.
double threads_of(const Phase& phase);

}  // namespace bromide::autoschedule
