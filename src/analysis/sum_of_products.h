// Updates that add a product of two operands, as matrix products and convolutions do.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/simplify.h"

namespace bromide::analysis {

/// The type in which results of this type are summed: f32 for the narrower floats. Nothing if it is
/// not one of 32 bits.
std::optional<Type> sum_type(Type result);

/// For `next` = `old` + a * b, gives a and b in the sum's type. A longer product is cut where the
/// halves share the fewest of `vars`, and any other term is multiplied by one.
std::optional<std::array<ir::Expr, 2>> added_factors(const ir::Expr& next, const ir::Expr& old,
                                                     const std::vector<std::string>& vars,
                                                     Simplifier& simplify);

/// The f32 value `e` in the 16-bit float type that holds it exactly, or undefined if none is known
/// to.
ir::Expr as_narrow_float(const ir::Expr& e, Type narrow);

}  // namespace bromide::analysis
