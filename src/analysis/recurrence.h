// Updates in which each element follows from those just before it, in a way that lets separate
// stretches of the line be summarised and then joined.
#pragma once

#include <optional>

#include "analysis/simplify.h"
#include "ir/pipeline.h"

namespace bromide::analysis {

inline constexpr int kHighestRecurrenceOrder = 4;

struct Recurrence {
  int dimension = 0;
  int direction = 1;  // in which the line is walked
  /// The Calls one step back, two steps back and so on. The value need not use them all.
  std::vector<ir::Expr> earlier;
  /// The part of the value that is proportional to `earlier`. It is undefined if the value is
  /// instead `op` of one step back and other terms.
  ir::Expr homogeneous;
  ir::Op op = ir::Op::Add;
  ir::Expr identity;

  bool rounds() const { return identity.type().is_float() && op == ir::Op::Add; }
};

/// For name(at) = value. It knows linear recurrences, whose coefficients may vary, and running
/// minima, maxima and bitwise operations.
std::optional<Recurrence> match_recurrence(const std::string& name, const std::vector<ir::Expr>& at,
                                           const ir::Expr& value, Simplifier& simplify);

struct Scan : Recurrence {
  std::string var;  // of the domain; any others are independent
};

std::optional<Scan> as_scan(const ir::Func& func, int stage);

}  // namespace bromide::analysis
