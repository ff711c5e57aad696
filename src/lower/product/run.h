// Neighbouring points along one loop, which one thread reads or writes together.
#pragma once

#include "lower/product/frame.h"

namespace bromide::lower::product {

/// Whether, along `var`, the points at which all the conditions hold come first.
bool hold_first(analysis::Simplifier& simplify, const std::vector<ir::Expr>& conditions,
                const ir::Expr& var);

class Run {
 public:
  /// `first` lies at a multiple of `width` along `var`, and its conditions must `hold_first`.
  Run(Frame& frame, Point first, ir::Expr var, int width, bool hoists);

  /// `e`, which is in terms of the loops' variables, at one of the points.
  ir::Expr at(const ir::Expr& e, int lane);
  ir::Expr exists(int lane);
  /// Whether the points exist all or none.
  bool is_whole();
  /// How many of them exist, times `scale`.
  ir::Expr count(int scale);

  /// `e` at each point, in terms of variables that `loads` fills. It means nothing at a point that
  /// does not exist.
  std::vector<ir::Expr> values(const ir::Expr& e);
  ir::Stmt loads();
  /// Takes over what another run of the same points along `var` has loaded.
  void reuse(const Run& other) { held_ = other.held_; }

 private:
  ir::Expr unhoisted(const ir::Expr& e, int lane);
  bool cuts(const ir::Expr& condition);
  ir::Expr all_at(int lane, bool with_cutting);
  std::vector<ir::Expr> held(const ir::Expr& access);

  Frame& frame_;
  Point first_;
  ir::Expr var_;
  int width_;
  bool hoists_;
  ir::ExprMap<std::vector<ir::Expr>> held_;
  std::vector<std::pair<ir::Expr, std::vector<ir::Stmt>>> loads_;  // by condition
};

}  // namespace bromide::lower::product
