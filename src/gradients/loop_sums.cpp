#include "gradients/loop_sums.h"

#include <algorithm>

#include "analysis/calls.h"

namespace bromide::gradients {
namespace {

constexpr double kFewestStepsInPhases = 32;

// Behind a stride, the weights depend on a Var's remainder and the adjoint on its quotient. As two
// dimensions those make a matrix product. Returns the remainder, or nothing.
Expr split_into_phases(Expr& value, const Expr& var, const Expr& phase) {
  Expr remainder;
  for (const Expr& call : analysis::calls_in({&value, 1})) {
    ir::for_each_node(call->args, [&](const Expr& e) {
      if (e.op() != Op::Mod || ir::as_int(e[1]).value_or(0) < 2) return;
      if (e[0] == var || (e[0].op() == Op::Add && e[0][0] == var && ir::as_int(e[0][1])))
        remainder = e;
    });
  }
  if (!remainder) return {};
  const auto replaced = [&](const Expr& quotient) {
    ir::ExprMap<Expr> known{{remainder, phase}, {remainder[0] / remainder[1], quotient}};
    return ir::rewrite(value, [](const Expr& e) { return e; }, known);
  };
  if (ir::uses_var(replaced(phase), var->name)) return {};
  value = replaced(var);
  return remainder;
}

}  // namespace

Expr summed_over(Workspace& work, const std::string& name, const Exprs& vars, const Loops& loops,
                 Expr value) {
  if (loops.empty()) return value;
  Exprs own = vars;
  std::erase_if(own, [&](const Expr& var) { return !ir::uses_var(value, var->name); });
  // After the first come those that run along the memory of an operand.
  const Exprs calls = analysis::calls_in({&value, 1});
  std::stable_partition(own.begin() + (own.empty() ? 0 : 1), own.end(), [&](const Expr& var) {
    return std::ranges::any_of(calls, [&](const Expr& call) {
      return !call->args.empty() && ir::uses_var(call[0], var->name);
    });
  });
  Exprs point = own;
  for (size_t d = 0, rank = own.size(); d < rank && own.size() < ir::kMaxRank; ++d) {
    const Expr phase = ir::make_var(own[d]->name + "_phase");
    if (work.typical_volume(loops) < kFewestStepsInPhases || std::ranges::count(vars, phase) > 0)
      continue;
    const Expr remainder = split_into_phases(value, own[d], phase);
    if (!remainder) continue;
    point[d] = remainder[0] / remainder[1];
    point.push_back(remainder);
    own.push_back(phase);
  }
  ir::Func func = work.define(name, own, {zero_of(value.type())});
  work.update(func, loops, own, {ir::make_call(value.type(), func.name, own) + value});
  return ir::with_args(work.add(std::move(func)), point);
}

Expr masked_product(const Workspace& work, const Exprs& conditions, const Expr& value) {
  const bool is_weighted =
      value.op() == Op::Mul && value[0].op() == Op::Call && work.supports.contains(value[0]->name);
  const auto is_foreign = [&](const Expr& e) {
    return e.op() == Op::Call || (e.op() == Op::Var && !ir::uses_var(value[1], e->name));
  };
  if (!is_weighted || ir::any_node(ir::all_of(conditions), is_foreign))
    return masked(conditions, value);
  return value[0] * masked(conditions, value[1]);
}

}  // namespace bromide::gradients
