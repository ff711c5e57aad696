#include <bromide/operators.h>

#include <atomic>

#include "frontend/dsl/state.h"
#include "frontend/rules/facts.h"
#include "frontend/rules/functions.h"

namespace bromide {

using dsl::unwrap;
using dsl::wrap;
using ir::Op;

namespace {

std::atomic<int64_t> next_call_site{0};

rules::Operand operand(const Expr& e) { return unwrap(e); }
rules::Operand operand(int literal) { return rules::Operand::literal(literal); }

Expr random(Type type, const Expr& seed) {
  return wrap(rules::random(type, unwrap(seed), next_call_site++));
}

Expr widened(const Expr& e, std::string_view function) {
  if (e.type().bits() > 32) rules::fail(function, " takes up to 32 bits, not ", e.type(), ".");
  return cast(e.type().widen(), e);
}

Type promoted_type(const Expr& a, const Expr& b) { return min(a, b).type(); }

}  // namespace

#define BROMIDE_DEFINE(name, op, first, second)                          \
  Expr name(const Expr& a, const Expr& b) {                              \
    return wrap(rules::binary(Op::op, operand(first), operand(second))); \
  }                                                                      \
  Expr name(const Expr& a, int b) {                                      \
    return wrap(rules::binary(Op::op, operand(first), operand(second))); \
  }                                                                      \
  Expr name(int a, const Expr& b) {                                      \
    return wrap(rules::binary(Op::op, operand(first), operand(second))); \
  }
BROMIDE_DEFINE(operator+, Add, a, b)
BROMIDE_DEFINE(operator-, Sub, a, b)
BROMIDE_DEFINE(operator*, Mul, a, b)
BROMIDE_DEFINE(operator/, Div, a, b)
BROMIDE_DEFINE(operator%, Mod, a, b)
BROMIDE_DEFINE(operator==, Eq, a, b)
BROMIDE_DEFINE(operator!=, Ne, a, b)
BROMIDE_DEFINE(operator<, Lt, a, b)
BROMIDE_DEFINE(operator<=, Le, a, b)
BROMIDE_DEFINE(operator>, Lt, b, a)
BROMIDE_DEFINE(operator>=, Le, b, a)
BROMIDE_DEFINE(min, Min, a, b)
BROMIDE_DEFINE(max, Max, a, b)
BROMIDE_DEFINE(operator&, BitAnd, a, b)
BROMIDE_DEFINE(operator|, BitOr, a, b)
BROMIDE_DEFINE(operator^, BitXor, a, b)
BROMIDE_DEFINE(operator<<, Shl, a, b)
BROMIDE_DEFINE(operator>>, Shr, a, b)
#undef BROMIDE_DEFINE

Expr operator-(const Expr& a) { return wrap(rules::unary(Op::Neg, unwrap(a))); }
Expr operator!(const Expr& a) { return wrap(rules::unary(Op::Not, unwrap(a))); }
Expr operator~(const Expr& a) { return wrap(rules::unary(Op::BitNot, unwrap(a))); }
Expr operator&&(const Expr& a, const Expr& b) {
  return wrap(rules::binary(Op::And, unwrap(a), unwrap(b)));
}
Expr operator||(const Expr& a, const Expr& b) {
  return wrap(rules::binary(Op::Or, unwrap(a), unwrap(b)));
}

Expr& operator+=(Expr& a, const Expr& b) { return a = a + cast(a.type(), b); }
Expr& operator-=(Expr& a, const Expr& b) { return a = a - cast(a.type(), b); }
Expr& operator*=(Expr& a, const Expr& b) { return a = a * cast(a.type(), b); }
Expr& operator/=(Expr& a, const Expr& b) { return a = a / cast(a.type(), b); }

Expr min(const FuncRef& a, const FuncRef& b) { return min(Expr(a), Expr(b)); }
Expr max(const FuncRef& a, const FuncRef& b) { return max(Expr(a), Expr(b)); }

Expr cast(Type type, const Expr& e) { return wrap(rules::cast(type, unwrap(e))); }
Expr saturating_cast(Type type, const Expr& e) {
  return wrap(rules::saturating_cast(type, unwrap(e)));
}
Expr reinterpret(Type type, const Expr& e) { return wrap(rules::reinterpret(type, unwrap(e))); }
Expr undef(Type type) { return wrap(rules::undef(type)); }

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return wrap(rules::select(unwrap(condition), unwrap(if_true), unwrap(if_false)));
}

Expr select(const Expr& condition, const FuncRef& if_true, const FuncRef& if_false) {
  return select(condition, Expr(if_true), Expr(if_false));
}

Tuple select(const Expr& condition, const Tuple& if_true, const Tuple& if_false) {
  return select(Tuple(std::vector<Expr>(if_true.size(), condition)), if_true, if_false);
}

Tuple select(const Tuple& conditions, const Tuple& if_true, const Tuple& if_false) {
  if (conditions.size() != if_true.size() || if_true.size() != if_false.size()) {
    rules::fail("the tuples of a select must have equal sizes.");
  }
  Tuple result = if_true;
  for (size_t i = 0; i < result.size(); ++i)
    result[i] = select(conditions[i], if_true[i], if_false[i]);
  return result;
}

