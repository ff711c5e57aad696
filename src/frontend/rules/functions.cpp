#include "frontend/rules/functions.h"

#include "frontend/rules/messages.h"

namespace bromide::rules {

using ir::Expr;
using ir::Op;

namespace {

Expr as_floating(const Expr& e) {
  check_operand(e);
  return e.type().is_float() ? e : cast(Float(32), e);
}

bool is_signed_constant(const Expr& e) { return e.op() == Op::Const && e.type().is_int(); }

// A signed integer constant takes the type of the other value, unchecked.
std::pair<Expr, Expr> match_constants(Expr a, Expr b, std::string_view what) {
  check_operand(a);
  check_operand(b);
  if (is_signed_constant(a)) a = cast(b.type(), a);
  if (is_signed_constant(b)) b = cast(a.type(), b);
  if (a.type() != b.type()) {
    fail(what, " must have one type, but they are ", a.type(), " and ", b.type(),
         ". Cast one of them.");
  }
  return {a, b};
}

Expr whole_power(const Expr& base, uint64_t exponent) {
  if (exponent == 0) return ir::make_int(base.type(), 1);
  if (exponent == 1) return base;
  const Expr root = whole_power(base, exponent / 2);
  const Expr square = binary(Op::Mul, root, root);
  return exponent % 2 == 0 ? square : binary(Op::Mul, square, base);
}

Expr integer_power(const Expr& base, int64_t exponent) {
  const auto bits = static_cast<uint64_t>(exponent);
  if (exponent >= 0) return whole_power(base, bits);
  return binary(Op::Div, ir::make_int(base.type(), 1), whole_power(base, 0 - bits));
}

Expr bound_for(const Expr& a, const Expr& bound, std::string_view function) {
  check_operand(a);
  Expr converted = lossless_cast(a.type(), bound);
  if (!converted) {
    fail("a bound of ", function, " is ", bound.type(), " and does not fit ", a.type(),
         ", the type of the value. Cast the value to a wider type, or the bound to ", a.type(),
         ".");
  }
  return converted;
}

Expr lerp_floats(const Expr& from, const Expr& to, const Expr& weight) {
  const Type type = from.type();
  if (weight.type().is_float()) return ir::make(Op::Lerp, type, {from, to, cast(type, weight)});
  const Type wide = type.bits() == 64 ? type : Float(32);
  const Expr one = cast(wide, highest_of(weight.type()));
  return lerp_floats(from, to, binary(Op::Div, cast(wide, weight), one));
}

// The weight as a fraction of the highest value of `type`.
Expr rescale_weight(Type type, const Expr& weight) {
  const Type from = weight.type();
  if (from.is_float()) {
    const Type real = type.bits() == 32 || from.bits() == 64 ? Float(64) : Float(32);
    return cast(type, binary(Op::Mul, cast(real, weight), cast(real, highest_of(type))));
  }
  if (from == type) return weight;
  if (from.bits() > type.bits()) {
    return cast(type, binary(Op::Div, weight, binary(Op::Div, highest_of(from), highest_of(type))));
  }
  const int64_t factor = highest_of(type)->index / highest_of(from)->index;
  return binary(Op::Mul, cast(type, weight), ir::make_int(type, factor));
}

Expr lerp_unsigned(const Expr& from, const Expr& to, const Expr& weight) {
  const Type type = from.type();
  const Type wide = type.widen();
  const Expr one = cast(wide, highest_of(type));
  const Expr share = cast(wide, rescale_weight(type, weight));
  Expr total = binary(Op::Mul, cast(wide, from), binary(Op::Sub, one, share));
  total = binary(Op::Add, total, binary(Op::Mul, cast(wide, to), share));
  total = binary(Op::Add, total, ir::make_int(wide, one->index / 2));
  return cast(type, binary(Op::Div, total, one));
}

Expr lerp_integers(const Expr& from, const Expr& to, const Expr& weight) {
  const Type type = from.type();
  if (type.bits() > 32) fail("lerp takes integers of up to 32 bits, not ", type, ".");
  if (const auto constant = ir::as_float(weight); constant && !(*constant >= 0 && *constant <= 1)) {
    fail("the weight of an integer lerp must lie between 0 and 1, but it is ", *constant, ".");
  }
  if (type.is_bool()) {
    const Type scale = weight.type();
    const auto half = static_cast<int64_t>(static_cast<uint64_t>(highest_of(scale)->index) / 2);
    const Expr middle = scale.is_float() ? ir::make_float(scale, 0.5) : ir::make_int(scale, half);
    return select(binary(Op::Lt, middle, weight), to, from);
  }
  if (type.is_uint()) return lerp_unsigned(from, to, weight);
  const Type plain = type.with_code(Type::UInt);
  const auto flip_sign = [&](const Expr& e) {
    return binary(Op::BitXor, cast(plain, e), cast(plain, lowest_of(type)));
  };
  return cast(type, flip_sign(lerp_unsigned(flip_sign(from), flip_sign(to), weight)));
}

}  // namespace

Expr function(Op op, const Expr& a) {
  check_operand(a);
  const Type type = a.type();
  switch (op) {
    case Op::Likely:
    case Op::StrictFloat: return ir::make(op, type, {a});
    case Op::Abs:
      if (type.is_bool()) return a;
      return ir::make(op, type.is_int() ? type.with_code(Type::UInt) : type, {a});
    case Op::Popcount:
    case Op::CountLeadingZeros:
    case Op::CountTrailingZeros:
      if (type.is_float() || type.is_bool()) {
        fail(ir::op_name(op), " needs an integer, but its argument is ", type, ".");
      }
      return ir::make(op, type, {a});
    case Op::IsNan:
    case Op::IsInf:
      if (!type.is_float())
        fail(ir::op_name(op), " needs a float, but its argument is ", type, ".");
      return ir::make(op, Bool(), {a});
    case Op::FastExp:
    case Op::FastLog:
    case Op::FastInverse:
    case Op::FastInverseSqrt:
      if (type != Float(32)) {
        fail(ir::op_name(op), " needs f32, but its argument is ", type, ". Cast it.");
      }
      return ir::make(op, type, {a});
    default: {
      const Expr real = as_floating(a);
      return ir::make(op, real.type(), {real});
    }
  }
}

Expr function(Op op, const Operand& a, const Operand& b) {
  check_operand(a.expr);
  check_operand(b.expr);
  if (op == Op::Absd) {
    const auto [left, right] = promote(a.expr, b.expr);
    const Type type = left.type();
    if (type.is_bool()) return binary(Op::Ne, left, right);
    return ir::make(op, type.is_int() ? type.with_code(Type::UInt) : type, {left, right});
  }
  if (op != Op::Atan2 && is_signed_constant(b.expr)) return integer_power(a.expr, b.expr->index);
  const Expr first = op == Op::FastPow ? cast(Float(32), a.expr) : as_floating(a.expr);
  return ir::make(op, first.type(), {first, cast(first.type(), b.expr)});
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  check_operand(condition);
  const Expr test = is_signed_constant(condition) ? cast(Bool(), condition) : condition;
  if (!test.type().is_bool()) {
    fail("the condition of select must be bool, but it is ", test.type(),
         ". Compare it with zero.");
  }
  const auto [yes, no] = match_constants(if_true, if_false, "the values of select");
  return ir::make(Op::Select, yes.type(), {test, yes, no});
}

Expr mux(const Expr& index, const std::vector<Expr>& values) {
  check_operand(index);
  if (index.type().is_float()) fail("the index of mux must be an integer, not ", index.type(), ".");
  if (values.empty()) fail("mux needs at least one value.");
  Expr result = values.back();
  check_operand(result);
  for (size_t i = values.size() - 1; i-- > 0;) {
    check_operand(values[i]);
    if (values[i].type() != result.type()) {
      fail("the values of mux must have one type, but value ", i, " is ", values[i].type(),
           " and the last is ", result.type(), ". Cast one of them.");
    }
    const Expr position = ir::make_i32(static_cast<int64_t>(i));
    if (!represents(index.type(), position)) continue;
    result = select(binary(Op::Eq, index, {position, true}), values[i], result);
  }
  return result;
}

Expr clamp(const Expr& a, const Expr& low, const Expr& high) {
  const Expr floor = bound_for(a, low, "clamp");
  return binary(Op::Max, binary(Op::Min, a, bound_for(a, high, "clamp")), floor);
}

Expr promise_clamped(const Expr& a, const Expr& low, const Expr& high) {
  const std::string_view name = ir::op_name(Op::PromiseClamped);
  check_operand(a);
  const Expr floor = low ? bound_for(a, low, name) : lowest_of(a.type());
  const Expr ceiling = high ? bound_for(a, high, name) : highest_of(a.type());
  return ir::make(Op::PromiseClamped, a.type(), {a, floor, ceiling});
}

Expr lerp(const Expr& from, const Expr& to, const Expr& weight) {
  const auto [a, b] = match_constants(from, to, "the endpoints of lerp");
  check_operand(weight);
  if (weight.type().is_int()) {
    fail("the weight of lerp must be a float or unsigned, but it is ", weight.type(), ". Cast it.");
  }
  return a.type().is_float() ? lerp_floats(a, b, weight) : lerp_integers(a, b, weight);
}

Expr is_finite(const Expr& a) {
  return unary(Op::Not, binary(Op::Or, function(Op::IsNan, a), function(Op::IsInf, a)));
}

Expr fract(const Expr& a) { return binary(Op::Sub, a, function(Op::Trunc, a)); }

Expr hypot(const Expr& a, const Expr& b) {
  return function(Op::Sqrt, binary(Op::Add, binary(Op::Mul, a, a), binary(Op::Mul, b, b)));
}

Expr undef(Type type) {
  check_value_type(type);
  return ir::make(Op::Undef, type, {});
}

Expr text(std::string content) { return ir::make_symbol(Op::Text, Handle(), std::move(content)); }

Expr print_when(const Expr& condition, const std::vector<Expr>& items) {
  check_operand(condition);
  if (!condition.type().is_bool()) {
    fail("the condition of print_when must be bool, but it is ", condition.type(), ".");
  }
  if (items.empty()) fail("print needs a value.");
  check_operand(items[0]);
  std::vector<Expr> args{items[0], condition};
  for (const Expr& item : items) {
    if (!item || item.op() != Op::Text) check_operand(item);
    args.push_back(item);
  }
  return ir::make(Op::Print, items[0].type(), std::move(args));
}

Expr random(Type type, const Expr& seed, int64_t call_site) {
  Expr start = ir::make_i32(0);
  if (seed) {
    check_operand(seed);
    if (seed.type().is_float() || seed.type().bits() > 32) {
      fail("a random seed must be an integer of up to 32 bits, but it is ", seed.type(), ".");
    }
    // Small seeds would otherwise cancel the small differences between call sites.
    start =
        cast(Int(32), binary(Op::Mul, cast(UInt(32), seed), ir::make_int(UInt(32), 0x85EBCA6B)));
  }
  Expr bits = ir::make({.op = Op::Random, .type = UInt(32), .args = {start}, .index = ~call_site});
  if (type.is_uint()) return bits;
  if (type.is_int()) return cast(type, bits);
  const Expr top = cast(type, binary(Op::Shr, bits, Operand::literal(8)));
  return binary(Op::Mul, top, ir::make_float(type, 0x1p-24));
}

bool is_unbound_random(const Expr& e) { return e.op() == Op::Random && e->index < 0; }

Expr bind_random(const Expr& node, const std::vector<Expr>& variables) {
  std::vector<Expr> args = node->args;
  args.insert(args.end(), variables.begin(), variables.end());
  return ir::make({.op = Op::Random, .type = UInt(32), .args = args, .index = ~node->index});
}

}  // namespace bromide::rules
