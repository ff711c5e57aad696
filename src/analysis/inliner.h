// Replaces calls to pure Funcs by their values, sharing whatever becomes equal.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/simplify.h"
#include "ir/pipeline.h"

namespace bromide::analysis {

class Inliner {
 public:
  explicit Inliner(Simplifier& simplify) : simplify_(simplify) {}

  /// From now on, calls to `func` are expanded. Add producers before their consumers.
  void add(const ir::Func& func);

  /// Expanded and simplified. Throws CompileError if the result would be unreasonably large.
  ir::Expr operator()(const ir::Expr& e);

 private:
  ir::Expr expand(const ir::Expr& call);

  struct Body {
    std::vector<std::string> vars;
    std::vector<ir::Expr> values;
    int64_t nodes = 0;
  };
  Simplifier& simplify_;
  std::map<std::string, Body> bodies_;
  ir::ExprMap<ir::Expr> expanded_;
  ir::ExprMap<ir::Expr> calls_;
  int64_t work_ = 0;
};

}  // namespace bromide::analysis
