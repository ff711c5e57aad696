// The operators, casts and functions on expressions. docs/language.md has their rules.
#pragma once

#include <bromide/expr.h>

namespace bromide {

// A C++ int takes the type of the other operand. The forms with a float keep it from being taken
// for an int.
#define BROMIDE_INTEGER_OPERATOR(name)     \
  Expr name(const Expr& a, const Expr& b); \
  Expr name(const Expr& a, int b);         \
  Expr name(int a, const Expr& b);
#define BROMIDE_OPERATOR(name)                                          \
  BROMIDE_INTEGER_OPERATOR(name)                                        \
  inline Expr name(const Expr& a, float b) { return name(a, Expr(b)); } \
  inline Expr name(float a, const Expr& b) { return name(Expr(a), b); } \
  template <int N>                                                      \
  Expr name(const Expr& a, NarrowFloat<N> b) {                          \
    return name(a, Expr(b));                                            \
  }                                                                     \
  template <int N>                                                      \
  Expr name(NarrowFloat<N> a, const Expr& b) {                          \
    return name(Expr(a), b);                                            \
  }

BROMIDE_OPERATOR(operator+)
BROMIDE_OPERATOR(operator-)
BROMIDE_OPERATOR(operator*)
BROMIDE_OPERATOR(operator/)
BROMIDE_OPERATOR(operator%)
BROMIDE_OPERATOR(operator==)
BROMIDE_OPERATOR(operator!=)
BROMIDE_OPERATOR(operator<)
BROMIDE_OPERATOR(operator<=)
BROMIDE_OPERATOR(operator>)
BROMIDE_OPERATOR(operator>=)
BROMIDE_OPERATOR(min)
BROMIDE_OPERATOR(max)
BROMIDE_INTEGER_OPERATOR(operator&)
BROMIDE_INTEGER_OPERATOR(operator|)
BROMIDE_INTEGER_OPERATOR(operator^)
BROMIDE_INTEGER_OPERATOR(operator<<)
BROMIDE_INTEGER_OPERATOR(operator>>)

#undef BROMIDE_OPERATOR
#undef BROMIDE_INTEGER_OPERATOR

Expr operator-(const Expr& a);
Expr operator!(const Expr& a);
Expr operator~(const Expr& a);
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
inline Expr operator&&(const Expr& a, bool b) { return b ? a && Expr(true) : Expr(false); }
inline Expr operator&&(bool a, const Expr& b) { return b && a; }
inline Expr operator||(const Expr& a, bool b) { return b ? Expr(true) : a || Expr(false); }
inline Expr operator||(bool a, const Expr& b) { return b || a; }

/// These cast `b` to the type of `a` first.
Expr& operator+=(Expr& a, const Expr& b);
Expr& operator-=(Expr& a, const Expr& b);
Expr& operator*=(Expr& a, const Expr& b);
Expr& operator/=(Expr& a, const Expr& b);

// Exact matches, so that std::min and std::max are never chosen for calls.
Expr min(const FuncRef& a, const FuncRef& b);
Expr max(const FuncRef& a, const FuncRef& b);

template <typename A, typename B, typename C, typename... Rest,
          std::enable_if_t<std::is_convertible_v<C, Expr>, int> = 0>
Expr min(A&& a, B&& b, C&& c, Rest&&... rest) {
  if constexpr (std::is_arithmetic_v<std::decay_t<B>> && std::is_arithmetic_v<std::decay_t<C>>) {
    return min(a, b < c ? b : c, rest...);
  } else {
    return min(a, min(b, c, rest...));
  }
}
template <typename A, typename B, typename C, typename... Rest,
          std::enable_if_t<std::is_convertible_v<C, Expr>, int> = 0>
Expr max(A&& a, B&& b, C&& c, Rest&&... rest) {
  if constexpr (std::is_arithmetic_v<std::decay_t<B>> && std::is_arithmetic_v<std::decay_t<C>>) {
    return max(a, b < c ? c : b, rest...);
  } else {
    return max(a, max(b, c, rest...));
  }
}

Expr cast(Type type, const Expr& e);
Expr saturating_cast(Type type, const Expr& e);
Expr reinterpret(Type type, const Expr& e);
/// As the value of a definition: store nothing.
Expr undef(Type type);

template <typename T>
Expr cast(const Expr& e) {
  return cast(type_of<T>(), e);
}
template <typename T>
Expr saturating_cast(const Expr& e) {
  return saturating_cast(type_of<T>(), e);
}
template <typename T>
Expr reinterpret(const Expr& e) {
  return reinterpret(type_of<T>(), e);
}
template <typename T>
Expr undef() {
  return undef(type_of<T>());
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr select(const Expr& condition, const FuncRef& if_true, const FuncRef& if_false);
Tuple select(const Expr& condition, const Tuple& if_true, const Tuple& if_false);
Tuple select(const Tuple& conditions, const Tuple& if_true, const Tuple& if_false);
/// The value after the first condition that holds, else the last argument.
template <typename C0, typename V0, typename C1, typename V1, typename Next, typename... Rest,
          std::enable_if_t<!std::is_pointer_v<V0> && !std::is_null_pointer_v<V0>, int> = 0>
auto select(const C0& c0, const V0& v0, const C1& c1, const V1& v1, const Next& next,
            const Rest&... rest) {
  return select(c0, v0, select(c1, v1, next, rest...));
}
template <typename... Args>
Tuple tuple_select(const Args&... args) {
  return select(args...);
}

Expr mux(const Expr& index, const std::vector<Expr>& values);
Expr mux(const Expr& index, std::initializer_list<Expr> values);
Expr mux(const Expr& index, const Tuple& values);
Tuple mux(const Expr& index, const std::vector<Tuple>& values);

Expr clamp(const Expr& a, const Expr& low, const Expr& high);
/// `a`, which you promise to lie in that range. A broken promise can read outside a buffer.
Expr unsafe_promise_clamped(const Expr& a, const Expr& low, const Expr& high);
Expr lerp(const Expr& from, const Expr& to, const Expr& weight);

Expr abs(const Expr& a);
Expr absd(const Expr& a, const Expr& b);
Expr popcount(const Expr& a);
Expr count_leading_zeros(const Expr& a);
Expr count_trailing_zeros(const Expr& a);
Expr div_round_to_zero(const Expr& a, const Expr& b);
Expr mod_round_to_zero(const Expr& a, const Expr& b);

// Integer arithmetic that is done in a type twice as wide.
Expr widening_add(const Expr& a, const Expr& b);
Expr widening_sub(const Expr& a, const Expr& b);
Expr widening_mul(const Expr& a, const Expr& b);
Expr saturating_add(const Expr& a, const Expr& b);
Expr saturating_sub(const Expr& a, const Expr& b);
Expr halving_add(const Expr& a, const Expr& b);
Expr halving_sub(const Expr& a, const Expr& b);
Expr rounding_halving_add(const Expr& a, const Expr& b);
Expr widening_shift_left(const Expr& a, const Expr& count);
Expr widening_shift_right(const Expr& a, const Expr& count);
/// To the nearest, with ties upwards.
Expr rounding_shift_right(const Expr& a, const Expr& count);
/// These saturate.
Expr mul_shift_right(const Expr& a, const Expr& b, const Expr& count);
Expr rounding_mul_shift_right(const Expr& a, const Expr& b, const Expr& count);
// `a` is twice as wide as `b`.
inline Expr widen_right_add(const Expr& a, const Expr& b) { return a + cast(a.type(), b); }
inline Expr widen_right_sub(const Expr& a, const Expr& b) { return a - cast(a.type(), b); }
inline Expr widen_right_mul(const Expr& a, const Expr& b) { return a * cast(a.type(), b); }

Expr floor(const Expr& a);
Expr ceil(const Expr& a);
Expr round(const Expr& a);
Expr trunc(const Expr& a);
Expr fract(const Expr& a);
Expr sqrt(const Expr& a);
Expr hypot(const Expr& a, const Expr& b);
Expr exp(const Expr& a);
Expr log(const Expr& a);
Expr pow(const Expr& base, const Expr& exponent);
Expr erf(const Expr& a);
Expr sin(const Expr& a);
Expr cos(const Expr& a);
Expr tan(const Expr& a);
Expr asin(const Expr& a);
Expr acos(const Expr& a);
Expr atan(const Expr& a);
Expr atan2(const Expr& y, const Expr& x);
Expr sinh(const Expr& a);
Expr cosh(const Expr& a);
Expr tanh(const Expr& a);
Expr asinh(const Expr& a);
Expr acosh(const Expr& a);
Expr atanh(const Expr& a);
Expr fast_exp(const Expr& a);
Expr fast_log(const Expr& a);
Expr fast_pow(const Expr& base, const Expr& exponent);
Expr fast_inverse(const Expr& a);
Expr fast_inverse_sqrt(const Expr& a);
inline Expr fast_sin(const Expr& a) { return sin(a); }
inline Expr fast_cos(const Expr& a) { return cos(a); }
Expr is_nan(const Expr& a);
Expr is_inf(const Expr& a);
Expr is_finite(const Expr& a);

Expr strict_float(const Expr& a);
Expr likely(const Expr& a);
inline Expr likely_if_innermost(const Expr& a) { return likely(a); }

/// Each call in C++ makes a new stream, indexed by the coordinates of the definition that uses it.
Expr random_float(const Expr& seed = Expr());
Expr random_int(const Expr& seed = Expr());
Expr random_uint(const Expr& seed = Expr());

/// The first item. Computing it prints all the items on a line.
Expr print_when(const Expr& condition, const std::vector<Expr>& items);
inline Expr print(const std::vector<Expr>& items) { return print_when(Expr(true), items); }
template <typename... Rest>
Expr print_when(const Expr& condition, const Expr& first, const Rest&... rest) {
  return print_when(condition, std::vector<Expr>{first, detail::to_value(rest)...});
}
template <typename... Rest>
Expr print(const Expr& first, const Rest&... rest) {
  return print_when(Expr(true), first, rest...);
}

/// `value`. A call for which the condition fails is refused, with the other items as the message.
/// The condition and the items may use only parameters and the shapes of buffers.
Expr require(const Expr& condition, const std::vector<Expr>& value_then_items);
template <typename... Items>
Expr require(const Expr& condition, const Expr& value, const Items&... items) {
  return require(condition, std::vector<Expr>{value, detail::to_value(items)...});
}
template <typename... Keys>
Expr memoize_tag(const Expr& value, const Keys&...) {
  return value;
}

namespace detail {
/// The constant that `e` comes to, or else `e`.
Expr folded(const Expr& e);
/// Whether `e` is an integer constant, and which.
bool is_integer_constant(const Expr& e, int64_t& value);
bool is_constant(const Expr& e);
}  // namespace detail

namespace ConciseCasts {

#define BROMIDE_CONCISE_CAST(name, type)                    \
  inline Expr name(const Expr& e) { return cast(type, e); } \
  inline Expr name##_sat(const Expr& e) { return saturating_cast(type, e); }
BROMIDE_CONCISE_CAST(u8, UInt(8))
BROMIDE_CONCISE_CAST(u16, UInt(16))
BROMIDE_CONCISE_CAST(u32, UInt(32))
BROMIDE_CONCISE_CAST(u64, UInt(64))
BROMIDE_CONCISE_CAST(i8, Int(8))
BROMIDE_CONCISE_CAST(i16, Int(16))
BROMIDE_CONCISE_CAST(i32, Int(32))
BROMIDE_CONCISE_CAST(i64, Int(64))
BROMIDE_CONCISE_CAST(f16, Float(16))
BROMIDE_CONCISE_CAST(bf16, BFloat(16))
BROMIDE_CONCISE_CAST(f32, Float(32))
BROMIDE_CONCISE_CAST(f64, Float(64))
#undef BROMIDE_CONCISE_CAST

}  // namespace ConciseCasts
}  // namespace bromide
