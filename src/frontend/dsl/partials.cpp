#include "frontend/dsl/partials.h"

#include <numbers>

#include "ir/build.h"
#include "ir/visit.h"

namespace bromide::dsl {
namespace {

using ir::Expr;
using ir::Op;

// What each operand of `e` gets of the adjoint `d`; an undefined or missing Expr is nothing.
std::vector<Expr> shares(const Expr& e, const Expr& d) {
  const auto number = [&](double value) { return ir::make_float(e.type(), value); };
  const auto apply = [&](Op op, const Expr& operand) { return ir::make(op, e.type(), {operand}); };
  const Expr zero = number(0);
  const Expr one = number(1);
  const auto either = [&](const Expr& first_wins) {
    return std::vector{ir::select(first_wins, d, zero), ir::select(first_wins, zero, d)};
  };
  const Expr& a = e[0];
  const Expr& b = e->args.back();
  switch (e.op()) {
    case Op::Cast:
    case Op::SaturatingCast: return {ir::cast(a.type(), d)};
    case Op::Likely:
    case Op::StrictFloat:
    case Op::PromiseClamped:
    case Op::Print: return {d};
    case Op::Add: return {d, d};
    case Op::Sub: return {d, -d};
    case Op::Neg: return {-d};
    case Op::Mul: return {d * b, d * a};
    case Op::Div: return {d / b, -(d * e / b)};
    case Op::Mod: return {d, -(d * apply(Op::Floor, a / b))};
    case Op::Min: return either(ir::le(a, b));
    case Op::Max: return either(ir::le(b, a));
    case Op::Select: return {Expr(), either(a)[0], either(a)[1]};
    case Op::Abs: return {ir::select(ir::lt(a, zero), -d, d)};
    case Op::Absd: return {ir::select(ir::lt(a, b), -d, d), ir::select(ir::lt(a, b), d, -d)};
    case Op::Lerp: return {d * (one - e[2]), d * e[2], d * (e[1] - a)};
    case Op::Sqrt: return {d * number(0.5) / e};
    case Op::Exp:
    case Op::FastExp: return {d * e};
    case Op::Log:
    case Op::FastLog: return {d / a};
    case Op::Pow:
    case Op::FastPow:
      return {d * b * ir::make(Op::Pow, e.type(), {a, b - one}),
              ir::select(ir::lt(zero, a), d * e * apply(Op::Log, a), zero)};
    case Op::Sin: return {d * apply(Op::Cos, a)};
    case Op::Cos: return {-(d * apply(Op::Sin, a))};
    case Op::Tan: return {d * (one + e * e)};
    case Op::Asin: return {d / apply(Op::Sqrt, one - a * a)};
    case Op::Acos: return {-(d / apply(Op::Sqrt, one - a * a))};
    case Op::Atan: return {d / (one + a * a)};
    case Op::Atan2: return {d * b / (a * a + b * b), -(d * a / (a * a + b * b))};
    case Op::Sinh: return {d * apply(Op::Cosh, a)};
    case Op::Cosh: return {d * apply(Op::Sinh, a)};
    case Op::Tanh: return {d * (one - e * e)};
    case Op::Asinh: return {d / apply(Op::Sqrt, a * a + one)};
    case Op::Acosh: return {d / apply(Op::Sqrt, a * a - one)};
    case Op::Atanh: return {d / (one - a * a)};
    case Op::Erf: return {d * number(2 * std::numbers::inv_sqrtpi) * apply(Op::Exp, -(a * a))};
    case Op::FastInverse: return {-(d * e * e)};
    case Op::FastInverseSqrt: return {d * number(-0.5) * e * e * e};
    default: return {};  // It is flat, as rounding is.
  }
}

}  // namespace

std::vector<std::pair<Expr, Expr>> partials(const Expr& value, const Expr& adjoint) {
  std::vector<Expr> nodes;
  ir::for_each_node(value, [&](const Expr& e) { nodes.push_back(e); });
  ir::ExprMap<Expr> adjoints{{value, adjoint}};
  std::vector<std::pair<Expr, Expr>> leaves;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Expr& e = *node;
    const Expr own = adjoints[e];
    if (!own || !e.type().is_float()) continue;
    if (e.op() == Op::Call || e.op() == Op::Param) leaves.emplace_back(e, own);
    if (e.op() == Op::Call || e->args.empty()) continue;
    const std::vector<Expr> parts = shares(e, own);
    for (size_t i = 0; i < parts.size(); ++i) {
      Expr& total = adjoints[e[i]];
      if (parts[i]) total = total ? total + parts[i] : parts[i];
    }
  }
  return leaves;
}

}  // namespace bromide::dsl
