// Turns a scatter into a gather, by solving its coordinates for its loops.
//
//   for x: sum(x + 1) += v(x)          =>   sum(u) = v(u - 1)
//   for x, r: sum(2 * x + r) += v      =>   for j: sum(u) += v, at x = u / 2 - j, r = u % 2 + 2 * j
//   for x: sum(x / 8) += v(x)          =>   for j in [0, 8): sum(u) += v(8 * u + j)
//   for x: sum(i32(x * 0.4)) += v(x)   =>   likewise, over the few x that can give u
#pragma once

#include "gradients/workspace.h"

namespace bromide::gradients {

/// Puts `value` in the place of a loop's variable. The term becomes zero where that is out of
/// range, and its reads stay within what is readable.
void replace_loop(Workspace& work, Term& term, const Expr& var, const Expr& value);

/// Each coordinate of the target that can be solved becomes that dimension's Var from `own`.
Term gathered(Workspace& work, Term term, const Exprs& own);

/// The scale and the rest, if `e` is `scale * var + rest` and the rest does not use the variable.
std::optional<std::pair<int64_t, Expr>> as_linear(Workspace& work, const Expr& e, const Expr& var);

}  // namespace bromide::gradients
