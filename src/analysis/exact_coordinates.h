// Turns rounded float coordinates into integer arithmetic, which index analysis sees through.
//
//   i32(floor((f32(x) + 0.5) / 2))    =>    (2 * x + 1) / 4
//
// Conditions: the factors and offsets are multiples of small powers of two, so the floats are exact
// while the scaled coordinate stays below 2^24. Beyond that the integers are the more precise, so
// strict arithmetic must not use this.
#pragma once

#include "analysis/simplify.h"

namespace bromide::analysis {

ir::Expr with_exact_coordinates(const ir::Expr& e, Simplifier& simplify);

}  // namespace bromide::analysis
