#include "autoschedule/operation_cost.h"

#include <algorithm>
#include <bit>

namespace bromide::autoschedule {
namespace {

using ir::Op;

double division_cost(const ir::Expr& e, bool on_gpu) {
  if (e.type().is_float()) return e.op() == Op::Mod ? 12 : e[1].op() == Op::Const ? 1 : 6;
  const auto divisor = ir::as_int(e[1]);
  if (!divisor) return on_gpu ? 25 : 80;
  return std::has_single_bit(static_cast<uint64_t>(*divisor)) ? 1 : e.type().is_int() ? 5 : 3;
}

double cost_in_f32(const ir::Expr& e, bool on_gpu) {
  const bool is_float = e.type().is_float();
  // A GPU converts and rounds at a fraction of the rate at which it multiplies.
  const double conversion = on_gpu ? 3 : 1.5;
  switch (e.op()) {
    case Op::Call:
    case Op::Likely:
    case Op::StrictFloat:
    case Op::PromiseClamped:
    case Op::Reinterpret: return 0;
    case Op::Cast:
    case Op::SaturatingCast: return is_float != e[0].type().is_float() ? conversion : 0.5;
    // Half of a multiply-add each.
    case Op::Add:
    case Op::Sub: return e[0].op() == Op::Mul || e[1].op() == Op::Mul ? 0.25 : 1;
    case Op::Mul: return is_float ? 0.8 : 1.2;
    case Op::Div:
    case Op::Mod: return division_cost(e, on_gpu);
    case Op::Neg:
    case Op::Abs: return is_float ? 0.1 : 1;
    case Op::Lerp: return 2;
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::Trunc: return conversion;
    case Op::FastExp:
    case Op::FastLog: return on_gpu ? 4 : 12;
    case Op::FastInverse:
    case Op::FastInverseSqrt: return 4;
    case Op::Sqrt: return 8;
    case Op::Exp: return on_gpu ? 10 : 25;
    case Op::Log:
    case Op::Sin:
    case Op::Cos: return 28;
    case Op::Pow:
    case Op::FastPow: return 60;
    case Op::Random: return 10 * static_cast<double>(e->args.size());
    default: return e.op() >= Op::Tan && e.op() <= Op::Erf ? (on_gpu ? 35 : 200) : 1.3;
  }
}

}  // namespace

bool is_parity(const ir::Expr& e) {
  return e.op() == Op::Mod && !e->reads_memory && ir::as_int(e[1]) == 2;
}

ir::ExprMap<double> shares_at_known_parity(const std::vector<ir::Expr>& roots) {
  std::vector<ir::Expr> nodes;
  ir::ExprSet decided;
  ir::for_each_node(roots, [&](const ir::Expr& e) {
    nodes.push_back(e);
    const auto is_decided = [&](const ir::Expr& arg) { return decided.contains(arg); };
    if (is_parity(e) || (e.op() != Op::Var && e.op() != Op::Call &&
                         std::all_of(e->args.begin(), e->args.end(), is_decided)))
      decided.insert(e);
  });
  ir::ExprMap<double> shares;
  for (const ir::Expr& root : roots) shares[root] = 1;
  for (auto e = nodes.rbegin(); e != nodes.rend(); ++e) {
    const bool chooses =
        e->op() == Op::Select && (*e)[0]->variables != 0 && decided.contains((*e)[0]);
    const double share = shares[*e];
    for (const ir::Expr& arg : (*e)->args)
      shares[arg] = std::min(1.0, shares[arg] + (chooses ? share / 2 : share));
    if (chooses || decided.contains(*e)) shares[*e] = 0;
  }
  return shares;
}

double operation_cost(const ir::Expr& e, bool on_gpu) {
  if (e->args.empty()) return 0;
  const int bits = e.type().bits();
  if (e.type().is_float() && bits == 16) return cost_in_f32(e, on_gpu) + (on_gpu ? 3 : 15);
  // A CPU's vectors hold more narrow elements; a GPU's registers do not.
  const double width = bits == 64 ? 2 : on_gpu || bits == 1 || bits == 32 ? 1 : 0.6;
  return cost_in_f32(e, on_gpu) * width;
}

}  // namespace bromide::autoschedule
