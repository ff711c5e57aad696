// The calls that are spelled like directives but state facts about a pipeline.
#pragma once

#include "ir/directive.h"
#include "ir/pipeline.h"

namespace bromide::rules {

/// Records `bound`, `bound_extent`, `set_estimate`, `estimate` or `set_estimates` in the Func's
/// dimensions. False for any other directive.
bool apply_fact(ir::Func& func, const ir::Directive& directive);

ir::Requirement requirement(const ir::Expr& condition, std::vector<ir::Expr> items);

}  // namespace bromide::rules
