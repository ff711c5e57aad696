#include "runtime/precompiled.h"

#include <bromide/error.h>

#include "support/hash.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

constexpr std::string_view kMagic = "BROMPRE", kVersion = "1";

void append_number(std::string& out, uint64_t number) {
  for (int byte = 0; byte < 8; ++byte) out += static_cast<char>(number >> (8 * byte));
}

void append_field(std::string& out, std::string_view field) {
  append_number(out, field.size());
  out += field;
}

std::string_view take(std::string_view& rest, uint64_t count) {
  if (count > rest.size()) throw FileError("the pre-compiled programs are cut short");
  const std::string_view taken = rest.substr(0, static_cast<size_t>(count));
  rest.remove_prefix(taken.size());
  return taken;
}

uint64_t take_number(std::string_view& rest) {
  const std::string_view bytes = take(rest, 8);
  uint64_t number = 0;
  for (int byte = 0; byte < 8; ++byte) {
    number |= uint64_t{static_cast<uint8_t>(bytes[byte])} << (8 * byte);
  }
  return number;
}

std::string_view take_field(std::string_view& rest) { return take(rest, take_number(rest)); }

std::string digest_of_sources(const BundleTarget& target) {
  std::string digests;
  for (const Unit& unit : target.units) {
    digests += unit.strict_float ? "/strict" : "/";
    for (const Code& code : unit.codes) {
      if (code.kind == Code::Kind::Source)
        digests += content_digest(code.bytes.intact().value_or(""));
    }
  }
  return content_digest(digests);
}

}  // namespace

std::string encode_precompiled(const BundleTarget& target, const DeviceInfo& device,
                               const std::vector<std::string>& binaries) {
  std::string body;
  append_field(body, device.identity);
  append_field(body, digest_of_sources(target));
  for (const std::string& binary : binaries) append_field(body, binary);
  std::string head = concat(kMagic, kVersion);
  append_number(head, hash_bytes(body));
  return head + body;
}

std::vector<std::string> decode_precompiled(const BundleTarget& target, const DeviceInfo& device,
                                            std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw FileError("these are not pre-compiled programs");
  take(bytes, kMagic.size());
  if (take(bytes, kVersion.size()) != kVersion) {
    throw FileError("the pre-compiled programs come from another version of Bromide");
  }
  const uint64_t hash = take_number(bytes);
  if (hash != hash_bytes(bytes)) throw FileError("the pre-compiled programs are damaged");
  if (const std::string_view identity = take_field(bytes); identity != device.identity) {
    throw FileError(concat("the pre-compiled programs are for another device or driver: '",
                           identity, "', not '", device.identity, "'"));
  }
  if (take_field(bytes) != digest_of_sources(target)) {
    throw FileError("the pre-compiled programs are for another pipeline or schedule");
  }
  std::vector<std::string> binaries;
  while (binaries.size() < target.units.size()) binaries.emplace_back(take_field(bytes));
  return binaries;
}

}  // namespace bromide::rt
