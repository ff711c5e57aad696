#include "analysis/simplify.h"

#include <bit>
#include <numeric>

#include "analysis/fold.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::as_int;
using ir::Expr;
using ir::is_const;
using ir::is_index_type;
using ir::is_uniform;
using ir::Op;

constexpr size_t kMostTerms = 24;
// Offsets up to this are pulled out of products; larger ones could make a partial result overflow.
constexpr int64_t kLargestOffset = 4096;

// The hint means something only on a branch of a select.
Expr without_stray_hints(const Expr& e) {
  bool found = false;
  for (const Expr& arg : e->args) found = found || arg.op() == Op::Likely;
  if (!found) return e;
  std::vector<Expr> args = e->args;
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i].op() == Op::Likely && (e.op() != Op::Select || i == 0)) args[i] = Expr(args[i][0]);
  }
  return ir::with_args(e, std::move(args));
}

Expr unhinted(const Expr& e) { return e.op() == Op::Likely ? e[0] : e; }

bool is_one(const Expr& e) { return is_const(e, 1) || ir::as_float(e) == 1.0; }

// The identities that hold in wrapping and in float arithmetic.
Expr drop_identity(const Expr& e) {
  switch (e.op()) {
    case Op::Add: return is_const(e[0], 0) ? e[1] : is_const(e[1], 0) ? e[0] : e;
    case Op::Sub: return is_const(e[1], 0) ? e[0] : e;
    case Op::Mul:
      if (is_const(e[0], 0) || is_one(e[1])) return e[0];
      return is_const(e[1], 0) || is_one(e[0]) ? e[1] : e;
    case Op::Div: return is_one(e[1]) ? e[0] : e;
    default: return e;
  }
}

// Operands of commutative nodes go in this order: varying, uniform, constant.
bool should_swap(const Expr& a, const Expr& b) {
  const auto rank = [](const Expr& e) { return e.op() == Op::Const ? 2 : is_uniform(e) ? 1 : 0; };
  return rank(a) != rank(b) ? rank(a) > rank(b) : a->hash > b->hash;
}

// Sums of loaded values stay as written: spreading factors over them would only add work.
bool sums_data(const Linear& sum) {
  size_t data_terms = 0;
  for (const Linear::Term& term : sum.terms) data_terms += term.atom->reads_memory ? 1 : 0;
  return data_terms > 1;
}

Linear scaled_down(Linear sum, int64_t divisor) {
  for (Linear::Term& term : sum.terms) term.scale /= divisor;
  sum.constant /= divisor;
  return sum;
}

// sum = multiples * divisor + rest, where rest has no multiple and 0 <= rest.constant < divisor.
std::pair<Linear, Linear> split_multiples(const Linear& sum, int64_t divisor) {
  Linear multiples{.constant = euclid_div(sum.constant, divisor)};
  Linear rest{.constant = euclid_mod(sum.constant, divisor)};
  for (const Linear::Term& term : sum.terms) {
    if (term.scale % divisor == 0) {
      multiples.terms.push_back({term.atom, term.scale / divisor});
    } else {
      rest.terms.push_back(term);
    }
  }
  return {multiples, rest};
}

std::optional<int64_t> constant_quotient(const Range& range, int64_t divisor) {
  const Range quotient = range.divided(divisor);
  if (quotient.bounded() && quotient.lo == quotient.hi) return quotient.lo;
  return std::nullopt;
}

}  // namespace

void Simplifier::assume(const Expr& symbol, Range range, Congruence congruence) {
  ranges_[symbol] = range;
  congruences_[symbol] = congruence;
}

Expr Simplifier::operator()(const Expr& e) {
  return ir::rewrite(e, [&](const Expr& node) { return step(node); }, simplified_);
}

bool Simplifier::proves(const Expr& condition) { return is_const((*this)(condition), 1); }

std::optional<int64_t> Simplifier::upper_limit(const Expr& e) {
  const int64_t limit = range((*this)(e)).hi;
  if (limit >= int64_t{1} << 30) return std::nullopt;
  return limit;
}

