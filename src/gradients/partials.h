// The chain rule within one expression. Coordinates, conditions and integers count as fixed.
#pragma once

#include "gradients/workspace.h"

namespace bromide::gradients {

/// A part of an adjoint. Where a condition fails it is zero, even if `value` is not finite there.
struct Share {
  Expr value;
  Exprs conditions;
};

struct Partial {
  Expr of;
  Share share;
};

/// From the shares of some values to those of the wanted Calls and Params that they depend on
/// smoothly. A share that several taps of a stencil take passes through `keep`.
std::vector<Partial> partials(const std::vector<Partial>& roots,
                              FunctionRef<bool(const Expr& leaf)> is_wanted,
                              FunctionRef<Share(const Share&)> keep);

}  // namespace bromide::gradients
