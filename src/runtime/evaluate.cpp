#include "runtime/evaluate.h"

#include <bromide/error.h>
#include <bromide/float16.h>

#include <algorithm>
#include <cmath>

namespace bromide::rt {
namespace {

[[noreturn]] void refuse(const Instruction& instruction) {
  throw RuntimeError("the plan applies an operation to the type " + instruction.type.name() +
                     ", which does not have it; compile the pipeline again");
}

int64_t wrap(Type type, int64_t value) {
  const int unused = 64 - type.bits();
  const uint64_t top = static_cast<uint64_t>(value) << unused;
  return type.is_int() ? static_cast<int64_t>(top) >> unused : static_cast<int64_t>(top >> unused);
}

bool saturates(Type type) { return type.is_int() && type.bits() >= 32; }

/// `wrapped` is the result modulo 2^64.
int64_t settle(Type type, int64_t wrapped, bool overflowed, bool negative) {
  if (!saturates(type)) return wrap(type, wrapped);
  return !overflowed ? wrapped : negative ? INT64_MIN : INT64_MAX;
}

bool less(Type type, int64_t a, int64_t b) {
  if (type.is_float()) return as_real(a) < as_real(b);
  return type.is_int() ? a < b : static_cast<uint64_t>(a) < static_cast<uint64_t>(b);
}

int64_t modulo(Type type, int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (!type.is_int()) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) % static_cast<uint64_t>(b));
  }
  const int64_t remainder = b == -1 ? 0 : a % b;
  return remainder >= 0 ? remainder : b < 0 ? remainder - b : remainder + b;
}

int64_t divide(Type type, int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (!type.is_int()) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) / static_cast<uint64_t>(b));
  }
  if (a == INT64_MIN && b == -1) return INT64_MAX;
  const int64_t quotient = a / b - (a % b >= 0 ? 0 : b > 0 ? 1 : -1);
  return settle(type, quotient, false, false);
}

int64_t shift(Type type, int64_t value, int64_t count, bool left) {
  const int distance = static_cast<int>(std::abs(std::clamp<int64_t>(count, -64, 64)));
  if (left == (count >= 0)) {
    if (distance >= type.bits()) return 0;
    const auto shifted = static_cast<int64_t>(static_cast<uint64_t>(value) << distance);
    return settle(type, shifted, shifted >> distance != value, value < 0);
  }
  if (distance >= type.bits()) return type.is_int() && value < 0 ? -1 : 0;
  return type.is_int() ? value >> distance
                       : static_cast<int64_t>(static_cast<uint64_t>(value) >> distance);
}

int64_t integer_power(Type type, int64_t base, int64_t exponent) {
  const auto multiply = [type](int64_t a, int64_t b) {
    int64_t product = 0;
    const bool overflowed = __builtin_mul_overflow(a, b, &product);
    return settle(type, product, overflowed, (a < 0) != (b < 0));
  };
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2, base = multiply(base, base)) {
    if (exponent % 2 == 1) result = multiply(result, base);
  }
  return result;
}

int64_t on_integers(const Instruction& instruction, int64_t a, int64_t b) {
  const Type type = instruction.type;
  int64_t result = 0;
  bool overflowed = false;
  switch (instruction.opcode) {
    case Opcode::Add:
      overflowed = __builtin_add_overflow(a, b, &result);
      return settle(type, result, overflowed, a < 0);
    case Opcode::Sub:
      overflowed = __builtin_sub_overflow(a, b, &result);
      return settle(type, result, overflowed, a < 0);
    case Opcode::Mul:
      overflowed = __builtin_mul_overflow(a, b, &result);
      return settle(type, result, overflowed, (a < 0) != (b < 0));
    case Opcode::Div: return divide(type, a, b);
    case Opcode::Mod: return modulo(type, a, b);
    case Opcode::Minimum: return less(type, a, b) ? a : b;
    case Opcode::Maximum: return less(type, a, b) ? b : a;
    case Opcode::BitAnd: return a & b;
    case Opcode::BitOr: return a | b;
    case Opcode::BitXor: return a ^ b;
    case Opcode::ShiftLeft: return shift(type, a, b, true);
    case Opcode::ShiftRight: return shift(type, a, b, false);
    case Opcode::Pow: return integer_power(type, a, b);
    default: refuse(instruction);
  }
}

double on_reals(const Instruction& instruction, double a, double b) {
  const Type type = instruction.type;
  switch (instruction.opcode) {
    case Opcode::Add: return a + b;
    case Opcode::Sub: return a - b;
    case Opcode::Mul: return a * b;
    case Opcode::Div: return a / b;
    case Opcode::Mod: return a - round_to(type, b * std::floor(round_to(type, a / b)));
    case Opcode::Minimum: return std::fmin(a, b);
    case Opcode::Maximum: return std::fmax(a, b);
    case Opcode::Floor: return std::floor(a);
    case Opcode::Ceil: return std::ceil(a);
    case Opcode::Round: return std::nearbyint(a);
    case Opcode::Trunc: return std::trunc(a);
    case Opcode::Sqrt: return std::sqrt(a);
    case Opcode::Exp: return std::exp(a);
    case Opcode::Log: return std::log(a);
    case Opcode::Pow: return a == 0 && b != 0 ? 0 : std::pow(a, b);
    default: refuse(instruction);
  }
}

