// Builds a Func that sums terms, each of which a loop nest scatters over its elements.
#pragma once

#include "analysis/interval.h"
#include "frontend/dsl/state.h"

namespace bromide::dsl {

/// for each of `vars`, first fastest, where `predicate` holds: sum(target) += value
struct Scatter {
  std::vector<ir::DomainVar> vars;
  ir::Expr predicate;  // may be undefined
  std::vector<ir::Expr> target;
  ir::Expr value;
};

Scatter substituted(Scatter term, const ir::Bindings& bindings);

/// Adds the update `func(target) = value`. All of the scatter's variables become one domain.
void add_update(const Func& func, const Scatter& update);

/// A variable that a coordinate determines is solved for, which makes a gather of the scatter.
///   for x: sum(x + 1) += v(x)    =>    sum(u) = v(u - 1), where u - 1 is within x's range
Func sum_of(const std::string& name, Type type, const std::vector<Var>& args,
            std::vector<Scatter> terms, analysis::Simplifier& simplify);

}  // namespace bromide::dsl
