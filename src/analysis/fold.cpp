#include "analysis/fold.h"

#include <bromide/float16.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
using ir::Op;
__extension__ using Wide = __int128;  // holds every value of every integer type

Wide wide_value(const Expr& e) {
  return e.type().is_uint() ? Wide{static_cast<uint64_t>(e->index)} : Wide{e->index};
}

Expr wrap(Type type, Wide value) { return ir::make_int(type, static_cast<int64_t>(value)); }

Expr saturate(Type type, Wide value) {
  return wrap(type, std::clamp(value, wide_value(lowest_of(type)), wide_value(highest_of(type))));
}

double largest_finite(Type type) {
  if (type.is_bfloat()) return bfloat16_t::make_from_bits(0x7F7F);
  if (type.bits() == 16) return 65504;
  return type.bits() == 32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Expr fold_cast(Type type, const Expr& operand, bool saturating) {
  const auto real = ir::as_float(operand);
  if (type.is_float()) {
    // Going through double would round a 64-bit integer twice.
    double value = real                ? *real
                   : type.bits() == 32 ? static_cast<float>(wide_value(operand))
                                       : static_cast<double>(wide_value(operand));
    if (saturating) value = std::clamp(value, -largest_finite(type), largest_finite(type));
    return ir::make_float(type, value);
  }
  if (type.is_bool() && !saturating) return ir::make_bool(real ? *real != 0 : operand->index != 0);
  if (real) {
    return saturate(type,
                    std::isnan(*real) ? 0 : static_cast<Wide>(std::clamp(*real, -1e30, 1e30)));
  }
  return saturating ? saturate(type, wide_value(operand)) : wrap(type, wide_value(operand));
}

Expr fold_reinterpret(const Expr& node) {
  const Type from = node[0].type();
  const Type to = node.type();
  int64_t bits = node[0]->index;
  if (const auto real = ir::as_float(node[0]); real && from.bits() < 64) {
    bits = from.bits() == 32  ? std::bit_cast<uint32_t>(static_cast<float>(*real))
           : from.is_bfloat() ? bfloat16_t(*real).to_bits()
                              : float16_t(*real).to_bits();
  }
  if (!to.is_float()) return ir::make_int(to, bits);
  const auto low = static_cast<uint16_t>(bits);
  const double value = to.bits() == 64   ? std::bit_cast<double>(bits)
                       : to.bits() == 32 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                       : to.is_bfloat()  ? static_cast<float>(bfloat16_t::make_from_bits(low))
                                         : static_cast<float>(float16_t::make_from_bits(low));
  // A constant would lose the NaN's payload.
  return std::isnan(value) ? node : ir::make_float(to, value);
}

Expr shift_left(Type type, Wide value, Wide count) {
  if (count >= type.bits()) return wrap(type, 0);
  if (count >= 0) return wrap(type, static_cast<uint64_t>(value) << static_cast<int>(count));
  return wrap(type, value >> static_cast<int>(std::min<Wide>(-count, 64)));
}

Expr fold_integer(const Expr& node) {
  const Type type = node.type();
  const int width = node[0].type().bits();
  const Wide a = wide_value(node[0]);
  const Wide b = node->args.size() > 1 ? wide_value(node[1]) : 0;
  const uint64_t bits = static_cast<uint64_t>(a) << (64 - width) >> (64 - width);
  const auto remainder = [&] { return a % b < 0 ? a % b + (b < 0 ? -b : b) : a % b; };
  switch (node.op()) {
    case Op::Add: return wrap(type, a + b);
    case Op::Sub: return wrap(type, a - b);
    case Op::Mul: return wrap(type, static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
    case Op::Div: return wrap(type, b == 0 ? 0 : (a - remainder()) / b);
    case Op::Mod: return wrap(type, b == 0 ? 0 : remainder());
    case Op::Min: return wrap(type, std::min(a, b));
    case Op::Max: return wrap(type, std::max(a, b));
    case Op::Neg: return wrap(type, -a);
    case Op::Eq: return ir::make_bool(a == b);
    case Op::Ne: return ir::make_bool(a != b);
    case Op::Lt: return ir::make_bool(a < b);
    case Op::Le: return ir::make_bool(a <= b);
    case Op::And:
    case Op::BitAnd: return wrap(type, a & b);
    case Op::Or:
    case Op::BitOr: return wrap(type, a | b);
    case Op::BitXor: return wrap(type, a ^ b);
    case Op::Not:
    case Op::BitNot: return wrap(type, ~a);
    case Op::Shl: return shift_left(type, a, b);
    case Op::Shr: return shift_left(type, a, -b);
    case Op::Popcount: return wrap(type, std::popcount(bits));
    case Op::CountLeadingZeros: return wrap(type, std::countl_zero(bits) - (64 - width));
    case Op::CountTrailingZeros: return wrap(type, std::min(std::countr_zero(bits), width));
    case Op::Abs:
    case Op::Absd: return wrap(type, a < b ? b - a : a - b);
    default: return node;
  }
}

template <typename Real>
Expr fold_real(const Expr& node) {
  const Type type = node.type();
  const auto operand = [&](size_t i) {
    return i < node->args.size() ? static_cast<Real>(*ir::as_float(node[i])) : Real{0};
  };
  const Real a = operand(0);
  const Real b = operand(1);
  const auto value = [&](Real result) { return ir::make_float(type, result); };
  switch (node.op()) {
    case Op::Add: return value(a + b);
    case Op::Sub: return value(a - b);
    case Op::Mul: return value(a * b);
    case Op::Div: return value(a / b);
    case Op::Mod: return value(a - b * std::floor(a / b));
    case Op::Min: return value(std::fmin(a, b));
    case Op::Max: return value(std::fmax(a, b));
    case Op::Neg: return value(-a);
    case Op::Eq: return ir::make_bool(a == b);
    case Op::Ne: return ir::make_bool(a != b);
    case Op::Lt: return ir::make_bool(a < b);
    case Op::Le: return ir::make_bool(a <= b);
    case Op::Abs:
    case Op::Absd: return value(a == b ? 0 : std::fabs(a - b));
    case Op::Lerp: return value(a * (1 - operand(2)) + b * operand(2));
    case Op::Floor: return value(std::floor(a));
    case Op::Ceil: return value(std::ceil(a));
    case Op::Round: return value(std::nearbyint(a));
    case Op::Trunc: return value(std::trunc(a));
    case Op::Sqrt: return value(std::sqrt(a));
    case Op::FastExp:
    case Op::Exp: return value(std::exp(a));
    case Op::FastLog:
    case Op::Log: return value(std::log(a));
    case Op::FastPow:
    case Op::Pow: return value(a == 0 && b != 0 ? 0 : std::pow(a, b));
    case Op::Sin: return value(std::sin(a));
    case Op::Cos: return value(std::cos(a));
    case Op::Tan: return value(std::tan(a));
    case Op::Asin: return value(std::asin(a));
    case Op::Acos: return value(std::acos(a));
    case Op::Atan: return value(std::atan(a));
    case Op::Atan2: return value(std::atan2(a, b));
    case Op::Sinh: return value(std::sinh(a));
    case Op::Cosh: return value(std::cosh(a));
    case Op::Tanh: return value(std::tanh(a));
    case Op::Asinh: return value(std::asinh(a));
    case Op::Acosh: return value(std::acosh(a));
    case Op::Atanh: return value(std::atanh(a));
    case Op::Erf: return value(std::erf(a));
    case Op::FastInverse: return value(1 / a);
    case Op::FastInverseSqrt: return value(1 / std::sqrt(a));
    case Op::IsNan: return ir::make_bool(std::isnan(a));
    case Op::IsInf: return ir::make_bool(std::isinf(a));
    default: return node;
  }
}

}  // namespace

Expr fold(const Expr& node) {
  if (node->args.empty()) return node;
  for (const Expr& arg : node->args) {
    if (arg.op() != Op::Const) return node;
  }
  switch (node.op()) {
    case Op::Cast: return fold_cast(node.type(), node[0], false);
    case Op::SaturatingCast: return fold_cast(node.type(), node[0], true);
    case Op::Reinterpret: return fold_reinterpret(node);
    case Op::Select: return node[node[0]->index != 0 ? 1 : 2];
    case Op::Likely:
    case Op::StrictFloat:
    case Op::PromiseClamped: return node[0];
    default: break;
  }
  const Type operands = node[0].type();
  if (!operands.is_float()) return fold_integer(node);
  return operands.bits() == 64 ? fold_real<double>(node) : fold_real<float>(node);
}

int64_t euclid_div(int64_t a, int64_t b) {
  return b == 0 ? 0 : static_cast<int64_t>((Wide{a} - euclid_mod(a, b)) / b);
}

int64_t euclid_mod(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  const int64_t remainder = a % b;
  return remainder >= 0 ? remainder : b < 0 ? remainder - b : remainder + b;
}

Expr expand_saturating_cast(const Expr& node) {
  const Type to = node.type();
  const Type from = node[0].type();
  Expr value = node[0];
  if (to.is_float()) {
    // Rounding may overflow, so the clamp comes after it; selects keep a NaN.
    value = ir::cast(to, value);
    const Expr most = ir::make_float(to, largest_finite(to));
    const Expr least = ir::make_float(to, -largest_finite(to));
    return ir::select(ir::lt(most, value), most, ir::select(ir::lt(value, least), least, value));
  }
  if (from.is_float())
    return to.is_bool() ? ir::le(ir::make_float(from, 1), value) : ir::cast(to, value);
  if (wide_value(highest_of(to)) < wide_value(highest_of(from))) {
    value = min(value, wrap(from, wide_value(highest_of(to))));
  }
  if (wide_value(lowest_of(to)) > wide_value(lowest_of(from))) {
    value = max(value, wrap(from, wide_value(lowest_of(to))));
  }
  return ir::cast(to, value);
}

Expr lowest_of(Type type) {
  if (type.is_float()) return ir::make_float(type, -std::numeric_limits<double>::infinity());
  return wrap(type, type.is_int() ? Wide{1} << (type.bits() - 1) : 0);
}

Expr highest_of(Type type) {
  if (type.is_float()) return ir::make_float(type, std::numeric_limits<double>::infinity());
  return wrap(type, (Wide{1} << (type.bits() - (type.is_int() ? 1 : 0))) - 1);
}

}  // namespace bromide::analysis
