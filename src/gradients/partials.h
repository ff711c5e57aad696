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
  Expr leaf;  // a Call or a Param
  Share share;
};

/// For each wanted leaf that `value` depends on smoothly: `adjoint` times the derivative with
/// respect to it. A share that several taps of a stencil take passes through `keep`.
std::vector<Partial> partials(const Expr& value, const Share& adjoint,
                              FunctionRef<bool(const Expr& leaf)> is_wanted,
                              FunctionRef<Share(const Share&)> keep);

}  // namespace bromide::gradients
