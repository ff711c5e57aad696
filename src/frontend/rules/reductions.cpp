#include "frontend/rules/reductions.h"

#include <algorithm>

#include "frontend/rules/functions.h"
#include "frontend/rules/messages.h"
#include "ir/visit.h"

namespace bromide::rules {

using ir::Expr;
using ir::Op;

namespace {

const ir::Domain& only_domain(Reduction kind, const Expr& operand, DomainOf domain_of) {
  const ir::Domain* found = nullptr;
  ir::for_each_node(operand, [&](const Expr& e) {
    const ir::Domain* domain = e.op() == Op::Var ? domain_of(e) : nullptr;
    if (domain == nullptr || domain == found) return;
    if (found != nullptr) {
      fail("the operand of ", name_of(kind), " uses the domains ", quote(found->name), " and ",
           quote(domain->name), ". Name the one to reduce over, as in ", name_of(kind), "(",
           untagged(found->name), ", ...).");
    }
    found = domain;
  });
  if (found == nullptr) fail("the operand of ", name_of(kind), " uses no reduction domain.");
  return *found;
}

// A Var that indexes the first dimension of something comes first, and so on, so that the new
// Func's innermost dimension is likely the one that is dense in memory.
std::vector<Expr> free_vars(const std::vector<Expr>& roots, const ir::Domain& domain,
                            DomainOf domain_of) {
  std::vector<std::vector<Expr>> by_position(ir::kMaxRank);
  ir::for_each_node(roots, [&](const Expr& e) {
    if (e.op() != Op::Call) return;
    for (size_t i = 0; i < e->args.size(); ++i) by_position[i].push_back(e[i]);
  });
  std::vector<Expr> ordered;
  for (const auto& args : by_position) ordered.insert(ordered.end(), args.begin(), args.end());
  ordered.insert(ordered.end(), roots.begin(), roots.end());
  std::vector<Expr> vars;
  ir::for_each_node(ordered, [&](const Expr& e) {
    if (e.op() == Op::Var && domain_of(e) != &domain) vars.push_back(e);
  });
  if (vars.size() > ir::kMaxRank) {
    fail("an inline reduction has ", vars.size(), " free variables; the limit is ", ir::kMaxRank,
         ".");
  }
  return vars;
}

Expr start_of(Reduction kind, Type type) {
  switch (kind) {
    case Reduction::Sum: return ir::make_int(type, 0);
    case Reduction::Product: return ir::make_int(type, 1);
    case Reduction::Minimum:
    case Reduction::ArgMin: return highest_of(type);
    default: return lowest_of(type);
  }
}

bool finds_position(Reduction kind) {
  return kind == Reduction::ArgMin || kind == Reduction::ArgMax;
}

std::vector<Expr> step_of(Reduction kind, const ir::Func& func, const ir::Domain& domain,
                          const Expr& operand) {
  const auto current = [&](int element) {
    return ir::make_call(func.type(element), func.name, func.stages[0].args, element);
  };
  const int last = func.tuple_size() - 1;
  if (!finds_position(kind)) {
    constexpr Op kOps[] = {Op::Add, Op::Mul, Op::Min, Op::Max};
    return {binary(kOps[static_cast<int>(kind)], current(last), operand)};
  }
  const Expr better = kind == Reduction::ArgMin ? binary(Op::Lt, operand, current(last))
                                                : binary(Op::Lt, current(last), operand);
  std::vector<Expr> values;
  for (int i = 0; i < last; ++i) {
    values.push_back(select(better, ir::make_var(domain.vars[i].name), current(i)));
  }
  values.push_back(select(better, operand, current(last)));
  return values;
}

}  // namespace

std::string_view name_of(Reduction kind) {
  constexpr std::string_view kNames[] = {"sum",     "product", "minimum",
                                         "maximum", "argmin",  "argmax"};
  return kNames[static_cast<int>(kind)];
}

InlineReduction inline_reduction(Reduction kind, const std::string& name, const Expr& operand,
                                 DomainOf domain_of, const ir::Domain* over) {
  check_operand(operand);
  const ir::Domain& outer = over != nullptr ? *over : only_domain(kind, operand, domain_of);
  InlineReduction result{.args = free_vars({operand, outer.predicate}, outer, domain_of)};

  // Another domain's variable becomes a pure Var of the new Func.
  std::vector<Expr> vars = result.args;
  ir::Bindings replaced;
  for (Expr& var : vars) {
    if (domain_of(var) == nullptr) continue;
    std::string fresh = concat("r", replaced.size());
    while (std::ranges::any_of(vars, [&](const Expr& e) { return e->name == fresh; })) fresh += '_';
    var = replaced[var->name] = ir::make_var(fresh);
  }
  ir::Substitution substitute(std::move(replaced));
  ir::Domain domain = outer;
  domain.predicate = substitute(outer.predicate);
  const auto own_domain = [&](const Expr& e) -> const ir::Domain* {
    const auto is_var = [&](const ir::DomainVar& var) { return var.name == e->name; };
    return std::ranges::any_of(domain.vars, is_var) ? &domain : nullptr;
  };

  std::vector<Expr> starts(finds_position(kind) ? domain.vars.size() : 0, ir::make_i32(0));
  starts.push_back(start_of(kind, operand.type()));
  result.func = define(name, vars, std::move(starts), own_domain);
  update(result.func, vars, step_of(kind, result.func, domain, substitute(operand)), own_domain,
         &domain);
  return result;
}

}  // namespace bromide::rules
