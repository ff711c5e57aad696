// `factor_stencil` on a reduction over a window: reduces each row once, for all points that use it.
//
//   f(x, y) += a(r.x) * b(r.y) * g(x + r.x, y + r.y)   =>   rows(x, y) += a(r.x) * g(x + r.x, y)
//                                                           f(x, y) += b(r.y) * rows(x, y + r.y)
//
// Conditions: the operation is commutative and the domain has no `where`. One of its variables
// moves the term as a Var does, apart from a sum's weights that use no other of them. A Gaussian
// counts as a product. Float sums are reordered.
#pragma once

#include <optional>
#include <string>

#include "ir/pipeline.h"

namespace bromide::rewrite {

struct WindowAxis {
  int stage = 0;
  size_t var = 0;      // of that stage's domain
  int64_t stride = 1;  // the steps between neighbouring points' windows
};

/// The axis that the second pass would take: the outermost possible, of the first such update.
std::optional<WindowAxis> separable_window(const ir::Pipeline& pipeline, const ir::Func& func);

/// Returns the stage that it changed.
int factor_window(ir::Pipeline& pipeline, const std::string& func, const std::string& name);

}  // namespace bromide::rewrite
