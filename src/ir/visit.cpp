#include "ir/visit.h"

namespace bromide::ir {
namespace {

// Visits operands first, without recursion. `enter` says whether a node still needs a visit.
template <typename Enter, typename Leave>
void walk(const Expr& root, Enter enter, Leave leave) {
  if (!root || !enter(root)) return;
  std::vector<std::pair<const Expr*, size_t>> stack{{&root, 0}};
  while (!stack.empty()) {
    const Expr& e = *stack.back().first;
    const size_t next = stack.back().second++;
    if (next == e->args.size()) {
      stack.pop_back();
      leave(e);
    } else if (enter(e[next])) {
      stack.emplace_back(&e[next], 0);
    }
  }
}

}  // namespace

void for_each_node(std::span<const Expr> roots, FunctionRef<void(const Expr&)> visit) {
  std::unordered_set<const Node*> seen;
  for (const Expr& root : roots) {
    walk(root, [&](const Expr& e) { return seen.insert(e.get()).second; }, visit);
  }
}

void for_each_node(const Expr& root, FunctionRef<void(const Expr&)> visit) {
  for_each_node(std::span(&root, 1), visit);
}

bool any_node(const Expr& root, FunctionRef<bool(const Expr&)> matches) {
  std::unordered_set<const Node*> seen;
  bool found = false;
  const auto enter = [&](const Expr& e) {
    if (found || !seen.insert(e.get()).second) return false;
    found = matches(e);
    return !found;
  };
  walk(root, enter, [](const Expr&) {});
  return found;
}

bool uses_var(const Expr& root, std::string_view name) {
  const uint64_t bit = name_bit(name);
  std::unordered_set<const Node*> seen;
  bool found = false;
  const auto enter = [&](const Expr& e) {
    if (found || (e->variables & bit) == 0) return false;
    found = e.op() == Op::Var && e->name == name;
    return seen.insert(e.get()).second;
  };
  walk(root, enter, [](const Expr&) {});
  return found;
}

Expr rewrite(const Expr& root, FunctionRef<Expr(const Expr&)> rule, ExprMap<Expr>& memo) {
  if (!root) return root;
  const auto leave = [&](const Expr& e) {
    std::vector<Expr> args;
    args.reserve(e->args.size());
    for (const Expr& arg : e->args) args.push_back(memo.at(arg));
    Expr result = rule(with_args(e, std::move(args)));
    memo.emplace(e, std::move(result));
  };
  walk(root, [&](const Expr& e) { return !memo.contains(e); }, leave);
  return memo.at(root);
}

Expr rewrite(const Expr& root, FunctionRef<Expr(const Expr&)> rule) {
  ExprMap<Expr> memo;
  return rewrite(root, rule, memo);
}

Substitution::Substitution(Bindings bindings) : bindings_(std::move(bindings)) {
  for (const auto& binding : bindings_) filter_ |= name_bit(binding.first);
}

Expr Substitution::operator()(const Expr& root) {
  const auto affected = [&](const Expr& e) { return (e->variables & filter_) != 0; };
  if (!root || !affected(root)) return root;
  const auto leave = [&](const Expr& e) {
    if (e.op() == Op::Var) {
      const auto found = bindings_.find(e->name);
      memo_.emplace(e, found == bindings_.end() ? e : found->second);
      return;
    }
    std::vector<Expr> args = e->args;
    for (Expr& arg : args) {
      if (affected(arg)) arg = memo_.at(arg);
    }
    memo_.emplace(e, with_args(e, std::move(args)));
  };
  walk(root, [&](const Expr& e) { return affected(e) && !memo_.contains(e); }, leave);
  return memo_.at(root);
}

Expr substitute(const Expr& root, Bindings bindings) {
  return Substitution(std::move(bindings))(root);
}

}  // namespace bromide::ir
