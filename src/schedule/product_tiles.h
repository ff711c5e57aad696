// How `gpu_product` and the directives that refine it divide a sum of products.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bromide::schedule {

struct Method;

inline constexpr int kWarpThreads = 32, kGroupWarps = 4;

struct ProductTiles {
  /// A block computes `height` rows of `width` results, and takes `depth` terms in each step.
  int width = 0, height = 0, depth = 0;
  /// The warps along each of those.
  int across = 1, down = 1, deep = 1;
  int stages = 2;      // the steps that shared memory holds
  int band = 1;        // the rows of blocks that advance together
  int core_warps = 0;  // that share one tensor core instruction; 0 for plain cores
  bool transposes = false;
  bool has_bulk_copies = false;

  int threads() const { return kWarpThreads * across * down * deep; }
  int accumulators() const { return width / across * (height / down) / kWarpThreads; }
  /// On plain cores, how many of a warp's lanes lie side by side; 0 if no number suits.
  int lanes_across() const;
  /// The warps of a column take turns to pass their results through shared memory, in this many
  /// slices.
  int slices(int64_t operand_bytes, int64_t device_bytes) const;
  int64_t result_bytes(int slices) const;
};

/// The padding of a row of results in shared memory, in elements.
inline constexpr int kResultPadding = 8;

/// Gives cause and cure, or nothing if the numbers fit each other.
std::string why_illegal(const ProductTiles& tiles);

std::vector<Method> product_methods();

}  // namespace bromide::schedule
