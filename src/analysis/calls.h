// Who reads whom.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "ir/pipeline.h"

namespace bromide::analysis {

/// The distinct Call nodes, operands first; all of them, or those to `callee`.
std::vector<ir::Expr> calls_in(std::span<const ir::Expr> roots);
std::vector<ir::Expr> calls_to(std::span<const ir::Expr> roots, const std::string& callee);
bool calls(const ir::Expr& root, const std::string& callee);

/// The Funcs, inputs and constants that `func` reads, apart from itself.
std::set<std::string> callees(const ir::Func& func);

/// Replaces each of a definition's args, values and predicate.
template <typename Replace>
void map_definition(ir::Definition& definition, Replace replace) {
  for (ir::Expr& arg : definition.args) arg = replace(arg);
  for (ir::Expr& value : definition.values) value = replace(value);
  if (definition.domain.predicate)
    definition.domain.predicate = replace(definition.domain.predicate);
}

}  // namespace bromide::analysis
