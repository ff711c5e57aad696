#include "reference/lanes.h"

#include <bromide/float16.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdio>

#include "support/check.h"
#include "support/text.h"

namespace bromide::reference {
namespace {

using ir::Op;

// Runs a rule over the lanes. Operands that the operation lacks repeat the first.
struct Batch {
  const Lane* __restrict a;
  const Lane* __restrict b;
  const Lane* __restrict c;
  Lane* __restrict out;
  int count;

  template <typename Rule>
  void bits(Rule rule) const {
    for (int i = 0, n = count; i < n; ++i) out[i].u = static_cast<uint64_t>(rule(a[i], b[i]));
  }
  template <typename Rule>
  void reals(Rule rule) const {
    for (int i = 0, n = count; i < n; ++i) out[i].f = rule(a[i].f, b[i].f);
  }
};

uint64_t mask_of(Type type) { return ~uint64_t{0} >> (64 - type.bits()); }
uint64_t highest(Type type) { return type.is_int() ? mask_of(type) >> 1 : mask_of(type); }
int64_t lowest(Type type) { return type.is_int() ? -static_cast<int64_t>(highest(type)) - 1 : 0; }

// Brings a result back into its type.
struct Wrap {
  uint64_t mask, sign;
  explicit Wrap(Type type) : mask(mask_of(type)), sign(type.is_int() ? highest(type) + 1 : 0) {}
  uint64_t operator()(uint64_t value) const { return ((value & mask) ^ sign) - sign; }
};

double single(double value) { return static_cast<float>(value); }

void round_lanes(Type type, Lane* lanes, int count) {
  if (type.bits() == 64) return;
  for (int i = 0; i < count; ++i) lanes[i].f = single(lanes[i].f);
  if (type.bits() == 32) return;
  for (int i = 0; i < count; ++i) lanes[i].f = round_to(type, lanes[i].f);
}

uint64_t euclidean_quotient(Lane a, Lane b) {
  if (b.i == 0) return 0;
  if (b.i == -1) return 0 - a.u;
  const int64_t quotient = a.i / b.i;
  if (a.i % b.i >= 0) return quotient;
  return b.i > 0 ? quotient - 1 : quotient + 1;
}

uint64_t shifted(Type type, Lane value, Lane count, bool count_is_signed, bool left) {
  if (count_is_signed && count.i < 0) {
    left = !left;
    count.u = 0 - count.u;
  }
  const bool all_out = count.u >= static_cast<uint64_t>(type.bits());
  if (left) return all_out ? 0 : value.u << count.u;
  if (type.is_int()) return value.i >> (all_out ? 63 : count.u);
  return all_out ? 0 : value.u >> count.u;
}

void apply_to_integers(const Operation& operation, const Batch& batch) {
  const Type type = operation.first;
  const Wrap wrap(operation.type);
  const uint64_t mask = mask_of(type);
  // Flipping the top bit lets one signed comparison order unsigned values too.
  const uint64_t flip = type.is_int() ? 0 : uint64_t{1} << 63;
  const auto less = [flip](Lane a, Lane b) {
    return static_cast<int64_t>(a.u ^ flip) < static_cast<int64_t>(b.u ^ flip);
  };
  const auto quotient = [is_signed = type.is_int()](Lane a, Lane b) {
    return is_signed ? euclidean_quotient(a, b) : b.u == 0 ? 0 : a.u / b.u;
  };
  switch (operation.op) {
    case Op::Add: return batch.bits([=](Lane a, Lane b) { return wrap(a.u + b.u); });
    case Op::Sub: return batch.bits([=](Lane a, Lane b) { return wrap(a.u - b.u); });
    case Op::Mul: return batch.bits([=](Lane a, Lane b) { return wrap(a.u * b.u); });
    case Op::Div: return batch.bits([=](Lane a, Lane b) { return wrap(quotient(a, b)); });
    case Op::Mod:
      return batch.bits([=](Lane a, Lane b) { return b.u == 0 ? 0 : a.u - quotient(a, b) * b.u; });
    case Op::Min: return batch.bits([=](Lane a, Lane b) { return less(a, b) ? a.u : b.u; });
    case Op::Max: return batch.bits([=](Lane a, Lane b) { return less(a, b) ? b.u : a.u; });
    case Op::Neg: return batch.bits([=](Lane a, Lane) { return wrap(0 - a.u); });
    case Op::Eq: return batch.bits([](Lane a, Lane b) { return a.u == b.u; });
    case Op::Ne: return batch.bits([](Lane a, Lane b) { return a.u != b.u; });
    case Op::Lt: return batch.bits(less);
    case Op::Le: return batch.bits([=](Lane a, Lane b) { return !less(b, a); });
    case Op::And:
    case Op::BitAnd: return batch.bits([](Lane a, Lane b) { return a.u & b.u; });
    case Op::Or:
    case Op::BitOr: return batch.bits([](Lane a, Lane b) { return a.u | b.u; });
    case Op::BitXor: return batch.bits([](Lane a, Lane b) { return a.u ^ b.u; });
    case Op::Not:
    case Op::BitNot: return batch.bits([=](Lane a, Lane) { return wrap(~a.u); });
    case Op::Shl:
    case Op::Shr:
      return batch.bits([&](Lane a, Lane b) {
        return wrap(shifted(type, a, b, operation.second.is_int(), operation.op == Op::Shl));
      });
    case Op::Popcount: return batch.bits([=](Lane a, Lane) { return std::popcount(a.u & mask); });
    case Op::CountLeadingZeros:
      return batch.bits([=](Lane a, Lane) { return type.bits() - std::bit_width(a.u & mask); });
    case Op::CountTrailingZeros:
      return batch.bits([=](Lane a, Lane) { return std::min(std::countr_zero(a.u), type.bits()); });
    case Op::Abs: return batch.bits([=](Lane a, Lane) { return less(a, Lane{0}) ? 0 - a.u : a.u; });
    case Op::Absd:
      return batch.bits([=](Lane a, Lane b) { return less(a, b) ? b.u - a.u : a.u - b.u; });
    default: internal_error(concat("no integer form of ", ir::op_name(operation.op)));
  }
}

using RealFunction = double (*)(double, double);

RealFunction real_function(Op op) {
  switch (op) {
    case Op::Floor: return [](double a, double) { return std::floor(a); };
    case Op::Ceil: return [](double a, double) { return std::ceil(a); };
    case Op::Round: return [](double a, double) { return std::nearbyint(a); };
    case Op::Trunc: return [](double a, double) { return std::trunc(a); };
    case Op::Sqrt: return [](double a, double) { return std::sqrt(a); };
    case Op::Exp:
    case Op::FastExp: return [](double a, double) { return std::exp(a); };
    case Op::Log:
    case Op::FastLog: return [](double a, double) { return std::log(a); };
    case Op::Pow:
    case Op::FastPow:
      return [](double a, double b) { return a == 0 && b != 0 ? 0.0 : std::pow(a, b); };
    case Op::Sin: return [](double a, double) { return std::sin(a); };
    case Op::Cos: return [](double a, double) { return std::cos(a); };
    case Op::Tan: return [](double a, double) { return std::tan(a); };
    case Op::Asin: return [](double a, double) { return std::asin(a); };
    case Op::Acos: return [](double a, double) { return std::acos(a); };
    case Op::Atan: return [](double a, double) { return std::atan(a); };
    case Op::Atan2: return [](double a, double b) { return std::atan2(a, b); };
    case Op::Sinh: return [](double a, double) { return std::sinh(a); };
    case Op::Cosh: return [](double a, double) { return std::cosh(a); };
    case Op::Tanh: return [](double a, double) { return std::tanh(a); };
    case Op::Asinh: return [](double a, double) { return std::asinh(a); };
    case Op::Acosh: return [](double a, double) { return std::acosh(a); };
    case Op::Atanh: return [](double a, double) { return std::atanh(a); };
    case Op::Erf: return [](double a, double) { return std::erf(a); };
    case Op::FastInverse: return [](double a, double) { return 1 / a; };
    case Op::FastInverseSqrt: return [](double a, double) { return 1 / std::sqrt(a); };
    default: internal_error(concat("no float form of ", ir::op_name(op)));
  }
}

// The operations of several steps, each of which rounds to Real.
template <typename Real>
void apply_stepwise(Op op, const Batch& batch) {
  if (op == Op::Mod) {
    return batch.reals([](Real a, Real b) { return a - b * std::floor(a / b); });
  }
  for (int i = 0, n = batch.count; i < n; ++i) {
    const auto weight = static_cast<Real>(batch.c[i].f);
    batch.out[i].f =
        static_cast<Real>(batch.a[i].f) * (1 - weight) + static_cast<Real>(batch.b[i].f) * weight;
  }
}

// A double holds twice a float's digits, so rounding its result gives what float arithmetic gives.
void apply_to_floats(const Operation& operation, const Batch& batch) {
  switch (operation.op) {
    case Op::Eq: return batch.bits([](Lane a, Lane b) { return a.f == b.f; });
    case Op::Ne: return batch.bits([](Lane a, Lane b) { return a.f != b.f; });
    case Op::Lt: return batch.bits([](Lane a, Lane b) { return a.f < b.f; });
    case Op::Le: return batch.bits([](Lane a, Lane b) { return a.f <= b.f; });
    case Op::IsNan: return batch.bits([](Lane a, Lane) { return std::isnan(a.f); });
    case Op::IsInf: return batch.bits([](Lane a, Lane) { return std::isinf(a.f); });
    case Op::Neg: return batch.reals([](double a, double) { return -a; });
    case Op::Abs: return batch.reals([](double a, double) { return std::fabs(a); });
    case Op::Min:
      return batch.reals([](double a, double b) { return b < a || std::isnan(a) ? b : a; });
    case Op::Max:
      return batch.reals([](double a, double b) { return b > a || std::isnan(a) ? b : a; });
    case Op::Add: batch.reals([](double a, double b) { return a + b; }); break;
    case Op::Sub: batch.reals([](double a, double b) { return a - b; }); break;
    case Op::Mul: batch.reals([](double a, double b) { return a * b; }); break;
    case Op::Div: batch.reals([](double a, double b) { return a / b; }); break;
    case Op::Absd: batch.reals([](double a, double b) { return std::fabs(a - b); }); break;
    case Op::Mod:
    case Op::Lerp:
      if (operation.type.bits() == 64) return apply_stepwise<double>(operation.op, batch);
      apply_stepwise<float>(operation.op, batch);
      break;
    default: batch.reals(real_function(operation.op));
  }
  round_lanes(operation.type, batch.out, batch.count);
}

void float_to_integer(Type to, const Batch& batch) {
  const uint64_t high = highest(to);
  const int64_t low = lowest(to);
  batch.bits([=](Lane a, Lane) -> uint64_t {
    if (std::isnan(a.f)) return 0;
    if (a.f >= static_cast<double>(high)) return high;
    if (a.f <= static_cast<double>(low)) return low;
    return a.f < 0x1p63 ? static_cast<int64_t>(a.f) : static_cast<uint64_t>(a.f);
  });
}

double largest_finite(Type type) {
  if (type.is_bfloat()) return 0x1.FEp127;
  return type.bits() == 16 ? 65504 : type.bits() == 32 ? FLT_MAX : DBL_MAX;
}

void convert_to_float(Type from, Type to, bool saturate, const Batch& batch) {
  const double limit = largest_finite(to);
  for (int i = 0; i < batch.count; ++i) {
    const Lane a = batch.a[i];
    double value = to_double(from, a);
    // Going through a double would round a 64-bit integer twice.
    if (!from.is_float() && to.bits() < 64) {
      value = from.is_int() ? static_cast<float>(a.i) : static_cast<float>(a.u);
    }
    if (saturate) value = std::fmax(std::fmin(value, limit), -limit);
    batch.out[i].f = value;
  }
  round_lanes(to, batch.out, batch.count);
}

void convert(Type from, Type to, bool saturate, const Batch& batch) {
  if (to.is_float()) return convert_to_float(from, to, saturate, batch);
  if (to.is_bool() && !saturate) {
    return batch.bits([=](Lane a, Lane) { return from.is_float() ? a.f != 0 : a.u != 0; });
  }
  if (from.is_float()) return float_to_integer(to, batch);
  if (!saturate) return batch.bits([wrap = Wrap(to)](Lane a, Lane) { return wrap(a.u); });
  batch.bits([=](Lane a, Lane) -> uint64_t {
    if (from.is_int() && a.i < 0) return std::max(a.i, lowest(to));
    return std::min(a.u, highest(to));
  });
}

uint64_t bits_of(Type type, Lane value) {
  if (!type.is_float() || type.bits() == 64) return value.u;
  if (type.bits() == 32) return std::bit_cast<uint32_t>(static_cast<float>(value.f));
  return type.is_bfloat() ? bfloat16_t(value.f).to_bits() : float16_t(value.f).to_bits();
}

Lane from_bits(Type type, uint64_t bits) {
  if (!type.is_float() || type.bits() == 64) return {.u = Wrap(type)(bits)};
  if (type.bits() == 32) return {.f = std::bit_cast<float>(static_cast<uint32_t>(bits))};
  const auto half = static_cast<uint16_t>(bits);
  if (type.is_bfloat()) return {.f = bfloat16_t::make_from_bits(half)};
  return {.f = float16_t::make_from_bits(half)};
}

void apply_random(const Operation& operation, const Lane* const* args, Lane* out, int count) {
  for (int i = 0; i < count; ++i) {
    auto hash = static_cast<uint32_t>(operation.index);
    for (int arg = 0; arg < operation.arity; ++arg) {
      hash = (hash + 0x9E3779B9U) ^ static_cast<uint32_t>(args[arg][i].u);
      hash = (hash ^ hash >> 16) * 0x7FEB352DU;
      hash = (hash ^ hash >> 15) * 0x846CA68BU;
      hash ^= hash >> 16;
    }
    out[i].u = hash;
  }
}

}  // namespace

void apply(const Operation& operation, const Lane* const* args, Lane* out, int count) {
  if (operation.op == Op::Random) return apply_random(operation, args, out, count);
  const int arity = operation.arity;
  const Batch batch{args[0], args[arity > 1 ? 1 : 0], args[arity > 2 ? 2 : 0], out, count};
  switch (operation.op) {
    case Op::Likely:
    case Op::StrictFloat:
    case Op::PromiseClamped:
    case Op::Print: std::copy_n(batch.a, count, out); return;
    case Op::Select:
      for (int i = 0; i < count; ++i) out[i].u = batch.a[i].u != 0 ? batch.b[i].u : batch.c[i].u;
      return;
    case Op::Cast:
    case Op::SaturatingCast:
      return convert(operation.first, operation.type, operation.op != Op::Cast, batch);
    case Op::Reinterpret:
      return batch.bits(
          [&](Lane a, Lane) { return from_bits(operation.type, bits_of(operation.first, a)).u; });
    default:
      if (operation.first.is_float()) return apply_to_floats(operation, batch);
      return apply_to_integers(operation, batch);
  }
}

double round_to(Type type, double value) {
  if (type.bits() == 64) return value;
  if (type.bits() == 32) return single(value);
  if (type.is_bfloat()) return bfloat16_t(single(value));
  return float16_t(single(value));
}

double to_double(Type type, Lane value) {
  if (type.is_float()) return value.f;
  return type.is_int() ? static_cast<double>(value.i) : static_cast<double>(value.u);
}

std::string to_text(Type type, Lane value) {
  if (!type.is_float()) return type.is_int() ? concat(value.i) : concat(value.u);
  char text[32];
  std::snprintf(text, sizeof text, "%.*g", type.bits() == 64 ? 17 : 9, value.f);
  return text;
}

}  // namespace bromide::reference
