// The chain rule within one expression.
#pragma once

#include <utility>
#include <vector>

#include "ir/expr.h"

namespace bromide::dsl {

/// For each float Call and Param that `value` depends on smoothly: `adjoint` times the derivative
/// of `value` with respect to it. Coordinates and conditions count as fixed.
std::vector<std::pair<ir::Expr, ir::Expr>> partials(const ir::Expr& value, const ir::Expr& adjoint);

}  // namespace bromide::dsl
