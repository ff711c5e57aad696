// `factor_stencil`: computes a separable stencil as one pass along each axis.
//
//   f(x, y) = sum of a[i] * b[j] * g(x + i, y + j)   =>   rows(x, y) = sum of a[i] * g(x + i, y)
//                                                         f(x, y) = sum of b[j] * rows(x, y + j)
//
// Conditions: the weights are constants that form an outer product, exactly for integers and to
// rounding for floats, whose sums this reorders.
#pragma once

#include <optional>
#include <string>

#include "ir/pipeline.h"

namespace bromide::rewrite {

/// The type of the largest separable sum in a pure Func, if it has one that is worth factoring.
std::optional<Type> separable_stencil_type(const ir::Func& func);

void factor_stencil(ir::Pipeline& pipeline, const std::string& func, const std::string& name);

}  // namespace bromide::rewrite
