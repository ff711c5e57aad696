#pragma once

#include "ir/visit.h"

namespace bromide::autoschedule {

/// What a node costs, apart from its operands, in float multiply-adds.
double operation_cost(const ir::Expr& e, bool on_gpu);

/// Whether this is a coordinate's remainder by 2.
bool is_parity(const ir::Expr& e);

/// For each node, the share of points that still compute it once their parity is a constant.
ir::ExprMap<double> shares_at_known_parity(const std::vector<ir::Expr>& roots);

}  // namespace bromide::autoschedule
