// Reverse-mode differentiation: adds to a pipeline the Funcs that compute its gradients.
#pragma once

#include <tuple>

#include "gradients/workspace.h"

namespace bromide::gradients {

/// The result is the sum over `region` of `func(x) * adjoint(x)`, both being Calls to one element.
struct Seed {
  Expr func, adjoint;
  Box region;
};

struct Adjoints {
  /// By the name of a Func, an input or a parameter, the definition and the element. Those that
  /// the result does not depend on are missing.
  std::map<std::tuple<std::string, int, int>, Expr> of;
  /// Funcs that are read too far and wide to store an adjoint for, so theirs is incomplete.
  std::set<std::string> bypassed;
};

/// Follows only what depends on the `varying` inputs, parameters and Funcs. Throws CompileError
/// for a definition among those that cannot be differentiated.
Adjoints propagate(Workspace& work, const std::vector<Seed>& seeds, std::set<std::string> varying);

/// Vars for the dimensions of a buffer.
Exprs buffer_vars(size_t rank);

}  // namespace bromide::gradients
