// The walk from the results back to the inputs: the terms that await each Func, and how one
// definition passes its adjoints on.
#pragma once

#include <map>

#include "gradients/partials.h"
#include "gradients/propagate.h"

namespace bromide::gradients {

/// One definition of a Func, with loops for its variables.
struct Step {
  const ir::Func& func;
  int stage = 0;
  /// Of each element as this step leaves it; undefined for those that have none.
  Exprs adjoints;
  Box support;  // of all of them
  Loops pure, domain;
  Exprs conditions, target, values;

  Loops loops() const;
  Exprs expressions() const;
  /// The adjoint of an element at the target.
  Expr adjoint_here(size_t element) const { return ir::with_args(adjoints[element], target); }
};

class Tape {
 public:
  Tape(Workspace& workspace, std::set<std::string> varying)
      : work(workspace), varying_(std::move(varying)) {}

  /// Adds a term to the adjoint of a Call's or Param's element.
  void add(const Expr& leaf, Term term);
  /// Adds the terms by which `share` of `value`, over the loops, reaches what that reads,
  /// apart from the Func `done`.
  void spread(Loops loops, const Expr& value, const Share& share, const std::string& done = "");
  /// Passes an element's adjoint on to the step before, times what `factor` gives for a point.
  void carry(const Step& step, size_t element, FunctionRef<Share(const Exprs& point)> factor);

  /// Takes the terms that await a Func through all of its definitions.
  void go_through(const ir::Func& func);
  /// Likewise for one that stands in for an update.
  void go_through_helper(const ir::Func& func);
  /// The sums of the terms that await inputs and parameters, with those of the Funcs.
  Adjoints finish();

  /// A Func with the values that `func` has after that stage. Reads of the one before the step
  /// that is being taken count as reads of `func` itself.
  std::string version(const ir::Func& func, int stage);

  [[noreturn]] static void refuse(const Step& step, const std::string& reason);

  Workspace& work;

 private:
  Step step_of(const ir::Func& func, int stage, Exprs adjoints);
  Share kept(const Loops& loops, const Share& share);
  Expr looked_through(const Loops& loops, const Expr& leaf);
  const std::string& origin_of(const std::string& name) const;

  std::set<std::string> varying_;
  std::map<std::pair<std::string, int>, Terms> waiting_;
  std::map<std::pair<std::string, int>, std::string> versions_;
  std::map<std::string, std::string> origins_;  // of the versions
  Adjoints result_;
};

/// "d_blur" for "blur".
std::string adjoint_name(const std::string& name);

// Each of these passes a step's adjoints on, if the update is of its kind.

/// Sums, products, minima, maxima and the choice of a best tuple.
bool go_back_reduction(Tape& tape, const Step& step, bool only_sums);
/// It reads nothing of the Func, so only the last write of an element counts.
bool go_back_last_write(Tape& tape, const Step& step);
/// It writes each element once, from old values and from those of earlier steps.
bool go_back_scan(Tape& tape, const Step& step);
/// It is such a scan but for loops that repeat it on the same elements.
bool go_back_iteration(Tape& tape, const Step& step);

}  // namespace bromide::gradients
