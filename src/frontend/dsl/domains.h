// Takes the reduction domains out of the expressions of one definition.
#pragma once

#include <map>

#include "frontend/dsl/state.h"
#include "ir/visit.h"

namespace bromide::dsl {

class Domains {
 public:
  /// `defined` is the Func that is being defined.
  explicit Domains(const FuncState& defined) : defined_(&defined) {}

  /// `e` without owners on RVars and on calls to that Func, which would be cycles once stored.
  ir::Expr detach(const ir::Expr& e);
  std::vector<ir::Expr> detach(const std::vector<Expr>& exprs);
  const ir::Domain* add(const std::shared_ptr<DomainState>& state);

  /// For `rules::DomainOf`.
  const ir::Domain* operator()(const ir::Expr& var) const;
  /// A detached Var with its owner back.
  ir::Expr attach(const ir::Expr& var) const;
  /// Forbids more updates of what the newest stage of the Func calls, and more conditions on its
  /// domain.
  void mark_used() const;

 private:
  struct Entry {
    std::shared_ptr<DomainState> state;
    ir::Domain detached;
  };

  const FuncState* defined_;
  std::map<uint64_t, Entry> entries_;
  std::map<std::string, const Entry*> by_var_;
  ir::ExprMap<ir::Expr> memo_;
};

}  // namespace bromide::dsl
