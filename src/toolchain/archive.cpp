#include "toolchain/archive.h"

#include "support/text.h"

namespace bromide::toolchain {
namespace {

constexpr std::string_view kMagic = "!<arch>\n";

std::string field(std::string text, size_t width) {
  text.resize(width, ' ');
  return text;
}

/// The name, time, owner, group, mode and size precede the bytes, which are padded to an even
/// count.
std::string member(const std::string& name, const std::string& bytes) {
  return concat(field(name, 16), field("0", 12), field("0", 6), field("0", 6), field("644", 8),
                field(concat(bytes.size()), 10), "`\n", bytes, bytes.size() % 2 != 0 ? "\n" : "");
}

std::string big_endian(size_t number) {
  std::string bytes;
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::string symbol_table(const std::vector<std::string>& symbols, size_t object_offset) {
  std::string table = big_endian(symbols.size());
  for (size_t i = 0; i < symbols.size(); ++i) table += big_endian(object_offset);
  for (const std::string& symbol : symbols) table += symbol + '\0';
  return member("/", table);
}

}  // namespace

std::string archive(const std::string& object_name, const std::string& object,
                    const std::vector<std::string>& symbols) {
  const std::string names = member("//", object_name + "/\n");
  const size_t object_offset = kMagic.size() + symbol_table(symbols, 0).size() + names.size();
  return concat(kMagic, symbol_table(symbols, object_offset), names, member("/0", object));
}

}  // namespace bromide::toolchain
