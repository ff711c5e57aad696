// The two 16-bit floating-point storage types.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace bromide {

/// An IEEE-style float of 16 bits. Conversion into it rounds to nearest, ties to even.
template <int FractionBits>
class NarrowFloat {
 public:
  NarrowFloat() = default;
  explicit NarrowFloat(double value) : bits_(encode(value)) {}

  static NarrowFloat make_from_bits(uint16_t bits) {
    NarrowFloat result;
    result.bits_ = bits;
    return result;
  }
  uint16_t to_bits() const { return bits_; }

  operator float() const {
    const int exponent = (bits_ & kInfinity) >> FractionBits;
    const int fraction = bits_ & (kOne - 1);
    float magnitude = 0;
    if ((bits_ & kInfinity) == kInfinity) {
      magnitude = fraction != 0 ? std::numeric_limits<float>::quiet_NaN()
                                : std::numeric_limits<float>::infinity();
    } else if (exponent == 0) {
      magnitude = std::ldexp(static_cast<float>(fraction), 1 - kBias - FractionBits);
    } else {
      magnitude = std::ldexp(static_cast<float>(fraction + kOne), exponent - kBias - FractionBits);
    }
    return (bits_ & kSign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int kSign = 0x8000;
  static constexpr int kOne = 1 << FractionBits;
  static constexpr int kInfinity = kSign - kOne;
  static constexpr int kBias = (1 << (14 - FractionBits)) - 1;

  static uint16_t encode(double value) {
    const int sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value)) return static_cast<uint16_t>(sign | kInfinity | (kOne / 2));
    if (value == 0) return static_cast<uint16_t>(sign);
    int exponent = std::ilogb(value);
    if (exponent > kBias) return static_cast<uint16_t>(sign | kInfinity);
    if (exponent < 1 - kBias) exponent = 1 - kBias;
    const double steps = std::nearbyint(std::ldexp(std::fabs(value), FractionBits - exponent));
    // A carry out of the fraction lands in the exponent, which is what rounding up needs.
    return static_cast<uint16_t>(sign | ((exponent + kBias - 1) * kOne + static_cast<int>(steps)));
  }

  uint16_t bits_ = 0;
};

using float16_t = NarrowFloat<10>;
using bfloat16_t = NarrowFloat<7>;

}  // namespace bromide
