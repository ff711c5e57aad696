// Keeps a GPU's loads at a border whole: the vector's address is clamped, not each element's.
#pragma once

#include "lower/program.h"

namespace bromide::lower {

/// Whether a GPU's rows of this internal storage start and end on a vector's boundary.
bool has_padded_rows(const Storage& storage);

struct VectorClamp {
  size_t dimension = 0;
  int64_t width = 1;
  ir::Expr position;  // without the clamps
  bool repeats_edge = false;
};

/// Nothing unless unrolling will put the call in aligned vectors. `first_iteration` sets the
/// variables of the loops that will be unrolled to zero.
std::optional<VectorClamp> find_vector_clamp(Program& program, const ir::Expr& call,
                                             const ir::Bindings& first_iteration);

/// Beyond the storage the value is arbitrary, unless the clamp repeats the edge.
ir::Expr with_vector_clamp(Program& program, const ir::Expr& call, const VectorClamp& clamp);

}  // namespace bromide::lower
