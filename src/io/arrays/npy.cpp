#include "io/arrays/npy.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <numeric>

#include "support/text.h"

namespace bromide::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr uint32_t kLongestHeader = 1 << 20;
constexpr size_t kMostAxes = 16;

struct Dtype {
  std::string_view code;
  Type type;
};

// NumPy has no bfloat16; the ml_dtypes package saves it as two opaque bytes.
constexpr Dtype kDtypes[] = {
    {"b1", Bool()},    {"u1", UInt(8)},   {"u2", UInt(16)},  {"u4", UInt(32)}, {"u8", UInt(64)},
    {"i1", Int(8)},    {"i2", Int(16)},   {"i4", Int(32)},   {"i8", Int(64)},  {"f2", Float(16)},
    {"f4", Float(32)}, {"f8", Float(64)}, {"V2", BFloat(16)}};

struct Header {
  Type type;
  bool big_endian = false, fortran_order = false;
  std::vector<int> extents;
};

// The header is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }
class HeaderParser {
 public:
  HeaderParser(const Source& source, std::string_view text) : source_(source), rest_(text) {}

  Header parse() {
    int seen = 0;
    expect("{");
    while (!take("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        seen |= 1;
        parse_dtype();
      } else if (key == "fortran_order") {
        seen |= 2;
        header_.fortran_order = take("True");
        if (!header_.fortran_order) expect("False");
      } else if (key == "shape") {
        seen |= 4;
        parse_shape();
      } else {
        malformed();
      }
      take(",");
    }
    if (seen != 7) malformed();
    return header_;
  }

 private:
  [[noreturn]] void malformed() const { source_.refuse("its array header is damaged"); }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) malformed();
  }

  std::string_view quoted() {
    const bool is_double = take("\"");
    if (!is_double) expect("'");
    const size_t end = rest_.find(is_double ? '"' : '\'');
    if (end == std::string_view::npos) malformed();
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void parse_dtype() {
    if (take("[")) source_.refuse("it holds records. Save each field as an array of its own");
    std::string_view code = quoted();
    header_.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    for (const Dtype& dtype : kDtypes) {
      if (dtype.code != code) continue;
      header_.type = dtype.type;
      return;
    }
    const char* kind = code.starts_with('O')   ? "pickled Python objects"
                       : code.starts_with('c') ? "complex numbers"
                                               : "elements of an unsupported type";
    source_.refuse(
        concat("it holds ", kind, ". Convert it to bools, integers or floats of up to 64 bits"));
  }

  void parse_shape() {
    expect("(");
    header_.extents.clear();
    while (!take(")")) {
      int extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error == std::errc::result_out_of_range) {
        source_.refuse("an axis has 2^31 elements or more. Reshape the array");
      }
      if (error != std::errc() || extent < 0) malformed();
      if (header_.extents.size() == kMostAxes)
        source_.refuse(concat("it has over ", kMostAxes, " axes"));
      header_.extents.insert(header_.extents.begin(), extent);
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2's long integers
      take(",");
    }
  }

  const Source& source_;
  std::string_view rest_;
  Header header_;
};

}  // namespace

RawBuffer read_npy(const Source& source, uint64_t size, FunctionRef<void(char*, uint64_t)> read) {
  const auto next = [&](uint64_t count) {
    if (count > size) source.refuse("it is cut short within its header");
    std::string bytes(count, '\0');
    read(bytes.data(), count);
    size -= count;
    return bytes;
  };
  if (size < kMagic.size() || next(kMagic.size()) != kMagic)
    source.refuse("it is not an .npy file");
  const int version = static_cast<unsigned char>(next(2)[0]);
  if (version < 1 || version > 3) source.refuse(concat(".npy version ", version, " is unknown"));
  uint32_t header_size = 0;
  const std::string size_field = next(version == 1 ? 2 : 4);
  std::memcpy(&header_size, size_field.data(), size_field.size());
  if (header_size > kLongestHeader) source.refuse("its array header is damaged");
  const Header header = HeaderParser(source, next(header_size)).parse();

  const uint64_t needed = source.checked_size(header.type, header.extents);
  if (needed != size) {
    source.refuse(concat(
        needed > size ? "it is cut short: " : "it is longer than its header says: ", header.type,
        '[', join(header.extents, ", "), "] takes ", needed, " bytes, and it has ", size));
  }
  std::vector<int> order(header.extents.size());
  std::iota(order.begin(), order.end(), 0);
  if (header.fortran_order) std::reverse(order.begin(), order.end());
  RawBuffer buffer(header.type, header.extents, order);
  auto* data = static_cast<char*>(buffer.mutable_host());
  if (needed > 0) read(data, needed);
  if (header.big_endian) swap_bytes(buffer);
  if (header.type.is_bool())
    std::transform(data, data + needed, data, [](char c) { return c != 0; });
  return dense(buffer);
}

RawBuffer decode_npy(const Source& source) {
  const char* next = source.bytes.data();
  return read_npy(source, source.bytes.size(), [&](char* out, uint64_t count) {
    std::memcpy(out, next, count);
    next += count;
  });
}

std::string npy_header(const RawBuffer& buffer) {
  const Type type = buffer.type();
  std::string_view code = "u8";
  for (const Dtype& dtype : kDtypes) {
    if (dtype.type == type) code = dtype.code;
  }
  std::vector<int> axes = extents_of(buffer);
  std::reverse(axes.begin(), axes.end());
  std::string text = concat("{'descr': '", type.bytes() == 1 ? '|' : '<', code,
                            "', 'fortran_order': False, 'shape': (", join(axes, ", "),
                            axes.size() == 1 ? "," : "", "), }");
  constexpr size_t kPrefix = kMagic.size() + 4, kAlignment = 64;
  text.append(kAlignment - 1 - (kPrefix + text.size()) % kAlignment, ' ');
  text += '\n';
  return concat(kMagic, '\1', '\0', static_cast<char>(text.size() & 255),
                static_cast<char>(text.size() >> 8), text);
}

void write_npy(FileTransaction& files, const std::string& path, const RawBuffer& buffer) {
  if (!buffer.defined()) refuse_to_write(path, "the buffer is undefined");
  const std::string header = npy_header(buffer);
  const RawBuffer elements = dense(buffer);
  const std::string_view parts[] = {header, bytes_of(elements)};
  std::FILE* file = std::fopen(files.stage(path).c_str(), "wbe");
  if (file == nullptr) refuse_to_write(path, std::strerror(errno));
  int error = 0;
  for (const std::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), 1, part.size(), file) != part.size())
      error = errno;
  }
  if (std::fclose(file) != 0) error = errno;
  if (error != 0) refuse_to_write(path, std::strerror(error));
}

}  // namespace bromide::io

namespace bromide {

RawBuffer load_array(const std::string& path) {
  const MappedFile file(path);
  return io::decode_npy({path, file.bytes()});
}

void save_array(const RawBuffer& buffer, const std::string& path) {
  FileTransaction files;
  io::write_npy(files, path, buffer);
  files.commit();
}

}  // namespace bromide