Expr mux(const Expr& index, const std::vector<Expr>& values) {
  return wrap(rules::mux(unwrap(index), unwrap(values)));
}
Expr mux(const Expr& index, std::initializer_list<Expr> values) {
  return mux(index, std::vector<Expr>(values));
}
Expr mux(const Expr& index, const Tuple& values) { return mux(index, values.as_vector()); }

Tuple mux(const Expr& index, const std::vector<Tuple>& values) {
  if (values.empty()) rules::fail("mux needs at least one value.");
  Tuple result = values[0];
  for (size_t i = 0; i < result.size(); ++i) {
    std::vector<Expr> elements;
    for (const Tuple& value : values) {
      if (value.size() != result.size()) rules::fail("the tuples of a mux must have equal sizes.");
      elements.push_back(value[i]);
    }
    result[i] = mux(index, elements);
  }
  return result;
}

Expr clamp(const Expr& a, const Expr& low, const Expr& high) {
  return wrap(rules::clamp(unwrap(a), unwrap(low), unwrap(high)));
}
Expr unsafe_promise_clamped(const Expr& a, const Expr& low, const Expr& high) {
  return wrap(rules::promise_clamped(unwrap(a), unwrap(low), unwrap(high)));
}
Expr lerp(const Expr& from, const Expr& to, const Expr& weight) {
  return wrap(rules::lerp(unwrap(from), unwrap(to), unwrap(weight)));
}

Expr mod_round_to_zero(const Expr& a, const Expr& b) {
  if (promoted_type(a, b).is_float()) rules::fail("rounding to zero needs integers.");
  const Expr remainder = a % b;
  return select(a < 0 && remainder != 0, remainder - cast(remainder.type(), abs(b)), remainder);
}
Expr div_round_to_zero(const Expr& a, const Expr& b) { return (a - mod_round_to_zero(a, b)) / b; }

Expr widening_add(const Expr& a, const Expr& b) { return widened(a, "widening_add") + b; }
Expr widening_mul(const Expr& a, const Expr& b) {
  return widened(a, "widening_mul") * widened(b, "widening_mul");
}
Expr widening_sub(const Expr& a, const Expr& b) {
  const Expr wide = widened(a, "widening_sub");
  return (wide.type().is_uint() ? cast(wide.type().with_code(Type::Int), a) : wide) - b;
}
Expr saturating_add(const Expr& a, const Expr& b) {
  return saturating_cast(promoted_type(a, b), widening_add(a, b));
}
Expr saturating_sub(const Expr& a, const Expr& b) {
  return saturating_cast(promoted_type(a, b), widening_sub(a, b));
}
Expr halving_add(const Expr& a, const Expr& b) {
  return cast(promoted_type(a, b), widening_add(a, b) / 2);
}
Expr rounding_halving_add(const Expr& a, const Expr& b) {
  return cast(promoted_type(a, b), (widening_add(a, b) + 1) / 2);
}

Expr halving_sub(const Expr& a, const Expr& b) {
  return cast(promoted_type(a, b), widening_sub(a, b) / 2);
}
Expr widening_shift_left(const Expr& a, const Expr& count) {
  return cast(a.type().widen(), widened(a, "widening_shift_left") << count);
}
Expr widening_shift_right(const Expr& a, const Expr& count) {
  return cast(a.type().widen(), widened(a, "widening_shift_right") >> count);
}
// Adding the last bit shifted out cannot overflow.
Expr rounding_shift_right(const Expr& a, const Expr& count) {
  const Expr bits = cast(a.type().with_code(Type::Int), count);
  return (a >> bits) + select(bits > 0, (a >> (bits - 1)) & 1, cast(a.type(), 0));
}
Expr mul_shift_right(const Expr& a, const Expr& b, const Expr& count) {
  return saturating_cast(promoted_type(a, b), widening_mul(a, b) >> count);
}
Expr rounding_mul_shift_right(const Expr& a, const Expr& b, const Expr& count) {
  return saturating_cast(promoted_type(a, b), rounding_shift_right(widening_mul(a, b), count));
}

