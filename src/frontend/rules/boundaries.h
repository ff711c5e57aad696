// Boundary conditions, as the values of an ordinary Func that reads its source only within bounds.
#pragma once

#include <vector>

#include "ir/expr.h"
#include "support/function_ref.h"

namespace bromide::rules {

enum class Boundary : uint8_t {
  RepeatEdge,
  RepeatImage,
  MirrorImage,
  MirrorInterior,
  ConstantExterior
};

std::string_view name_of(Boundary kind);

/// Both undefined: the dimension has no bounds.
struct Span {
  ir::Expr min, extent;
};

/// Gives the source's values at a point.
using ReadSource = FunctionRef<std::vector<ir::Expr>(const std::vector<ir::Expr>&)>;

/// The values at `vars`. `bounds` covers the leading dimensions; `exterior` is for
/// ConstantExterior.
std::vector<ir::Expr> bounded_values(Boundary kind, const std::vector<ir::Expr>& vars,
                                     const std::vector<Span>& bounds, ReadSource read,
                                     const std::vector<ir::Expr>& exterior);

}  // namespace bromide::rules