const Linear& Simplifier::linear(const Expr& e) {
  if (const auto known = linears_.find(e); known != linears_.end()) return known->second;
  Linear result{.overflowed = true};
  if (is_index_type(e.type())) {
    if (const auto value = as_int(e)) {
      result = Linear().plus({.constant = *value});
    } else if (e.op() == Op::Add || e.op() == Op::Sub) {
      result = linear(e[0]).plus(linear(e[1]), e.op() == Op::Add ? 1 : -1);
    } else if (e.op() == Op::Neg) {
      result = linear(e[0]).times(-1);
    } else if (e.op() == Op::Mul && (as_int(e[0]) || as_int(e[1]))) {
      const size_t factor = as_int(e[1]) ? 1 : 0;
      result = linear(e[1 - factor]).times(*as_int(e[factor]));
    }
  }
  if (result.overflowed || result.terms.size() > kMostTerms) result = Linear::of_atom(e);
  return linears_.emplace(e, std::move(result)).first->second;
}

Expr Simplifier::step(const Expr& node) {
  const Expr e = fold(without_stray_hints(node));
  if (e.op() != node.op()) return e;
  switch (e.op()) {
    case Op::Var: {
      const Range limits = e.type().is_int() ? range(e) : Range{};
      return limits.lo == limits.hi ? ir::make_int(e.type(), limits.lo) : e;
    }
    case Op::Add:
    case Op::Sub:
    case Op::Neg: return sum(e);
    case Op::Mul: return product(e);
    case Op::Div:
    case Op::Mod: return quotient_or_remainder(e);
    case Op::Min:
    case Op::Max: return extreme(e);
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le: return comparison(e);
    case Op::And:
    case Op::Or:
    case Op::Not:
    case Op::Select: return logic(e);
    case Op::Cast:
    case Op::SaturatingCast:
    case Op::Abs: return conversion(e);
    case Op::Shl:
    case Op::Shr:
    case Op::BitAnd: return bitwise(e);
    case Op::Call:
    case Op::Load: return access(e);
    default: return e;
  }
}

Expr Simplifier::sum(const Expr& e) {
  if (!is_index_type(e.type())) return drop_identity(e);
  const Linear& form = linear(e);
  if (!form.fits(e.type())) return e;
  return sums_data(form) ? drop_identity(e) : form.to_expr(e.type());
}

// Coordinates get the normal form whatever they read, so that equal accesses become one node.
Expr Simplifier::access(const Expr& e) {
  std::vector<Expr> args = e->args;
  for (Expr& arg : args) {
    const Type type = arg.type();
    if (arg->reads_memory && linear(arg).fits(type)) arg = linear(arg).to_expr(type);
  }
  return ir::with_args(e, std::move(args));
}

Expr Simplifier::product(const Expr& e) {
  if (!is_index_type(e.type()) || as_int(e[0]) || as_int(e[1])) return sum(e);
  const bool swap = should_swap(e[0], e[1]);
  const Expr& factor = e[swap ? 0 : 1];
  Linear varying = linear(e[swap ? 1 : 0]);
  if (!is_uniform(factor) || is_uniform(e) || std::abs(varying.constant) > kLargestOffset ||
      varying.terms.empty()) {
    return swap ? e[1] * e[0] : e;
  }
  // (g * a + c) * s = g * (a * s) + c * s, so that the rows of a stencil share one product.
  const int64_t offset = std::exchange(varying.constant, 0);
  const int64_t common = varying.common_scale();
  const Expr shared = scaled_down(varying, common).to_expr(e.type()) * factor;
  const Linear result = Linear::of_atom(shared).times(common).plus(linear(factor), offset);
  return result.fits(e.type()) && varying.fits(e.type()) ? result.to_expr(e.type()) : e;
}

std::optional<Simplifier::Digits> Simplifier::split_digits(const Linear& sum, int64_t divisor) {
  std::optional<Digits> best;
  for (const Linear::Term& term : sum.terms) {
    const int64_t base = std::gcd(term.scale, divisor);
    if (base <= (best ? best->base : 1)) continue;
    auto [high, low] = split_multiples(sum, base);
    if (const auto carry = constant_quotient(range(low), base)) {
      high.constant += *carry;
      low.constant -= *carry * base;
      best = Digits{base, high, low};
    }
  }
  return best;
}

