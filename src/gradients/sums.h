// Builds the Funcs that add up terms, as gathers wherever that is possible.
#pragma once

#include "gradients/workspace.h"

namespace bromide::gradients {

/// The adjoint over `vars` that is the sum of the terms, of which there is at least one.
Expr sum_of(Workspace& work, const std::string& name, const Exprs& vars, const Terms& terms);

}  // namespace bromide::gradients
