#include "frontend/onnx/model.h"

#include <bromide/float16.h>

#include <bit>
#include <cstring>

#include "frontend/rules/messages.h"

namespace bromide::network {

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian numbers");

namespace {

uint64_t bits_at(const Data& data, int64_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, data.bytes->data() + index * data.type.bytes(), data.type.bytes());
  return bits;
}

uint64_t bits_of(const ir::Expr& constant) {
  const Type type = constant.type();
  if (!type.is_float() || type.bits() == 64) return static_cast<uint64_t>(constant->index);
  const double value = *ir::as_float(constant);
  if (type.bits() == 32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return type.is_bfloat() ? bfloat16_t(value).to_bits() : float16_t(value).to_bits();
}

}  // namespace

Data Data::of(Type type, std::vector<int64_t> dims, const std::vector<ir::Expr>& elements) {
  std::string bytes;
  for (const ir::Expr& element : elements) {
    const uint64_t bits = bits_of(element);
    bytes.append(reinterpret_cast<const char*>(&bits), type.bytes());
  }
  return {type, std::move(dims), std::make_shared<const std::string>(std::move(bytes))};
}

int64_t Data::count() const { return std::ssize(*bytes) / type.bytes(); }

ir::Expr Data::element(int64_t index) const {
  return type.is_float() ? ir::make_float(type, real(index))
                         : ir::make_int(type, static_cast<int64_t>(bits_at(*this, index)));
}

double Data::real(int64_t index) const {
  if (!type.is_float()) return static_cast<double>(element(index)->index);
  const uint64_t bits = bits_at(*this, index);
  if (type.bits() == 64) return std::bit_cast<double>(bits);
  if (type.bits() == 32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const auto half = static_cast<uint16_t>(bits);
  return type.is_bfloat() ? float{bfloat16_t::make_from_bits(half)}
                          : float{float16_t::make_from_bits(half)};
}

Type type_from_code(int64_t code) {
  switch (code) {
    case 1: return Float(32);
    case 2: return UInt(8);
    case 3: return Int(8);
    case 4: return UInt(16);
    case 5: return Int(16);
    case 6: return Int(32);
    case 7: return Int(64);
    case 9: return Bool();
    case 10: return Float(16);
    case 11: return Float(64);
    case 12: return UInt(32);
    case 13: return UInt(64);
    case 16: return BFloat(16);
    default:
      rules::fail("the element type ", code, code == 8 ? " (string)" : "",
                  " is not supported. Use bool, integers of 8 to 64 bits or floats of 16 to 64.");
  }
}

}  // namespace bromide::network
