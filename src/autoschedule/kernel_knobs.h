// A planned kernel as a decision: its question, and the knobs of its plans.
#pragma once

#include "autoschedule/cost_model.h"

namespace bromide::autoschedule {

/// Of the kernel with these members. What is stored by another kernel counts only by its layout.
uint64_t structure_of(const Graph& graph, const Places& places, const std::vector<int>& members);

/// `members` start with the root.
Question tile_question(const Graph& graph, const Places& places, const std::vector<int>& members);

/// The register tiles of the other phases are the best with about `phase_points` points, or for 0
/// the best of all.
Values tile_values(const RegisterTile& tile, const BlockShape& shape, int phase_points);

}  // namespace bromide::autoschedule
