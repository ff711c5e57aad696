#include "support/byte_count.h"

#include <cctype>
#include <charconv>
#include <cmath>

namespace bromide {

std::optional<uint64_t> parse_bytes(std::string_view text) {
  uint64_t whole = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), whole);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  auto count = static_cast<double>(whole);
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    for (double place = 10; !text.empty() && text[0] >= '0' && text[0] <= '9'; place *= 10) {
      count += (text[0] - '0') / place;
      text.remove_prefix(1);
    }
  }
  const size_t unit = text.empty() ? text.npos
                                   : std::string_view("KMGT").find(static_cast<char>(
                                         std::toupper(static_cast<unsigned char>(text[0]))));
  if (unit != text.npos) {
    count = std::ldexp(count, 10 * static_cast<int>(unit + 1));
    text.remove_prefix(text.substr(1) == "iB" ? 2 : 1);
  }
  if ((!text.empty() && text != "B") || count >= 0x1p62) return std::nullopt;
  return static_cast<uint64_t>(count);
}

}  // namespace bromide
