// Brings index arithmetic into the normal form of linear.h, and answers questions about it.
// Float arithmetic is only folded, never reordered.
#pragma once

#include <optional>

#include "analysis/linear.h"
#include "ir/visit.h"

namespace bromide::analysis {

/// Remembers every answer, so the facts about a symbol must be given before its first use and must
/// hold wherever it occurs.
class Simplifier {
 public:
  void assume(const ir::Expr& symbol, Range range, Congruence congruence = {});

  ir::Expr operator()(const ir::Expr& e);

  bool proves(const ir::Expr& condition);
  /// A constant that the integer `e` never exceeds, if a modest one is known.
  std::optional<int64_t> upper_limit(const ir::Expr& e);

  // These take simplified integer expressions.
  const Linear& linear(const ir::Expr& e);
  Range range(const ir::Expr& e);
  Range range(const Linear& sum);
  Congruence congruence(const ir::Expr& e);
  Range difference(const ir::Expr& a, const ir::Expr& b);

 private:
  // simplify.cpp: each takes a node whose operands are simplified.
  ir::Expr step(const ir::Expr& node);
  ir::Expr sum(const ir::Expr& e);
  ir::Expr access(const ir::Expr& e);
  ir::Expr product(const ir::Expr& e);
  ir::Expr quotient_or_remainder(const ir::Expr& e);
  ir::Expr extreme(const ir::Expr& e);
  ir::Expr comparison(const ir::Expr& e);
  ir::Expr logic(const ir::Expr& e);
  ir::Expr conversion(const ir::Expr& e);
  ir::Expr bitwise(const ir::Expr& e);
  Linear divide(const Linear& numerator, int64_t divisor, Type type);
  Linear remainder(const Linear& numerator, int64_t divisor, Type type);
  struct Digits {
    int64_t base = 1;
    Linear high, low;  // the sum is high * base + low, with 0 <= low < base
  };
  std::optional<Digits> split_digits(const Linear& sum, int64_t divisor);

  // range.cpp
  Range node_range(const ir::Expr& e);
  Range termwise_range(const Linear& sum);
  int64_t highest(const Linear& sum, int& budget);
  int64_t highest_by_cases(const Linear& sum, size_t term, int& budget);

  ir::ExprMap<ir::Expr> simplified_;
  ir::ExprMap<Linear> linears_;
  ir::ExprMap<Range> ranges_;
  ir::ExprMap<Congruence> congruences_;
};

/// `e` where all of `conditions` are known to hold; `p == 3` also replaces `p`. Not simplified.
ir::Expr assuming(const std::vector<ir::Expr>& conditions, const ir::Expr& e);

}  // namespace bromide::analysis