Linear Simplifier::divide(const Linear& numerator, int64_t divisor, Type type) {
  const auto [multiples, rest] = split_multiples(numerator, divisor);
  if (const auto known = constant_quotient(range(rest), divisor)) {
    return multiples.plus({.constant = *known});
  }
  // (4 * a + b) / 32 = a / 8 when 0 <= b < 4.
  if (const auto digits = split_digits(rest, divisor)) {
    return multiples.plus(divide(digits->high, divisor / digits->base, type));
  }
  // (a / j + c) / k = (a + c * j) / (j * k)
  if (rest.terms.size() == 1 && rest.terms[0].scale == 1 && rest.terms[0].atom.op() == Op::Div) {
    const Expr& inner = rest.terms[0].atom;
    const int64_t first = as_int(inner[1]).value_or(0);
    if (first > 0 && first < (1 << 20) / divisor && !inner->reads_memory) {
      const Linear merged = linear(inner[0]).plus({.constant = rest.constant}, first);
      return multiples.plus(divide(merged, first * divisor, type));
    }
  }
  return multiples.plus(Linear::of_atom(rest.to_expr(type) / divisor));
}

Linear Simplifier::remainder(const Linear& numerator, int64_t divisor, Type type) {
  const Linear rest = split_multiples(numerator, divisor).second;
  if (const auto known = constant_quotient(range(rest), divisor)) {
    return rest.plus({.constant = *known}, -divisor);
  }
  if (const auto digits = split_digits(rest, divisor)) {
    return digits->low.plus(remainder(digits->high, divisor / digits->base, type), digits->base);
  }
  const Expr rest_expr = rest.to_expr(type);
  const Congruence known = congruence(rest_expr);
  if (known.modulus % divisor == 0) return {.constant = euclid_mod(known.remainder, divisor)};
  return Linear::of_atom(rest_expr % divisor);
}

Expr Simplifier::quotient_or_remainder(const Expr& e) {
  if (!is_index_type(e.type())) return drop_identity(e);
  if (is_const(e[0], 0)) return e[0];
  const auto divisor = as_int(e[1]);
  if (divisor == 0) return e[1];
  const Linear& numerator = linear(e[0]);
  if (!divisor || *divisor < 0 || *divisor > (1 << 30) || !numerator.fits(e.type())) return e;
  // Arbitrary data may sit at the type's limits, where moving a constant would overflow.
  if (sums_data(numerator) || (e->reads_memory && !range(e[0]).bounded())) return drop_identity(e);
  const Linear result = e.op() == Op::Div ? divide(numerator, *divisor, e.type())
                                          : remainder(numerator, *divisor, e.type());
  return result.fits(e.type()) ? result.to_expr(e.type()) : e;
}

Expr Simplifier::extreme(const Expr& e) {
  if (e[0] == e[1]) return e[0];
  if (e.type().is_float()) return e;
  const bool is_min = e.op() == Op::Min;
  const auto wins = [&](const Expr& a, const Expr& b) {
    const Range gap = difference(a, b);
    return is_min ? gap.hi <= 0 : gap.lo >= 0;
  };
  if (wins(e[0], e[1])) return e[0];
  if (wins(e[1], e[0])) return e[1];
  if (e->reads_memory) return as_int(e[0]) ? ir::binary(e.op(), e[1], e[0]) : e;
  // min(min(a, b), c) = min(c, b) when c <= a.
  for (size_t side = 0; side < 2; ++side) {
    const Expr& nested = e[side];
    if (nested.op() != e.op()) continue;
    for (size_t i = 0; i < 2; ++i) {
      if (wins(e[1 - side], nested[i])) return step(ir::binary(e.op(), e[1 - side], nested[1 - i]));
    }
  }
  return should_swap(e[0], e[1]) ? ir::binary(e.op(), e[1], e[0]) : e;
}

Expr Simplifier::comparison(const Expr& e) {
  if (!e[0].type().is_int_or_uint()) return e;
  const Range gap = difference(e[0], e[1]);
  switch (e.op()) {
    case Op::Lt: return gap.hi < 0 || gap.lo >= 0 ? ir::make_bool(gap.hi < 0) : e;
    case Op::Le: return gap.hi <= 0 || gap.lo > 0 ? ir::make_bool(gap.hi <= 0) : e;
    default: break;
  }
  const bool equal = gap.lo == 0 && gap.hi == 0;
  if (equal || gap.hi < 0 || gap.lo > 0) return ir::make_bool(equal == (e.op() == Op::Eq));
  return as_int(e[0]) ? ir::binary(e.op(), e[1], e[0]) : e;
}

