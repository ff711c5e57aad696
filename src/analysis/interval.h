// Symbolic interval analysis: the values that an expression takes while some variables vary.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "analysis/simplify.h"

namespace bromide::analysis {

/// Inclusive; an undefined end is unbounded. The ends of an integer are i32 if that holds its type
/// and i64 otherwise, so they never wrap.
struct Interval {
  ir::Expr lo, hi;

  bool bounded() const { return lo && hi; }
  bool is_point() const { return lo && lo == hi; }
};

/// An interval for each dimension.
using Box = std::vector<Interval>;

Interval hull(const Interval& a, const Interval& b, Simplifier& simplify);
/// Grows `box` to hold `added`. An empty vector of another rank stands for no box yet.
void include(Box& box, const Box& added, Simplifier& simplify);

/// Marks `value` as covering exactly [lo, hi] when `outermost_loop` and the loops inside it vary.
/// It hides the overshoot of a guarded split from the analysis.
ir::Expr make_span(const ir::Expr& value, const Interval& covered,
                   const std::string& outermost_loop);

/// Whether the plan's instructions can compute this operation.
bool host_can_compute(ir::Op op);

class IntervalAnalysis {
 public:
  /// Gives what is known of a Call's value beyond its type.
  using ValueBounds = std::function<Interval(const ir::Expr& call)>;

  explicit IntervalAnalysis(Simplifier& simplify, ValueBounds values = nullptr)
      : simplify_(simplify), values_(std::move(values)) {}

  /// Lets a variable vary, before any expression that uses it is asked about. Others stay fixed.
  void vary(const std::string& var, Interval interval);
  /// Treats a Call at fixed coordinates as a fixed value. The ends then read memory.
  void keep_calls() { keeps_calls_ = true; }

  Interval of(const ir::Expr& e);
  Box of(const std::vector<ir::Expr>& coordinates);

 private:
  bool is_fixed(const ir::Expr& e);
  Interval of_node(const ir::Expr& e);
  Interval of_sum(const ir::Expr& e);
  Interval of_product(const Interval& a, const Interval& b);
  Interval of_quotient(const ir::Expr& e);
  Interval of_remainder(const ir::Expr& e);
  Interval of_cast(const ir::Expr& e);
  Interval of_magnitude(const Interval& a);
  Interval of_bits(const ir::Expr& e);
  Interval of_monotonic(const ir::Expr& e);
  Interval of_promise(const ir::Expr& e);
  Interval of_select(const ir::Expr& e);
  void narrow(Interval& interval, const ir::Expr& value, const ir::Expr& condition, bool holds,
              int depth);
  double greatest(const Interval& a);
  int sign_of(const ir::Expr& end);

  Simplifier& simplify_;
  ValueBounds values_;
  bool keeps_calls_ = false;
  std::map<std::string, Interval, std::less<>> varying_;
  ir::ExprMap<Interval> intervals_;
  ir::ExprMap<bool> fixed_;
};

}  // namespace bromide::analysis
