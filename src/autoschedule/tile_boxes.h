// What one block needs of each node of its kernel.
#pragma once

#include "autoschedule/thread_work.h"

namespace bromide::autoschedule {

class TileBoxes {
 public:
  /// `members` has the root first, and consumers before their producers.
  TileBoxes(const Graph& graph, const Places& places, const std::vector<int>& members);

  /// One iteration of a reduction: a few terms along its first variable.
  struct Step {
    int node;
    int64_t terms;
    double count;  // of such iterations
  };
  Step step_of(int accumulator, const RegisterTile& tile) const;
  /// The extents of each member, for the whole block or for one step.
  std::vector<std::vector<double>> extents(const std::vector<double>& of_root,
                                           Step step = {-1, 1, 1}) const;
  /// Whether some Func reads the member at places whose distance is not a constant.
  bool is_read_apart(size_t member) const;

 private:
  // Reads that differ only in their constants, as a stencil's do, count as one.
  struct Footprint {
    size_t producer = 0;  // among the members
    const Read* read = nullptr;
    std::vector<Span> offsets;
  };
  struct Reader {
    size_t member = 0;
    const Stage* stage = nullptr;
    std::vector<Footprint> windows;
  };

  const Graph& graph_;
  const std::vector<int>& members_;
  std::vector<Reader> readers_;
};

}  // namespace bromide::autoschedule
