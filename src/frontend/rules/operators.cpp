#include "frontend/rules/operators.h"

#include <algorithm>
#include <cmath>

#include "analysis/fold.h"
#include "frontend/rules/messages.h"
#include "ir/visit.h"

namespace bromide::rules {

using ir::Expr;
using ir::Op;

namespace {

// Bounds the work that each new node may spend on looking below itself.
constexpr int kLookDepth = 8;

// A long double holds every 64-bit integer on most hosts; elsewhere the answers stay conservative
// for all but the last bits of the widest types.
using Real = long double;

Real value_of(const Expr& constant) {
  if (constant.type().is_float()) return *ir::as_float(constant);
  return constant.type().is_int() ? static_cast<Real>(constant->index)
                                  : static_cast<Real>(static_cast<uint64_t>(constant->index));
}

std::string text_of(const Expr& constant) {
  return constant.type().is_int() ? concat(constant->index)
                                  : concat(static_cast<uint64_t>(constant->index));
}

struct Range {
  Real low, high;
  bool holds(const Range& other) const { return low <= other.low && other.high <= high; }
};

// The integers that a type holds without a gap.
Range integers_of(Type type) {
  if (type.is_float()) {
    const int digits = type.is_bfloat() ? 8 : type.bits() == 16 ? 11 : type.bits() == 32 ? 24 : 53;
    return {-std::ldexp(Real{1}, digits), std::ldexp(Real{1}, digits)};
  }
  return {value_of(lowest_of(type)), value_of(highest_of(type))};
}

Range range_of(const Expr& e, int depth);

Range unwrapped_range_of(const Expr& e, int depth) {
  if (e.op() == Op::Cast && !e[0].type().is_float()) return range_of(e[0], depth - 1);
  const size_t count = e->args.size();
  if (e.op() == Op::Call || count < 2 || e[count - 1].type().is_float()) {
    return integers_of(e.type());
  }
  const Range a = range_of(e[count - 2], depth - 1);
  const Range b = range_of(e[count - 1], depth - 1);
  switch (e.op()) {
    case Op::Add: return {a.low + b.low, a.high + b.high};
    case Op::Sub: return {a.low - b.high, a.high - b.low};
    case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::Select: return {std::min(a.low, b.low), std::max(a.high, b.high)};
    case Op::Mod: return {0, std::max({-b.low, b.high, Real{1}}) - 1};
    case Op::Mul: {
      const auto [low, high] =
          std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    case Op::BitAnd: return b.low >= 0 ? Range{0, b.high} : integers_of(e.type());
    case Op::Div:
    case Op::Shr: {
      if (b.low != b.high || b.low <= 0) break;
      const Real divisor = e.op() == Op::Div ? b.low : std::exp2(std::min(b.low, Real{64}));
      return {std::floor(a.low / divisor), std::floor(a.high / divisor)};
    }
    default: break;
  }
  return integers_of(e.type());
}

Range range_of(const Expr& e, int depth) {
  if (e.op() == Op::Const) return {value_of(e), value_of(e)};
  const Range whole = integers_of(e.type());
  if (depth == 0) return whole;
  const Range range = unwrapped_range_of(e, depth);
  return whole.holds(range) ? range : whole;
}

Expr adopt(Type type, const Expr& literal) {
  if (!represents(type, literal)) {
    fail("the constant ", text_of(literal), " does not fit ", type,
         ", the type of the other operand. Cast that operand to a wider type.");
  }
  return cast(type, literal);
}

std::pair<Expr, Expr> adopt_literal(const Operand& a, const Operand& b) {
  check_operand(a.expr);
  check_operand(b.expr);
  if (a.is_literal && !b.is_literal) return {adopt(b.expr.type(), a.expr), b.expr};
  if (b.is_literal && !a.is_literal) return {a.expr, adopt(a.expr.type(), b.expr)};
  return {a.expr, b.expr};
}

Type common_type(Type a, Type b) {
  if (a == b) return a;
  if (a.is_float() != b.is_float()) return a.is_float() ? a : b;
  const int bits = std::max(a.bits(), b.bits());
  if (a.is_float()) return Float(std::max(bits, 32));
  return a.is_uint() && b.is_uint() ? UInt(bits) : Int(bits);
}

void check_overflow(Op op, const Expr& left, const Expr& right) {
  const Type type = left.type();
  if (!type.is_int() || type.bits() < 32) return;
  const Expr a = constant_of(left);
  const Expr b = a ? constant_of(right) : Expr();
  if (!b) return;
  int64_t exact = 0;
  const bool overflows = op == Op::Add   ? __builtin_add_overflow(a->index, b->index, &exact)
                         : op == Op::Sub ? __builtin_sub_overflow(a->index, b->index, &exact)
                                         : __builtin_mul_overflow(a->index, b->index, &exact);
  if (overflows || ir::make_int(type, exact)->index != exact) {
    fail(a->index, " ", ir::op_name(op), " ", b->index, " overflows ", type,
         ". Use a wider type, or an unsigned one, which wraps.");
  }
}

// One-bit arithmetic, in the operations that back ends have for truth values.
Expr boolean_arithmetic(Op op, const Expr& a, const Expr& b) {
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::BitXor: return ir::make(Op::Ne, Bool(), {a, b});
    case Op::Max:
    case Op::BitOr: return ir::make(Op::Or, Bool(), {a, b});
    case Op::Mod: return ir::make_bool(false);
    default: return ir::make(Op::And, Bool(), {a, b});
  }
}

Expr arithmetic(Op op, const Operand& left, const Operand& right) {
  const auto [a, b] = promote(left, right);
  if (a.type().is_bool()) return boolean_arithmetic(op, a, b);
  if (op == Op::Add || op == Op::Sub || op == Op::Mul) check_overflow(op, a, b);
  return ir::make(op, a.type(), {a, b});
}

void check_integer(Op op, const Expr& e) {
  check_operand(e);
  if (e.type().is_float()) {
    fail("'", ir::op_name(op), "' needs integers, but an operand is ", e.type(),
         ". Cast it, or use reinterpret to reach its bits.");
  }
}

void check_bool(Op op, const Expr& e) {
  check_operand(e);
  if (!e.type().is_bool()) {
    fail("'", ir::op_name(op), "' needs bool, but an operand is ", e.type(),
         ". Compare it with zero.");
  }
}

Expr bitwise(Op op, const Operand& left, const Operand& right) {
  check_integer(op, left.expr);
  check_integer(op, right.expr);
  const auto [a, b] = adopt_literal(left, right);
  if (a.type().is_int() != b.type().is_int()) {
    fail("'", ir::op_name(op), "' needs operands of equal signedness, but they are ", a.type(),
         " and ", b.type(), ". Cast one of them.");
  }
  return arithmetic(op, a, b);
}

Expr shift(Op op, const Expr& value, const Operand& count) {
  check_integer(op, value);
  check_integer(op, count.expr);
  int bits = std::max(value.type().bits(), 8);
  Expr places = count.expr;
  if (count.is_literal) {
    places = adopt(value_of(places) < 0 ? Int(bits) : UInt(bits), places);
  }
  bits = std::max(bits, places.type().bits());
  const Type type = value.type().with_bits(bits);
  return ir::make(op, type, {cast(type, value), cast(places.type().with_bits(bits), places)});
}

}  // namespace

void check_value_type(Type type) {
  const int bits = type.bits();
  const bool whole_bytes = bits == 8 || bits == 16 || bits == 32 || bits == 64;
  const bool valid = type.is_bfloat()  ? bits == 16
                     : type.is_float() ? whole_bytes && bits != 8
                                       : type.is_bool() || (whole_bytes && !type.is_handle());
  if (!valid || !type.is_scalar()) {
    fail("values cannot have the type ", type,
         ". The types are bool, u8 to u64, i8 to i64, f16, bf16, f32 and f64.");
  }
}

void check_operand(const Expr& e) {
  if (!e) fail("an undefined Expr is used as a value. Assign something to it first.");
  if (e.op() == Op::Text) fail("text can only be an argument of print, and not the first.");
  if (e.type().is_handle()) fail("handles cannot be used in expressions.");
}

Expr constant_of(const Expr& e) {
  if (e.op() == Op::Const) return e;
  if (e->variables != 0 || e->reads_memory || e->depth > kLookDepth) return {};
  Expr folded = ir::rewrite(e, [](const Expr& node) { return analysis::fold(node); });
  return folded.op() == Op::Const ? folded : Expr();
}

bool represents(Type type, const Expr& constant) {
  const Real value = value_of(constant);
  if (std::isnan(value)) return type.is_float();
  if (type.is_float()) return value_of(cast(type, constant)) == value;
  return value == std::floor(value) && integers_of(type).holds({value, value});
}

Expr lowest_of(Type type) {
  check_value_type(type);
  return analysis::lowest_of(type);
}

Expr highest_of(Type type) {
  check_value_type(type);
  return analysis::highest_of(type);
}

Expr cast(Type type, const Expr& e) {
  check_operand(e);
  check_value_type(type);
  if (e.type() == type) return e;
  if (e.op() == Op::Undef) return ir::make(Op::Undef, type, {});
  const Expr node = ir::make(Op::Cast, type, {e});
  return e.op() == Op::Const ? analysis::fold(node) : node;
}

Expr saturating_cast(Type type, const Expr& e) {
  check_operand(e);
  check_value_type(type);
  if (type.is_bool()) return binary(Op::Le, Operand::literal(1), e);
  if (e.type().is_bool()) return cast(type, e);
  return ir::make(Op::SaturatingCast, type, {e});
}

Expr reinterpret(Type type, const Expr& e) {
  check_operand(e);
  check_value_type(type);
  if (type.bits() != e.type().bits()) {
    fail("reinterpret needs types of equal width, but ", e.type(), " and ", type, " differ.");
  }
  return ir::make(Op::Reinterpret, type, {e});
}

Expr lossless_cast(Type type, const Expr& e) {
  check_operand(e);
  const Type from = e.type();
  if (from == type) return e;
  if (const Expr constant = constant_of(e)) {
    return represents(type, constant) ? cast(type, constant) : Expr();
  }
  const bool fits = from.is_float() ? type.is_float() && type.bits() > from.bits()
                                    : integers_of(type).holds(range_of(e, kLookDepth));
  if (fits) return cast(type, e);
  const bool widened = e.op() == Op::Cast && from.is_float() && e[0].op() != Op::Cast &&
                       lossless_cast(from, e[0]) == e;
  return widened ? lossless_cast(type, e[0]) : Expr();
}

Expr as_index(const Expr& e, std::string_view what) {
  check_operand(e);
  const Type type = e.type();
  if (type != Int(32) && (type.is_float() || type.bits() >= 32)) {
    fail(what, " is ", type, ", which does not convert to i32 by itself. Cast it.");
  }
  return cast(Int(32), e);
}

std::pair<Expr, Expr> promote(const Operand& a, const Operand& b) {
  const auto [left, right] = adopt_literal(a, b);
  const Type type = common_type(left.type(), right.type());
  return {cast(type, left), cast(type, right)};
}

Expr unary(Op op, const Expr& a) {
  check_operand(a);
  if (op == Op::Not) check_bool(op, a);
  if (op == Op::BitNot) check_integer(op, a);
  if (!a.type().is_bool()) return ir::make(op, a.type(), {a});
  return op == Op::Neg ? a : ir::make(Op::Not, Bool(), {a});
}

Expr binary(Op op, const Operand& a, const Operand& b) {
  switch (op) {
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le: {
      const auto [left, right] = promote(a, b);
      return ir::make(op, Bool(), {left, right});
    }
    case Op::And:
    case Op::Or:
      check_bool(op, a.expr);
      check_bool(op, b.expr);
      return ir::make(op, Bool(), {a.expr, b.expr});
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return bitwise(op, a, b);
    case Op::Shl:
    case Op::Shr: return shift(op, a.expr, b);
    default: return arithmetic(op, a, b);
  }
}

}  // namespace bromide::rules