int64_t saturate(Type type, double value) {
  const int value_bits = type.is_int() ? type.bits() - 1 : type.bits();
  const double limit = std::ldexp(1.0, value_bits);
  const auto highest = static_cast<int64_t>(~uint64_t{0} >> (64 - value_bits));
  if (std::isnan(value)) return 0;
  if (value >= limit) return highest;
  if (type.is_int()) return value <= -limit ? -highest - 1 : static_cast<int64_t>(value);
  return value <= 0 ? 0 : static_cast<int64_t>(static_cast<uint64_t>(value));
}

int64_t convert(Type to, Type from, int64_t value) {
  if (to.is_bool()) return from.is_float() ? as_real(value) != 0 : value != 0;
  if (!to.is_float()) return from.is_float() ? saturate(to, as_real(value)) : wrap(to, value);
  if (from.is_float()) return from_real(round_to(to, as_real(value)));
  // By way of a double, a large integer would be rounded twice.
  const auto real = [to](auto integer) {
    return to.bits() == 32 ? static_cast<float>(integer)
                           : round_to(to, static_cast<double>(integer));
  };
  return from_real(from.is_int() ? real(value) : real(static_cast<uint64_t>(value)));
}

int64_t reinterpret(Type to, Type from, int64_t bits) {
  if (from.is_float() && from.bits() < 64) {
    const double real = as_real(bits);
    bits = from.bits() == 32  ? std::bit_cast<uint32_t>(static_cast<float>(real))
           : from.is_bfloat() ? bfloat16_t(real).to_bits()
                              : float16_t(real).to_bits();
  }
  if (!to.is_float() || to.bits() == 64) return wrap(to, bits);
  const auto half = static_cast<uint16_t>(bits);
  return from_real(to.bits() == 32  ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                   : to.is_bfloat() ? static_cast<float>(bfloat16_t::make_from_bits(half))
                                    : static_cast<float>(float16_t::make_from_bits(half)));
}

int64_t read_argument(const Instruction& instruction, const ArgumentValue& argument) {
  if (instruction.opcode == Opcode::Scalar) return argument.scalar;
  const auto d = static_cast<size_t>(instruction.a);
  if (d >= argument.shape.size()) return 0;  // of an output whose shape is being worked out
  switch (instruction.opcode) {
    case Opcode::Min: return argument.shape[d].min;
    case Opcode::Extent: return argument.shape[d].extent;
    case Opcode::Stride: return argument.shape[d].stride;
    case Opcode::StripIndex: return argument.strip_first / kStripGranule;
    case Opcode::StripExtent: return argument.strip_extent;
    case Opcode::HostStride: return argument.strides[static_cast<int>(Place::Host)][d];
    default: return argument.strides[static_cast<int>(Place::Device)][d];
  }
}

int64_t operate(const Instruction& instruction, std::span<const int64_t> slots) {
  const auto read = [slots](Slot slot) { return slot == kNoSlot ? 0 : slots[slot]; };
  const int64_t a = read(instruction.a), b = read(instruction.b);
  const Type type = instruction.type, operand = instruction.operand_type;
  const auto equal = [&] { return operand.is_float() ? as_real(a) == as_real(b) : a == b; };
  switch (instruction.opcode) {
    case Opcode::Convert: return convert(type, operand, a);
    case Opcode::Reinterpret: return reinterpret(type, operand, a);
    case Opcode::Equal: return equal();
    case Opcode::Less: return less(operand, a, b);
    case Opcode::LessOrEqual: return less(operand, a, b) || equal();
    case Opcode::Select: return a != 0 ? b : read(instruction.c);
    default: break;
  }
  if (!type.is_float()) return on_integers(instruction, a, b);
  return from_real(round_to(type, on_reals(instruction, as_real(a), as_real(b))));
}

}  // namespace

double round_to(Type type, double value) {
  if (type.bits() == 64) return value;
  if (type.bits() == 32) return static_cast<float>(value);
  return type.is_bfloat() ? static_cast<float>(bfloat16_t(value))
                          : static_cast<float>(float16_t(value));
}

void evaluate(std::span<const Instruction> code, std::span<const ArgumentValue> arguments,
              std::span<int64_t> slots) {
  for (const Instruction& instruction : code) {
    int64_t& result = slots[instruction.result];
    if (instruction.opcode == Opcode::Literal) {
      result = instruction.literal;
    } else if (instruction.opcode < Opcode::Convert || instruction.opcode > Opcode::Pow) {
      result = read_argument(instruction, arguments[static_cast<size_t>(instruction.literal)]);
    } else {
      result = operate(instruction, slots);
    }
  }
}

}  // namespace bromide::rt
