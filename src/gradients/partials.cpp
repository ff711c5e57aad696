#include "gradients/partials.h"

#include <algorithm>
#include <numbers>

namespace bromide::gradients {
namespace {

using Shares = std::vector<Share>;

Expr widened(const Expr& e) {
  return e.type().is_float() ? ir::cast(adjoint_type(e.type()), e) : e;
}

// What each operand gets of the adjoint `d`. One that is missing or has no value gets nothing.
Shares shares(const Expr& node, const Expr& d) {
  const Type type = d.type();
  const auto number = [&](double value) { return ir::make_float(type, value); };
  const auto apply = [&](Op op, const Expr& operand) { return ir::make(op, type, {operand}); };
  const Expr zero = number(0), one = number(1);
  const Expr e = widened(node), a = widened(node[0]);
  const Expr b = node->args.size() > 1 ? widened(node[1]) : Expr();
  const auto choice = [&](const Expr& first_wins) {
    return Shares{{d, {first_wins}}, {d, {negation(first_wins)}}};
  };
  const auto sign = [&](const Expr& x, const Expr& y) {
    return select(lt(x, y), number(-1), select(lt(y, x), one, zero));
  };
  // Where the derivative can be infinite, a result that nothing depends on must still give zero.
  const auto steep = [&](const Expr& value) { return Share{value, {binary(Op::Ne, d, zero)}}; };
  switch (node.op()) {
    case Op::Cast:
    case Op::SaturatingCast: return {{ir::cast(a.type(), d)}};
    case Op::Likely:
    case Op::StrictFloat:
    case Op::PromiseClamped:
    case Op::Print: return {{d}};
    case Op::Add: return {{d}, {d}};
    case Op::Sub: return {{d}, {-d}};
    case Op::Neg: return {{-d}};
    case Op::Mul: return a == b ? Shares{{d * (a + a)}} : Shares{{d * b}, {d * a}};
    case Op::Div: return {ir::is_uniform(b) ? Share{d / b} : steep(d / b), steep(-(d / b * e))};
    case Op::Mod: return {{d}, {-(d * apply(Op::Floor, a / b))}};
    // The first operand takes a tie, and a NaN is dropped.
    case Op::Min: return choice(b.op() == Op::Const ? le(a, b) : eq(e, a));
    case Op::Max: return choice(b.op() == Op::Const ? le(b, a) : eq(e, a));
    case Op::Select: return {{}, choice(a)[0], choice(a)[1]};
    case Op::Abs: return {{d * sign(a, zero)}};
    case Op::Absd: return {{d * sign(a, b)}, {d * sign(b, a)}};
    case Op::Lerp: return {{d * (one - widened(node[2]))}, {d * widened(node[2])}, {d * (b - a)}};
    case Op::Sqrt: return {steep(d * number(0.5) / e)};
    case Op::Exp:
    case Op::FastExp: return {{d * e}};
    case Op::Log:
    case Op::FastLog: return {steep(d / a)};
    case Op::Pow:
    case Op::FastPow:
      return {steep(d * b * ir::make(Op::Pow, type, {a, b - one})),
              {d * e * apply(Op::Log, a), {lt(zero, a)}}};
    case Op::Sin: return {{d * apply(Op::Cos, a)}};
    case Op::Cos: return {{-(d * apply(Op::Sin, a))}};
    case Op::Tan: return {{d * (one + e * e)}};
    case Op::Asin: return {steep(d / apply(Op::Sqrt, one - a * a))};
    case Op::Acos: return {steep(-(d / apply(Op::Sqrt, one - a * a)))};
    case Op::Atan: return {{d / (one + a * a)}};
    case Op::Atan2: return {steep(d * b / (a * a + b * b)), steep(-(d * a / (a * a + b * b)))};
    case Op::Sinh: return {{d * apply(Op::Cosh, a)}};
    case Op::Cosh: return {{d * apply(Op::Sinh, a)}};
    case Op::Tanh: return {{d * (one - e * e)}};
    case Op::Asinh: return {{d / apply(Op::Sqrt, a * a + one)}};
    case Op::Acosh: return {steep(d / apply(Op::Sqrt, a * a - one))};
    case Op::Atanh: return {steep(d / (one - a * a))};
    case Op::Erf: return {{d * number(2 * std::numbers::inv_sqrtpi) * apply(Op::Exp, -(a * a))}};
    case Op::FastInverse: return {steep(-(d * e * e))};
    case Op::FastInverseSqrt: return {steep(d * number(-0.5) * e * e * e)};
    default: return {};  // It is flat, as rounding is.
  }
}

// The conditions that both have stay outside the sum.
Share added(Share a, Share b) {
  Share total;
  for (const Expr& condition : Exprs(a.conditions)) {
    if (std::erase(b.conditions, condition) == 0) continue;
    std::erase(a.conditions, condition);
    total.conditions.push_back(condition);
  }
  total.value = masked(a.conditions, a.value) + masked(b.conditions, b.value);
  return total;
}

// Where the wanted leaves below a node are read, apart from their fixed coordinates.
struct Places {
  Exprs first;
  bool differ = false;

  void include(const Places& other) {
    differ =
        differ || other.differ || (!first.empty() && !other.first.empty() && first != other.first);
    if (first.empty()) first = other.first;
  }
};

}  // namespace

std::vector<Partial> partials(const std::vector<Partial>& roots,
                              FunctionRef<bool(const Expr& leaf)> is_wanted,
                              FunctionRef<Share(const Share&)> keep) {
  const auto is_leaf = [](const Expr& e) { return e.op() == Op::Call || e.op() == Op::Param; };
  ir::ExprMap<Share> adjoints;
  const auto give = [&](const Expr& node, const Share& share) {
    Share& total = adjoints[node];
    total = total.value ? added(total, share) : share;
  };
  Exprs values, nodes;
  for (const auto& [value, share] : roots) {
    values.push_back(value);
    give(value, share);
  }
  ir::ExprMap<Places> places;
  ir::for_each_node(values, [&](const Expr& e) {
    if (!e.type().is_float() || (is_leaf(e) && !is_wanted(e))) return;
    for (const Expr& arg : e->args) {
      if (!is_leaf(e) && places.contains(arg)) places[e].include(places.at(arg));
      if (is_leaf(e) && !ir::is_uniform(arg)) places[e].first.push_back(arg);
    }
    if (is_leaf(e)) places[e];
    if (places.contains(e)) nodes.push_back(e);
  });

  std::vector<Partial> leaves;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Expr& e = *node;
    Share own = adjoints[e];
    if (!own.value) continue;
    if (is_leaf(e)) {
      leaves.push_back({e, own});
      continue;
    }
    if ((e.op() == Op::Add || e.op() == Op::Sub) && places.at(e).differ) own = keep(own);
    Shares parts = shares(e, own.value);
    for (size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i].value || !places.contains(e[i])) continue;
      Exprs& conditions = parts[i].conditions;
      conditions.insert(conditions.begin(), own.conditions.begin(), own.conditions.end());
      give(e[i], parts[i]);
    }
  }
  std::ranges::reverse(leaves);
  return leaves;
}

}  // namespace bromide::gradients
