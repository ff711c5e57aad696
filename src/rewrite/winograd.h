// `winograd`: computes a 3 x 3 convolution over channels with 2.25 or 4 times fewer products, a
// tile of 2 x 2 or 4 x 4 results at a time.
//
//   f(m, x, y) += w(m, c, dx, dy) * a(c, x + dx, y + dy)
//   =>  weights(m, c, i, j)   = G w G'                        named f_step1
//       tiles(c, x, y, i, j)  = B' (the tile's part of a) B   named f_step2
//       sums(m, x, y, i, j)  += weights * tiles
//       f(m, x, y)            = A' sums A
//
// Conditions: the sum is of f32, which this regroups, and f has constant bounds along x and y, so
// that the last tiles can stay within what the algorithm reads.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "ir/pipeline.h"

namespace bromide::rewrite {

/// The dimensions along which the window slides, if the Func is such a convolution.
std::optional<std::array<int, 2>> window_dimensions(const ir::Func& func);

/// `name` is for the sums. Returns the names of the weights and the tiles. In all three, the last
/// two dimensions are i and j.
std::array<std::string, 2> winograd(ir::Pipeline& pipeline, const std::string& func, int tile,
                                    const std::string& name);

}  // namespace bromide::rewrite
