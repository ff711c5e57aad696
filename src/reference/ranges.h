// Ranges that an expression's values cannot leave, given the actual arguments of a call.
#pragma once

#include <limits>
#include <map>

#include "ir/visit.h"
#include "reference/environment.h"

namespace bromide::reference {

/// Both ends are included. The default is empty.
struct Range {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();
  bool maybe_nan = false;

  bool empty() const { return low > high; }
  double size() const { return empty() ? 0 : high - low + 1; }
  Range hull(const Range& other) const;
  Range overlap(const Range& other) const;
};

using VarRanges = std::map<std::string, Range>;

/// The ranges of the values in buffers and Funcs, by name and tuple element.
using ValueRanges = std::map<std::pair<std::string, int64_t>, Range>;

class RangeFinder {
 public:
  /// A Var that `vars` lacks may have any value.
  RangeFinder(const Environment& env, ValueRanges& values, VarRanges vars, int depth = 0)
      : env_(env), values_(values), vars_(std::move(vars)), depth_(depth) {}

  Range operator()(const ir::Expr& e);

 private:
  Range of_node(const ir::Expr& e);
  Range of_call(const ir::Expr& e);
  Range of_callee(const ir::Expr& e);
  Range by_arithmetic(const ir::Expr& e);
  Range by_trying_all(const ir::Expr& e) const;

  const Environment& env_;
  ValueRanges& values_;
  VarRanges vars_;
  int depth_;  // of Funcs entered
  ir::ExprMap<Range> memo_;
};

}  // namespace bromide::reference
