// The pipeline that gradients are added to, and the sums of terms that they are made of.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/value_bounds.h"
#include "ir/build.h"

namespace bromide::gradients {

using analysis::Box;
using analysis::Interval;
using ir::Expr;
using ir::Op;
using Exprs = std::vector<Expr>;

struct Loop {
  Expr var;
  Interval range;
  /// Holds `range`. The term's reads are valid all over it, so it is what a variable is clamped to.
  Interval readable;
  /// Whether the term is zero anyway, and its reads valid, for values outside the range.
  bool is_loose = false;

  Expr extent() const { return range.hi - range.lo + 1; }
};
using Loops = std::vector<Loop>;

/// for all `loops`, where all `conditions` hold: sum(target) += value
struct Term {
  Loops loops;  // those along memory first
  Exprs conditions;
  Exprs target;
  Expr value;

  Exprs expressions() const;
  void map(FunctionRef<Expr(const Expr&)> change);
  bool operator==(const Term& other) const;
};
using Terms = std::vector<Term>;

/// An adjoint can be read anywhere, and is zero outside a box, its support. That lets a gather
/// read one without bounds of its own. It is passed around as a Call at its own Vars.
class Workspace {
 public:
  explicit Workspace(ir::Pipeline& extended);

  /// `wanted`, with a number added if that is taken.
  std::string claim_name(const std::string& wanted);
  Loop new_loop(const Interval& range);
  /// A loop from 0. The simplifier learns its range.
  Loop new_counter(const Expr& extent);
  Loops new_loops(const Box& box);

  /// A Func that has only its pure definition so far. It is not in the pipeline until `add`.
  ir::Func define(const std::string& wanted_name, const Exprs& vars, Exprs values);
  /// Appends func(args) = values, with `loops` as the domain.
  void update(ir::Func& func, const Loops& loops, Exprs args, Exprs values);
  /// Gives a Call to the first element.
  Expr add(ir::Func func);

  /// The values that `exprs` take while the loops run over their readable ranges.
  Box reach(const Loops& loops, const Exprs& exprs);
  /// Simplified, without the comparisons, minima and maxima that the loops' ranges decide.
  Expr settle(const Loops& loops, const Expr& e);
  /// A guess at a length, which only ever chooses between forms that are both right.
  double typical_length(const Interval& range);
  double typical_volume(const Loops& loops);

  ir::Pipeline& pipeline;
  analysis::Simplifier simplify;
  analysis::ValueBounds values;
  std::map<std::string, Box> supports;

 private:
  Expr typical_value(const Expr& symbol) const;

  std::set<std::string> names_;
  ir::ExprMap<Expr> typical_;
  int variables_ = 0;
};

inline bool uses(const Expr& e, const Loop& loop) { return ir::uses_var(e, loop.var->name); }
Loops loops_in(const Exprs& exprs, const Loops& loops);
Exprs vars_of(const Loops& loops);
Expr zero_of(Type type);
/// Adjoints of 16-bit floats are f32, since their sums would lose too much.
Type adjoint_type(Type type);
/// `value` where the conditions hold, and else zero.
Expr masked(const Exprs& conditions, const Expr& value);

}  // namespace bromide::gradients
