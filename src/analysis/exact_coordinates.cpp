#include "analysis/exact_coordinates.h"

#include <cmath>

#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
using ir::Op;

constexpr int64_t kLargestDenominator = 1024;
constexpr int64_t kLargestScale = 64;
constexpr int kDeepest = 8;

// numerator / denominator, the latter a power of two.
struct Dyadic {
  Linear numerator;
  int64_t denominator = 1;
};

std::optional<Dyadic> of_number(double value) {
  for (int64_t denominator = 1; denominator <= kLargestDenominator; denominator *= 2) {
    const double scaled = value * static_cast<double>(denominator);
    if (std::fabs(scaled) <= 65536 && scaled == std::floor(scaled)) {
      return Dyadic{{.constant = static_cast<int64_t>(scaled)}, denominator};
    }
  }
  return std::nullopt;
}

std::optional<Dyadic> scaled(const std::optional<Dyadic>& a, const std::optional<Dyadic>& factor) {
  if (!a || !factor || !factor->numerator.terms.empty()) return std::nullopt;
  const Dyadic product{a->numerator.times(factor->numerator.constant),
                       a->denominator * factor->denominator};
  for (const Linear::Term& term : product.numerator.terms) {
    if (std::abs(term.scale) > kLargestScale) return std::nullopt;
  }
  if (product.denominator > kLargestDenominator) return std::nullopt;
  return product;
}

// Coordinates and small integers convert exactly; parameters and other data need not.
bool converts_exactly(const Expr& integer, Simplifier& simplify) {
  if (simplify.range(integer).within(-65536, 65536)) return true;
  if (integer.type() != Int(32) || integer->variables == 0) return false;
  return !ir::any_node(integer, [&](const Expr& e) {
    if (e.op() == Op::Mul) return std::abs(ir::as_int(e[1]).value_or(INT32_MAX)) > kLargestScale;
    if (e.op() == Op::Const) return std::abs(e->index) > 65536;
    return e.op() != Op::Var && (e.op() < Op::Add || e.op() > Op::Neg);
  });
}

std::optional<Dyadic> as_dyadic(const Expr& e, Simplifier& simplify, int depth) {
  if (const auto number = ir::as_float(e)) return of_number(*number);
  if (depth == 0 || e.type().bits() < 32) return std::nullopt;
  const auto operand = [&](size_t i) { return as_dyadic(e[i], simplify, depth - 1); };
  switch (e.op()) {
    case Op::Cast:
      if (e[0].type().is_float() || !converts_exactly(simplify(e[0]), simplify))
        return std::nullopt;
      return Dyadic{simplify.linear(simplify(ir::cast(Int(32), e[0])))};
    case Op::Add:
    case Op::Sub: {
      const auto a = operand(0);
      const auto b = a ? operand(1) : a;
      if (!b) return std::nullopt;
      const int64_t common = std::max(a->denominator, b->denominator);
      const int64_t sign = e.op() == Op::Add ? 1 : -1;
      return Dyadic{a->numerator.times(common / a->denominator)
                        .plus(b->numerator, sign * common / b->denominator),
                    common};
    }
    case Op::Mul:
      return ir::as_float(e[0]) ? scaled(operand(1), operand(0)) : scaled(operand(0), operand(1));
    case Op::Div: {
      int exponent = 0;
      const double divisor = ir::as_float(e[1]).value_or(0);
      if (std::frexp(divisor, &exponent) != 0.5) return std::nullopt;
      return scaled(operand(0), of_number(1 / divisor));
    }
    default: return std::nullopt;
  }
}

}  // namespace

Expr with_exact_coordinates(const Expr& root, Simplifier& simplify) {
  if (!root || ir::any_node(root, [](const Expr& e) { return e.op() == Op::StrictFloat; }))
    return root;
  return simplify(ir::rewrite(root, [&](const Expr& e) {
    const bool truncates = e.op() == Op::Cast && e.type() == Int(32) && e[0].type().is_float();
    if (!truncates && e.op() != Op::Floor && e.op() != Op::Ceil) return e;
    const auto value = as_dyadic(e[0], simplify, kDeepest);
    if (!value || !value->numerator.fits(Int(32))) return e;
    const Expr n = value->numerator.to_expr();
    const int64_t d = value->denominator;
    if (e.op() == Op::Floor) return ir::cast(e.type(), n / d);
    if (e.op() == Op::Ceil) return ir::cast(e.type(), (n + (d - 1)) / d);
    const Expr zero = ir::make_i32(0);
    return d == 1 ? n : max(n, zero) / d + (min(n, zero) + (d - 1)) / d;
  }));
}

}  // namespace bromide::analysis
