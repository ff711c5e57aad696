// Walks over expression graphs. Each visits a shared node once.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "ir/expr.h"
#include "support/function_ref.h"

namespace bromide::ir {

template <typename Value>
using ExprMap = std::unordered_map<Expr, Value, ExprHash>;
using ExprSet = std::unordered_set<Expr, ExprHash>;
using Bindings = std::map<std::string, Expr, std::less<>>;

/// Calls `visit` on every node, operands first. Undefined roots are skipped.
void for_each_node(std::span<const Expr> roots, FunctionRef<void(const Expr&)> visit);
void for_each_node(const Expr& root, FunctionRef<void(const Expr&)> visit);

bool any_node(const Expr& root, FunctionRef<bool(const Expr&)> matches);
bool uses_var(const Expr& root, std::string_view name);

/// Rebuilds bottom-up: `rule` sees each node with its operands already rewritten, and returns it or
/// its replacement. Passing one `memo` to several calls shares their work.
Expr rewrite(const Expr& root, FunctionRef<Expr(const Expr&)> rule, ExprMap<Expr>& memo);
Expr rewrite(const Expr& root, FunctionRef<Expr(const Expr&)> rule);

/// Replaces Vars, all at once.
class Substitution {
 public:
  explicit Substitution(Bindings bindings);
  Expr operator()(const Expr& e);

 private:
  Bindings bindings_;
  uint64_t filter_ = 0;
  ExprMap<Expr> memo_;
};

Expr substitute(const Expr& root, Bindings bindings);

}  // namespace bromide::ir