Expr abs(const Expr& a) { return wrap(rules::function(Op::Abs, unwrap(a))); }
Expr popcount(const Expr& a) { return wrap(rules::function(Op::Popcount, unwrap(a))); }
Expr count_leading_zeros(const Expr& a) {
  return wrap(rules::function(Op::CountLeadingZeros, unwrap(a)));
}
Expr count_trailing_zeros(const Expr& a) {
  return wrap(rules::function(Op::CountTrailingZeros, unwrap(a)));
}
Expr floor(const Expr& a) { return wrap(rules::function(Op::Floor, unwrap(a))); }
Expr ceil(const Expr& a) { return wrap(rules::function(Op::Ceil, unwrap(a))); }
Expr round(const Expr& a) { return wrap(rules::function(Op::Round, unwrap(a))); }
Expr trunc(const Expr& a) { return wrap(rules::function(Op::Trunc, unwrap(a))); }
Expr sqrt(const Expr& a) { return wrap(rules::function(Op::Sqrt, unwrap(a))); }
Expr exp(const Expr& a) { return wrap(rules::function(Op::Exp, unwrap(a))); }
Expr log(const Expr& a) { return wrap(rules::function(Op::Log, unwrap(a))); }
Expr erf(const Expr& a) { return wrap(rules::function(Op::Erf, unwrap(a))); }
Expr sin(const Expr& a) { return wrap(rules::function(Op::Sin, unwrap(a))); }
Expr cos(const Expr& a) { return wrap(rules::function(Op::Cos, unwrap(a))); }
Expr tan(const Expr& a) { return wrap(rules::function(Op::Tan, unwrap(a))); }
Expr asin(const Expr& a) { return wrap(rules::function(Op::Asin, unwrap(a))); }
Expr acos(const Expr& a) { return wrap(rules::function(Op::Acos, unwrap(a))); }
Expr atan(const Expr& a) { return wrap(rules::function(Op::Atan, unwrap(a))); }
Expr sinh(const Expr& a) { return wrap(rules::function(Op::Sinh, unwrap(a))); }
Expr cosh(const Expr& a) { return wrap(rules::function(Op::Cosh, unwrap(a))); }
Expr tanh(const Expr& a) { return wrap(rules::function(Op::Tanh, unwrap(a))); }
Expr asinh(const Expr& a) { return wrap(rules::function(Op::Asinh, unwrap(a))); }
Expr acosh(const Expr& a) { return wrap(rules::function(Op::Acosh, unwrap(a))); }
Expr atanh(const Expr& a) { return wrap(rules::function(Op::Atanh, unwrap(a))); }
Expr fast_exp(const Expr& a) { return wrap(rules::function(Op::FastExp, unwrap(a))); }
Expr fast_log(const Expr& a) { return wrap(rules::function(Op::FastLog, unwrap(a))); }
Expr fast_inverse(const Expr& a) { return wrap(rules::function(Op::FastInverse, unwrap(a))); }
Expr fast_inverse_sqrt(const Expr& a) {
  return wrap(rules::function(Op::FastInverseSqrt, unwrap(a)));
}
Expr is_nan(const Expr& a) { return wrap(rules::function(Op::IsNan, unwrap(a))); }
Expr is_inf(const Expr& a) { return wrap(rules::function(Op::IsInf, unwrap(a))); }
Expr strict_float(const Expr& a) { return wrap(rules::function(Op::StrictFloat, unwrap(a))); }
Expr likely(const Expr& a) { return wrap(rules::function(Op::Likely, unwrap(a))); }

Expr absd(const Expr& a, const Expr& b) {
  return wrap(rules::function(Op::Absd, unwrap(a), unwrap(b)));
}
Expr pow(const Expr& base, const Expr& exponent) {
  return wrap(rules::function(Op::Pow, unwrap(base), unwrap(exponent)));
}
Expr fast_pow(const Expr& base, const Expr& exponent) {
  return wrap(rules::function(Op::FastPow, unwrap(base), unwrap(exponent)));
}
Expr atan2(const Expr& y, const Expr& x) {
  return wrap(rules::function(Op::Atan2, unwrap(y), unwrap(x)));
}
Expr hypot(const Expr& a, const Expr& b) { return wrap(rules::hypot(unwrap(a), unwrap(b))); }
Expr fract(const Expr& a) { return wrap(rules::fract(unwrap(a))); }
Expr is_finite(const Expr& a) { return wrap(rules::is_finite(unwrap(a))); }

Expr random_float(const Expr& seed) { return random(Float(32), seed); }
Expr random_int(const Expr& seed) { return random(Int(32), seed); }
Expr random_uint(const Expr& seed) { return random(UInt(32), seed); }

Expr require(const Expr& condition, const std::vector<Expr>& value_then_items) {
  if (value_then_items.empty()) rules::fail("require needs a value.");
  const std::vector<ir::Expr> given = unwrap(value_then_items);
  rules::check_operand(given[0]);
  std::vector<ir::Expr> args =
      rules::requirement(unwrap(condition), {given.begin() + 1, given.end()}).items;
  args.insert(args.begin(), {given[0], unwrap(condition)});
  return wrap(
      ir::make({.op = Op::Print, .type = given[0].type(), .args = args, .index = dsl::kRequires}));
}

Expr detail::folded(const Expr& e) {
  rules::check_operand(unwrap(e));
  const ir::Expr constant = rules::constant_of(unwrap(e));
  return constant ? wrap(constant) : e;
}

bool detail::is_constant(const Expr& e) { return e.defined() && unwrap(e).op() == Op::Const; }

bool detail::is_integer_constant(const Expr& e, int64_t& value) {
  const std::optional<int64_t> known = ir::as_int(unwrap(e));
  value = known.value_or(0);
  return known.has_value();
}

Expr print_when(const Expr& condition, const std::vector<Expr>& items) {
  return wrap(rules::print_when(unwrap(condition), unwrap(items)));
}

}  // namespace bromide
