// Constant folding, by the language's rules of arithmetic.
#pragma once

#include <cstdint>

#include "ir/expr.h"

namespace bromide::analysis {

/// The value of a node whose operands are constants; any other node comes back as it is.
/// Overflow of i32 and i64 wraps.
ir::Expr fold(const ir::Expr& node);

/// Euclidean, with x / 0 = x % 0 = 0.
int64_t euclid_div(int64_t a, int64_t b);
int64_t euclid_mod(int64_t a, int64_t b);

/// A SaturatingCast as a clamp and a plain cast.
ir::Expr expand_saturating_cast(const ir::Expr& node);

/// The extremes of a type; infinite for floats.
ir::Expr lowest_of(Type type);
ir::Expr highest_of(Type type);

}  // namespace bromide::analysis
