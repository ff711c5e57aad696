#include "frontend/dsl/domains.h"

namespace bromide::dsl {

ir::Expr Domains::detach(const ir::Expr& e) {
  std::vector<std::shared_ptr<DomainState>> found;
  const auto rule = [&](const ir::Expr& node) {
    if (auto domain = owner_of<DomainState>(node, Entity::Kind::Domain)) {
      found.push_back(std::move(domain));
    } else if (node->owner.get() != static_cast<const Entity*>(defined_)) {
      return node;
    }
    return with_owner(node, nullptr);
  };
  ir::Expr result = ir::rewrite(e, rule, memo_);
  for (const auto& domain : found) add(domain);
  return result;
}

std::vector<ir::Expr> Domains::detach(const std::vector<Expr>& exprs) {
  std::vector<ir::Expr> nodes;
  for (const Expr& e : exprs) nodes.push_back(detach(unwrap(e)));
  return nodes;
}

const ir::Domain* Domains::add(const std::shared_ptr<DomainState>& state) {
  const auto [position, is_new] = entries_.try_emplace(state->id, Entry{state, state->domain});
  Entry& entry = position->second;
  if (is_new) {
    for (const ir::DomainVar& var : entry.detached.vars) by_var_[var.name] = &entry;
    entry.detached.predicate = detach(entry.detached.predicate);
  }
  return &entry.detached;
}

const ir::Domain* Domains::operator()(const ir::Expr& var) const {
  const auto found = by_var_.find(var->name);
  return found == by_var_.end() ? nullptr : &found->second->detached;
}

ir::Expr Domains::attach(const ir::Expr& var) const {
  const auto found = by_var_.find(var->name);
  return found == by_var_.end() ? var : with_owner(var, found->second->state);
}

void Domains::mark_used() const {
  const ir::Definition& stage = defined_->func.stages.back();
  if (!stage.domain.vars.empty()) by_var_.at(stage.domain.vars[0].name)->state->used = true;
  ir::for_each_node(ir::expressions_of(stage), [](const ir::Expr& node) {
    const FuncPtr called = owner_of<FuncState>(node, Entity::Kind::Func);
    if (called && !called->used) called->used = true;
  });
  note_change();
}

}  // namespace bromide::dsl
