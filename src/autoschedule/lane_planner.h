// Lays out the kernels whose block is one warp and whose phases live in its lanes' registers: as a
// tile, as a march down the rows, or anew in each step of a reduction.
#pragma once

#include <optional>

#include "autoschedule/cost_model.h"
#include "autoschedule/tile_boxes.h"
#include "support/function_ref.h"

namespace bromide::autoschedule {

struct LanePlan {
  /// Producers first. The root, which is last, and those in shared memory have no work yet.
  std::vector<Phase> phases;
  BlockShape shape;
  std::vector<double> extents;              // of the root, in a block
  std::vector<std::vector<double>> needed;  // of each member, likewise
};

class LanePlanner {
 public:
  using WorkOf = FunctionRef<const ThreadWork*(size_t member, const RegisterTile& tile)>;

  LanePlanner(const Graph& graph, const Places& places, const std::vector<int>& members,
              const TileBoxes& boxes, CostModel::Lanes lanes);

  bool is_possible() const { return is_possible_; }
  /// The lengths of march worth trying with this register tile, rising; 1 is no march.
  std::vector<int> step_counts(const RegisterTile& tile, bool is_quick) const;
  std::optional<LanePlan> plan(const RegisterTile& tile, int steps, WorkOf work_of) const;

 private:
  using Boxes = std::vector<std::vector<double>>;

  /// With a reduction's steps in the lanes, what outlasts the steps is in shared memory.
  bool is_in_lanes(int node) const {
    return places_[node] == (stepper_ < 0 ? Place::Block : Place::Step);
  }
  std::vector<double> extents_for(const RegisterTile& tile, int lanes, int steps) const;
  Boxes boxes_for(const RegisterTile& tile, int lanes, int steps) const;
  std::optional<Phase> lay_out(size_t member, const Boxes& half, const Boxes& full,
                               const Boxes& strip, int steps) const;

  const Graph& graph_;
  const Places& places_;
  const std::vector<int>& members_;
  const TileBoxes& boxes_;
  CostModel::Lanes lanes_;
  int stepper_ = -1;
  bool is_possible_ = false;
};

}  // namespace bromide::autoschedule
