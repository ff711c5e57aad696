#include "frontend/text/constants.h"

#include <bromide/float16.h>

#include <bit>

#include "frontend/rules/messages.h"
#include "io/arrays/npy.h"

namespace bromide::text {
namespace {

uint64_t bits_of(const ir::Expr& constant) {
  const Type type = constant.type();
  if (!type.is_float() || type.bits() == 64) return static_cast<uint64_t>(constant->index);
  const double value = *ir::as_float(constant);
  if (type.bits() == 32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return type.is_bfloat() ? bfloat16_t(value).to_bits() : float16_t(value).to_bits();
}

Type stored_type(Type type) { return type.is_bfloat() ? UInt(16) : type; }

}  // namespace

void append_element(std::string& bytes, const ir::Expr& constant) {
  const uint64_t bits = bits_of(constant);
  for (int i = 0; i < constant.type().bytes(); ++i) bytes += static_cast<char>(bits >> (8 * i));
}

ir::Expr element_from(Type type, std::string_view bytes) {
  uint64_t bits = 0;
  for (size_t i = bytes.size(); i-- > 0;) bits = bits << 8 | static_cast<unsigned char>(bytes[i]);
  if (!type.is_float()) return ir::make_int(type, static_cast<int64_t>(bits));
  if (type.bits() == 64) return ir::make_float(type, std::bit_cast<double>(bits));
  const auto half = static_cast<uint16_t>(bits);
  return ir::make_float(type, type.bits() == 32  ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                              : type.is_bfloat() ? float{bfloat16_t::make_from_bits(half)}
                                                 : float{float16_t::make_from_bits(half)});
}

std::string path_beside(const std::string& folder, const std::string& file) {
  if (file.starts_with('/') || concat("/", file, "/").find("/../") != std::string::npos ||
      file.find('\0') != std::string::npos) {
    rules::fail("this file must lie beside the pipeline or below it. Move it there.");
  }
  return join_path(folder, file);
}

std::string read_constant(const std::string& folder, const std::string& file,
                          const ir::Constant& declared) {
  const RawBuffer array = load_array(path_beside(folder, file));
  if (array.type() != stored_type(declared.type) || io::extents_of(array) != declared.extents) {
    rules::fail(rules::quote(declared.name), " is declared as ", declared.type, "[",
                join(declared.extents, ", "), "], but ", rules::quote(file), " holds ",
                io::describe(array), ". NumPy's axes are in the reverse order.");
  }
  return std::string(io::bytes_of(array));
}

std::string encode_constant(const ir::Constant& constant) {
  const RawBuffer view(stored_type(constant.type), const_cast<char*>(constant.bytes->data()),
                       RawBuffer::dense_shape(constant.extents));
  return io::npy_header(view) + *constant.bytes;
}

}  // namespace bromide::text
