// The Operations that move a value between types, and between registers and memory.
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "emit/operations.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

using ir::Expr;

bool is_narrow_float(Type type) { return type.is_float() && type.bits() == 16; }
int total_bytes(Type type) { return type.bytes() * type.lanes(); }

std::string converted(const std::string& type, const std::string& value) {
  return concat("((", type, ')', value, ')');
}

template <typename Real>
std::string shortest_text(Real value) {
  char digits[40];
  const std::string text(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string value_type(Type type) {
  if (type.is_scalar()) return is_narrow_float(type) ? "f32" : type.name();
  if (type.bytes() >= 4) return type.name();
  const int bytes = total_bytes(type);
  return bytes <= 4 ? UInt(8 * bytes).name() : UInt(32, bytes / 4).name();
}

std::string memory_type(Type type) {
  if (type.is_vector()) return value_type(type);
  return type.is_bool() ? "u8" : is_narrow_float(type) ? "u16" : type.name();
}

std::string Operations::literal(const Expr& constant) {
  const Type type = constant.type();
  if (const auto real = ir::as_float(constant)) {
    const bool wide = type.bits() == 64;
    if (!std::isfinite(*real)) {
      const Expr bits = ir::make_int(UInt(32), std::bit_cast<uint32_t>(static_cast<float>(*real)));
      const std::string narrow = reinterpret(Float(32), UInt(32), literal(bits));
      return wide ? converted("f64", narrow) : narrow;
    }
    const std::string text =
        wide ? shortest_text(*real) : shortest_text(static_cast<float>(*real)) + 'f';
    return std::signbit(*real) ? concat('(', text, ')') : text;
  }
  const int64_t value = constant->index;
  const std::string_view suffix = type.bits() == 64 ? dialect_.long_suffix : "";
  if (type.is_uint())
    return concat(static_cast<uint64_t>(value), type.bits() >= 32 ? "u" : "", suffix);
  // The lowest value has no literal of its own type.
  if (value == INT64_MIN || value == INT32_MIN) return concat('(', value + 1, suffix, " - 1)");
  return value < 0 ? concat('(', value, suffix, ')') : concat(value, suffix);
}

std::string Operations::reinterpret(Type to, Type from, const std::string& a) {
  return helper(concat(to, "_from_", from, "_bits"), to, {from},
                std::string(dialect_.reinterpret_body), std::array{a});
}

std::string Operations::from_bits(Type type, const std::string& bits) {
  if (type.is_bool()) return concat('(', bits, " != 0)");
  if (!type.is_float()) return converted(type.name(), bits);
  if (type.bits() > 16) return reinterpret(type, UInt(type.bits()), bits);
  if (type.is_bfloat()) return reinterpret(Float(32), UInt(32), concat("((u32)", bits, " << 16)"));
  // These two need no cl_khr_fp16, and unlike its arithmetic they keep subnormal values.
  if (dialect_.id == ir::Dialect::OpenCL) {
    return helper("unpack_f16", Float(32), {UInt(16)}, "return vload_half(0, (const half*)&a);",
                  std::array{bits});
  }
  // Subnormal values are built from an integer, since a device may flush f32's.
  const std::string portable = concat(
      "const u32 rest = a & 0x7FFFu;\n"
      "  const u32 normal = (rest << 13) + (rest >= 0x7C00u ? 0x70000000u : 0x38000000u);\n"
      "  const f32 size = rest < 0x400u ? (f32)(i32)rest * 5.9604645e-8f : ",
      reinterpret(Float(32), UInt(32), "normal"),
      ";\n"
      "  return (a & 0x8000u) != 0 ? -size : size;");
  const std::string native =
      "f32 r;\n  asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(r) : \"h\"(a));\n  return r;";
  const std::string body =
      dialect_.id == ir::Dialect::Cuda
          ? concat("#ifdef __CUDA_ARCH__\n  ", native, "\n  #else\n  ", portable, "\n  #endif")
          : portable;
  return helper("unpack_f16", Float(32), {UInt(16)}, body, std::array{bits});
}

std::string Operations::to_bits(Type type, const std::string& value) {
  if (!type.is_float()) return converted(UInt(8 * type.bytes()).name(), value);
  if (type.bits() > 16) return reinterpret(UInt(type.bits()), type, value);
  if (!type.is_bfloat() && dialect_.id == ir::Dialect::OpenCL) {
    return helper("pack_f16", UInt(16), {Float(32)},
                  "u16 r;\n  vstore_half_rte(a, 0, (half*)&r);\n  return r;", std::array{value});
  }
  const std::string start =
      concat("const u32 bits = ", reinterpret(UInt(32), Float(32), "a"), ";\n  ");
  if (type.is_bfloat()) {
    return helper(
        "pack_bf16", UInt(16), {Float(32)},
        start + "return (u16)(a != a ? 0x7FC0u : (bits + 0x7FFFu + ((bits >> 16) & 1u)) >> 16);",
        std::array{value});
  }
  // Adding one half lets the hardware round a subnormal result.
  const std::string portable =
      concat(start, "const u32 rest = bits & 0x7FFFFFFFu;\n  const u32 small = ",
             reinterpret(UInt(32), Float(32), reinterpret(Float(32), UInt(32), "rest") + " + 0.5f"),
             " - 0x3F000000u;\n"
             "  const u32 normal = (rest - 0x38000000u + 0xFFFu + ((rest >> 13) & 1u)) >> 13;\n"
             "  const u32 size = rest > 0x7F800000u ? 0x7E00u : rest >= 0x47800000u ? 0x7C00u : "
             "rest < 0x38800000u ? small : normal;\n"
             "  return (u16)(size | ((bits >> 16) & 0x8000u));");
  const std::string native =
      "u16 r;\n  asm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(r) : \"f\"(a));\n  return r;";
  const std::string body =
      dialect_.id == ir::Dialect::Cuda
          ? concat("#ifdef __CUDA_ARCH__\n  ", native, "\n  #else\n  ", portable, "\n  #endif")
          : portable;
  return helper("pack_f16", UInt(16), {Float(32)}, body, std::array{value});
}

std::string Operations::from_memory(Type type, const std::string& stored) {
  return type.is_scalar() && (type.is_bool() || is_narrow_float(type)) ? from_bits(type, stored)
                                                                       : stored;
}

std::string Operations::to_memory(Type type, const std::string& value) {
  return type.is_scalar() && (type.is_bool() || is_narrow_float(type)) ? to_bits(type, value)
                                                                       : value;
}

std::string Operations::rounded_to(Type type, const std::string& value) {
  return is_narrow_float(type) ? from_bits(type, to_bits(type, value)) : value;
}

std::string Operations::cast(Type to, Type from, const std::string& a) {
  if (to.is_bool()) return concat('(', a, " != 0)");
  if (!to.is_float())
    return from.is_float() ? float_to_integer(to, from, a) : converted(to.name(), a);
  if (!is_narrow_float(to)) return converted(to.name(), a);
  if (from != Float(64)) return rounded_to(to, converted("f32", a));
  // Rounding to odd on the way keeps the second rounding from going wrong at a tie.
  const std::string body = concat(
      "const f32 nearest = (f32)a;\n  const u32 bits = ",
      reinterpret(UInt(32), Float(32), "nearest"),
      ";\n"
      "  const bool inexact = (f64)nearest != a && a == a;\n"
      "  const bool beyond = a < 0 ? (f64)nearest < a : (f64)nearest > a;\n  return ",
      reinterpret(Float(32), UInt(32), "inexact ? (bits - (beyond ? 1u : 0u)) | 1u : bits"), ';');
  return rounded_to(to, helper("round_to_odd", Float(32), {from}, body, std::array{a}));
}

std::string Operations::float_to_integer(Type to, Type original, const std::string& a) {
  const Type from = original.bits() == 64 ? original : Float(32);
  const int digits = to.bits() - (to.is_int() ? 1 : 0);
  const double beyond = std::ldexp(1.0, digits);
  const auto number = [&](double value) { return literal(ir::make_float(from, value)); };
  const std::string lowest = number(to.is_int() ? -beyond : 0);
  std::string body = concat("const ", from, " low = ", to.is_int() ? "a != a ? 0 : " : "", "a > ",
                            lowest, " ? a : ", lowest, ";\n  ");
  if (to.bits() <= 16) {
    body += concat("return ($T)(i32)(low < ", number(beyond - 1), " ? low : ", number(beyond - 1),
                   ");");
  } else {
    const Expr highest = ir::make_int(to, static_cast<int64_t>(~uint64_t{0} >> (64 - digits)));
    body += concat("const $T inside = ($T)(low < ", number(beyond), " ? low : 0);\n  return low < ",
                   number(beyond), " ? inside : ", literal(highest), ';');
  }
  if (dialect_.id == ir::Dialect::Cuda && from == Float(32) && to.bits() <= 32) {
    body =
        concat("#ifdef __CUDA_ARCH__\n  u32 r;\n  asm(\"cvt.rzi.", to.is_int() ? 's' : 'u',
               to.bits(), ".f32 %0, %1;\" : \"=r\"(r) : \"f\"(a));\n  return ($T)r;\n  #else\n  ",
               body, "\n  #endif");
  }
  return helper(concat(to, "_from_", from), to, {from}, body, std::array{a});
}

std::string Operations::lane(const Expr& e, const std::string& vector) {
  const Type type = e.type();
  if (type.bytes() >= 4) return concat(vector, ".s", e->index);
  const int64_t byte = e->index * type.bytes();
  const std::string word = total_bytes(e[0].type()) > 4 ? concat(vector, ".s", byte / 4) : vector;
  const std::string shifted = byte % 4 == 0 ? word : concat('(', word, " >> ", 8 * (byte % 4), ')');
  return from_memory(type, converted(memory_type(type), shifted));
}

std::string Operations::pack(const Expr& e, std::span<const std::string> lanes) {
  const Type element = e.type().element_of();
  std::vector<std::string> parts(lanes.begin(), lanes.end());
  if (element.bytes() < 4) {
    parts.assign(static_cast<size_t>((total_bytes(e.type()) + 3) / 4), "");
    for (size_t i = 0; i < lanes.size(); ++i) {
      const size_t byte = i * static_cast<size_t>(element.bytes());
      const std::string bits = concat("(u32)", to_bits(element, lanes[i]));
      parts[byte / 4] += byte % 4 == 0 ? bits : concat(" | ", bits, " << ", 8 * (byte % 4));
    }
  }
  const std::string type = value_type(e.type());
  if (parts.size() == 1 || dialect_.id == ir::Dialect::OpenCL)
    return concat("((", type, ")(", join(parts, ", "), "))");
  const std::string part_type = element.bytes() < 4 ? "u32" : element.name();
  return concat(
      type, '{',
      join(parts, ", ",
           [&](const std::string& part) { return concat('(', part_type, ")(", part, ')'); }),
      '}');
}

}  // namespace bromide::emit
