#include "frontend/dsl/adjoint_sums.h"

#include <algorithm>

#include "ir/build.h"

namespace bromide::dsl {
namespace {

// Makes `own` the coordinate in one dimension, if that is `scale * var + rest`.
bool gather(Scatter& term, size_t dimension, const ir::Expr& own, analysis::Simplifier& simplify) {
  if (term.target[dimension]->reads_memory) return false;
  const analysis::Linear form = simplify.linear(simplify(term.target[dimension]));
  // The later variables are the consumer's pure Vars, which usually have the longest ranges.
  for (auto var = term.vars.rbegin(); var != term.vars.rend(); ++var) {
    const ir::Expr symbol = ir::make_var(var->name);
    const int64_t scale = form.scale_of(symbol);
    const ir::Expr rest = form.plus(analysis::Linear::of_atom(symbol), -scale).to_expr();
    if (scale == 0 || ir::uses_var(rest, var->name)) continue;
    const ir::Expr offset = scale > 0 ? own - rest : rest - own;
    const ir::Expr solved = simplify(offset / std::abs(scale));
    const ir::Expr last = var->min + var->extent - 1;
    const ir::Expr exists = simplify(ir::all_of({ir::eq(offset % std::abs(scale), ir::make_i32(0)),
                                                 ir::le(var->min, solved), ir::le(solved, last)}));
    const ir::Bindings solution{{var->name, simplify(ir::clamp(solved, var->min, last))}};
    term.vars.erase(std::next(var).base());
    term = substituted(term, solution);
    term.value = ir::select(exists, term.value, ir::make_float(term.value.type(), 0));
    term.target[dimension] = own;
    return true;
  }
  return false;
}

}  // namespace

Scatter substituted(Scatter term, const ir::Bindings& bindings) {
  ir::Substitution replace(bindings);
  for (ir::Expr& position : term.target) position = replace(position);
  if (term.predicate) term.predicate = replace(term.predicate);
  term.value = replace(term.value);
  return term;
}

void add_update(const Func& func, const Scatter& update) {
  Scatter bound = update;
  if (!update.vars.empty()) {
    Region region;
    for (const ir::DomainVar& var : update.vars)
      region.emplace_back(wrap(var.min), wrap(var.extent));
    RDom domain(region);
    ir::Bindings points;
    for (const ir::DomainVar& var : update.vars)
      points.emplace(var.name, unwrap(domain[static_cast<int>(points.size())]));
    bound = substituted(bound, points);
    if (bound.predicate) domain.where(wrap(bound.predicate));
    // An update finds its domain among its variables, and must loop even if it uses none.
    const ir::Expr first = unwrap(domain[0]);
    const auto uses = [&](const ir::Expr& e) { return ir::uses_var(e, first->name); };
    if (!uses(bound.value) && std::ranges::none_of(bound.target, uses))
      bound.value = ir::select(ir::eq(first, first), bound.value, bound.value);
  }
  func(wrap(bound.target)) = wrap(bound.value);
}

Func sum_of(const std::string& name, Type type, const std::vector<Var>& args,
            std::vector<Scatter> terms, analysis::Simplifier& simplify) {
  const ir::Expr zero = ir::make_float(type, 0);
  const std::vector<ir::Expr> point = unwrap(std::vector<Expr>(args.begin(), args.end()));
  ir::Expr gathered;
  std::vector<Scatter> updates;
  for (Scatter& term : terms) {
    if (term.predicate) term.value = ir::select(term.predicate, term.value, zero);
    term.predicate = {};
    bool is_pure = true;
    for (size_t d = 0; d < point.size(); ++d)
      is_pure = gather(term, d, point[d], simplify) && is_pure;
    if (is_pure && term.vars.empty()) {
      gathered = gathered ? gathered + term.value : term.value;
    } else {
      updates.push_back(std::move(term));
    }
  }
  Func sum(name);
  sum(args) = wrap(gathered ? gathered : zero);
  for (Scatter& update : updates) {
    update.value = call(Access::func(sum), update.target)[0] + update.value;
    add_update(sum, update);
  }
  return sum;
}

}  // namespace bromide::dsl
