#pragma once

#include <charconv>
#include <string>

namespace bromide {

/// "12.3" for 12.34 and one decimal, whatever the locale.
inline std::string fixed(double value, int decimals) {
  char text[400];
  return {text,
          std::to_chars(text, text + sizeof text, value, std::chars_format::fixed, decimals).ptr};
}

}  // namespace bromide
