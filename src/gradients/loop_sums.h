// Gives the loops that remain in a gather the form that the autoscheduler's families know best.
#pragma once

#include "gradients/workspace.h"

namespace bromide::gradients {

/// The sum of `value` over the loops, as a Func of its own with only the dimensions that it needs.
Expr summed_over(Workspace& work, const std::string& name, const Exprs& vars, const Loops& loops,
                 Expr value);

/// As `masked`, but an adjoint times a weight stays a product if the mask is the weight's.
Expr masked_product(const Workspace& work, const Exprs& conditions, const Expr& value);

}  // namespace bromide::gradients
