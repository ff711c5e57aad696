// Chooses the tiles of a contraction, from its numbers alone.
#pragma once

#include <optional>
#include <vector>

#include "autoschedule/cost_model.h"

namespace bromide::autoschedule {

/// Variables are numbered: the result's dimensions, then the domain's.
struct Contraction {
  struct Operand {
    int element_bytes = 4;
    /// For each of its dimensions, innermost in memory first, the stride along each variable.
    std::vector<std::vector<int64_t>> slopes;

    bool uses(int var) const;
  };
  Shape variables;
  int rank = 0;
  Operand operands[2];
  /// The dimensions that only that operand has, innermost first. The first of the first is the
  /// result's innermost.
  std::vector<int> sides[2];
  int result_bytes = 4;
  double operations = 1;  // for each term
  bool may_reorder = true;
};

struct ContractionTiles {
  /// Along each variable. A thread has `registers` points in runs of `run`, and the runs of
  /// neighbouring threads alternate. For the domain, `registers` counts the terms of one step.
  struct Axis {
    int run = 1, registers = 1, threads = 1;
    bool is_unrolled = true;

    int extent() const { return registers * threads; }
  };
  std::vector<Axis> axes;
  int deep_var = 0;  // the domain's longest variable
  int parts = 1;     // into which `deep_var` is cut, for separate blocks
  bool fetches_ahead = false;
  /// Whether each four threads form a square, in which pairs of them load the same operands.
  bool is_in_squares = false;
  Prediction time;

  int thread_count() const;
};

std::optional<ContractionTiles> choose_tiles(const Contraction& contraction,
                                             const ir::DeviceProfile& device, uint64_t variation,
                                             bool may_cut);

/// The extents of what one step of a block reads.
std::vector<int64_t> staged_extents(const Contraction::Operand& operand,
                                    const ContractionTiles& tiles);

}  // namespace bromide::autoschedule
