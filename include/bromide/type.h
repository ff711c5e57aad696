// The types of values and of buffer elements.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

namespace bromide {

class Expr;
template <int FractionBits>
class NarrowFloat;

class Type {
 public:
  /// The values are DLPack's type codes, and are stored in bundles.
  enum Code : uint8_t { Int = 0, UInt = 1, Float = 2, Handle = 3, BFloat = 4 };

  constexpr Type() = default;
  constexpr Type(Code code, int bits, int lanes = 1)
      : code_(code), bits_(static_cast<uint8_t>(bits)), lanes_(static_cast<uint16_t>(lanes)) {}

  constexpr Code code() const { return code_; }
  constexpr int bits() const { return bits_; }
  constexpr int bytes() const { return (bits_ + 7) / 8; }
  constexpr int lanes() const { return lanes_; }

  constexpr Type with_code(Code code) const { return {code, bits_, lanes_}; }
  constexpr Type with_bits(int bits) const { return {code_, bits, lanes_}; }
  constexpr Type with_lanes(int lanes) const { return {code_, bits_, lanes}; }
  constexpr Type element_of() const { return with_lanes(1); }
  constexpr Type widen() const { return with_bits(bits_ == 1 ? 8 : bits_ * 2); }
  constexpr Type narrow() const { return with_bits(bits_ == 8 ? 1 : bits_ / 2); }

  /// Bool is UInt(1), so `is_uint` holds for it too.
  constexpr bool is_bool() const { return code_ == UInt && bits_ == 1; }
  constexpr bool is_int() const { return code_ == Int; }
  constexpr bool is_uint() const { return code_ == UInt; }
  constexpr bool is_int_or_uint() const { return is_int() || is_uint(); }
  constexpr bool is_float() const { return code_ == Float || code_ == BFloat; }
  constexpr bool is_bfloat() const { return code_ == BFloat; }
  constexpr bool is_handle() const { return code_ == Handle; }
  constexpr bool is_scalar() const { return lanes_ == 1; }
  constexpr bool is_vector() const { return lanes_ != 1; }

  /// Whether every value of `other` is one of this type.
  constexpr bool can_represent(Type other) const {
    if (lanes_ != other.lanes_ || is_handle() || other.is_handle()) return *this == other;
    if (code_ == other.code_) return bits_ >= other.bits_;
    if (is_float()) return code_ == Float && bits_ >= 2 * other.bits_;
    return is_int() && other.is_uint() && bits_ > other.bits_;
  }

  /// The lowest and highest value; infinite for floats. These need the compiler library.
  Expr min() const;
  Expr max() const;

  /// The spelling of `.pipe` files: "u8", "f32", "bool".
  std::string name() const {
    if (is_handle()) return "handle";
    const char* prefix = is_int() ? "i" : is_uint() ? "u" : is_bfloat() ? "bf" : "f";
    const std::string element = is_bool() ? "bool" : prefix + std::to_string(bits_);
    return is_vector() ? element + "x" + std::to_string(lanes_) : element;
  }

  friend constexpr bool operator==(Type a, Type b) {
    return a.code_ == b.code_ && a.bits_ == b.bits_ && a.lanes_ == b.lanes_;
  }
  friend constexpr bool operator!=(Type a, Type b) { return !(a == b); }

 private:
  Code code_ = Handle;
  uint8_t bits_ = 0;
  uint16_t lanes_ = 1;
};

constexpr Type Int(int bits, int lanes = 1) { return {Type::Int, bits, lanes}; }
constexpr Type UInt(int bits, int lanes = 1) { return {Type::UInt, bits, lanes}; }
constexpr Type Float(int bits, int lanes = 1) { return {Type::Float, bits, lanes}; }
constexpr Type BFloat(int bits, int lanes = 1) { return {Type::BFloat, bits, lanes}; }
constexpr Type Bool(int lanes = 1) { return UInt(1, lanes); }
constexpr Type Handle(int lanes = 1) { return {Type::Handle, 64, lanes}; }

template <typename T>
constexpr Type type_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return Bool();
  } else if constexpr (std::is_same_v<Plain, NarrowFloat<10>>) {
    return Float(16);
  } else if constexpr (std::is_same_v<Plain, NarrowFloat<7>>) {
    return BFloat(16);
  } else if constexpr (std::is_pointer_v<Plain>) {
    return Handle();
  } else if constexpr (std::is_floating_point_v<Plain>) {
    return Float(8 * sizeof(T));
  } else {
    static_assert(std::is_integral_v<Plain>, "Bromide has no Type for this C++ type");
    return std::is_signed_v<Plain> ? Int(8 * sizeof(T)) : UInt(8 * sizeof(T));
  }
}

}  // namespace bromide