Expr Simplifier::logic(const Expr& e) {
  if (e.op() == Op::Select) {
    if (const auto known = as_int(e[0])) return unhinted(e[*known != 0 ? 1 : 2]);
    return unhinted(e[1]) == unhinted(e[2]) ? unhinted(e[1]) : e;
  }
  if (e.op() == Op::Not) {
    const Expr& a = e[0];
    if (a.op() == Op::Not) return a[0];
    if (a.op() == Op::Or) {
      return step(ir::both((*this)(ir::negation(a[0])), (*this)(ir::negation(a[1]))));
    }
    if (a.op() == Op::Ne) return ir::eq(a[0], a[1]);
    if ((a.op() != Op::Lt && a.op() != Op::Le) || a[0].type().is_float()) return e;
    return a.op() == Op::Lt ? ir::le(a[1], a[0]) : ir::lt(a[1], a[0]);
  }
  const int64_t neutral = e.op() == Op::And ? 1 : 0;
  if (e[0] == e[1] || is_const(e[1], neutral) || is_const(e[0], 1 - neutral)) return e[0];
  return is_const(e[0], neutral) || is_const(e[1], 1 - neutral) ? e[1] : e;
}

Expr Simplifier::conversion(const Expr& e) {
  const Type type = e.type();
  const Expr& a = e[0];
  if (e.op() == Op::Abs) {
    return a.type().is_int_or_uint() && range(a).lo >= 0 ? step(ir::make(Op::Cast, type, {a})) : e;
  }
  if (!a.type().is_int_or_uint()) {
    if (e.op() == Op::Cast && a.type() == type) return a;
    // A plain cast from a float already saturates and truncates.
    const bool to_integer = type.is_int_or_uint() && !type.is_bool();
    if (to_integer && a.op() == Op::Trunc) return ir::cast(type, a[0]);
    return to_integer ? ir::cast(type, a) : e;
  }
  if (a.type() == type) return a;
  if (e.op() == Op::SaturatingCast) {
    const bool safe = type.is_int_or_uint() && !type.is_bool() && type_holds(type, range(a));
    return safe ? step(ir::cast(type, a)) : e;
  }
  if (a.op() != Op::Cast || !a[0].type().is_int_or_uint() || a.type().is_bool()) return e;
  const bool widened = a[0].type() == Int(32) && a.type() == Int(64);
  const bool lossless = widened || type_holds(a.type(), range(a[0]));
  return lossless ? step(ir::make(Op::Cast, type, {a[0]})) : e;
}

Expr Simplifier::bitwise(const Expr& e) {
  const auto operand = as_int(e[1]);
  if (e.op() != Op::BitAnd && operand == 0) return e[0];
  if (!is_index_type(e.type()) || !operand || *operand < 0) return e;
  if (e.op() == Op::BitAnd) {
    const bool low_bits = *operand < (1 << 30) && std::has_single_bit(uint64_t(*operand) + 1);
    return low_bits ? step(e[0] % (*operand + 1)) : e;
  }
  if (*operand > 30) return e;
  const int64_t power = int64_t{1} << *operand;
  if (e.op() == Op::Shr) return step(e[0] / power);
  // A left shift may wrap on purpose, as hashes do; a small one of coordinates is a stride.
  const bool strides = *operand <= 8 && !e->reads_memory && e[0]->depth <= 4;
  return strides || type_holds(e.type(), range(e[0]) * Range{power, power}) ? step(e[0] * power)
                                                                            : e;
}

Expr assuming(const std::vector<Expr>& conditions, const Expr& e) {
  if (conditions.empty()) return e;
  ir::ExprMap<Expr> known;
  for (const Expr& condition : conditions) {
    known[condition] = ir::make_bool(true);
    if (condition.op() == Op::Not) known[condition[0]] = ir::make_bool(false);
    if (condition.op() == Op::Lt || condition.op() == Op::Le) {
      const Op opposite = condition.op() == Op::Lt ? Op::Le : Op::Lt;
      known[ir::binary(opposite, condition[1], condition[0])] = ir::make_bool(false);
    }
    if (condition.op() != Op::Eq) continue;
    known[ir::binary(Op::Ne, condition[0], condition[1])] = ir::make_bool(false);
    // A float that equals zero may have either sign.
    if (condition[1].op() == Op::Const && ir::as_float(condition[1]) != 0.0) {
      known[condition[0]] = condition[1];
    }
  }
  return ir::rewrite(e, [](const Expr& node) { return node; }, known);
}

}  // namespace bromide::analysis
