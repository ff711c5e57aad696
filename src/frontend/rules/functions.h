// The typing rules of the language's functions. Those that are no Op of their own expand into Ops.
#pragma once

#include <vector>

#include "frontend/rules/operators.h"

namespace bromide::rules {

/// Any Op of one operand from Popcount onwards: Abs, Floor, Exp, IsNan, Likely and so on.
ir::Expr function(ir::Op op, const ir::Expr& a);
/// Absd, Pow, FastPow or Atan2.
ir::Expr function(ir::Op op, const Operand& a, const Operand& b);

ir::Expr select(const ir::Expr& condition, const ir::Expr& if_true, const ir::Expr& if_false);
ir::Expr mux(const ir::Expr& index, const std::vector<ir::Expr>& values);
ir::Expr clamp(const ir::Expr& a, const ir::Expr& low, const ir::Expr& high);
ir::Expr promise_clamped(const ir::Expr& a, const ir::Expr& low, const ir::Expr& high);
ir::Expr lerp(const ir::Expr& from, const ir::Expr& to, const ir::Expr& weight);
ir::Expr is_finite(const ir::Expr& a);
ir::Expr fract(const ir::Expr& a);
ir::Expr hypot(const ir::Expr& a, const ir::Expr& b);
ir::Expr undef(Type type);

ir::Expr text(std::string content);
/// The first item, printing all of them when `condition` holds.
ir::Expr print_when(const ir::Expr& condition, const std::vector<ir::Expr>& items);

/// A u32, an i32, or an f32 in [0, 1). `seed` may be undefined. The definition that
/// uses the value adds its variables, through `bind_random`.
ir::Expr random(Type type, const ir::Expr& seed, int64_t call_site);
/// A Random node that still lacks its definition's variables.
bool is_unbound_random(const ir::Expr& e);
ir::Expr bind_random(const ir::Expr& node, const std::vector<ir::Expr>& variables);

}  // namespace bromide::rules
