#pragma once

#include "ir/expr.h"

namespace bromide::autoschedule {

/// What a node costs, apart from its operands, in float multiply-adds.
double operation_cost(const ir::Expr& e, bool on_gpu);

}  // namespace bromide::autoschedule
