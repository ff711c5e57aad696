#pragma once

#include <string_view>

namespace bromide::rt {

/// From a device's name: "adreno" or "mali", as targets spell them, or nothing for any other.
inline std::string_view mobile_family(std::string_view name) {
  const auto has = [&](const char* word) { return name.find(word) != name.npos; };
  return has("Adreno") ? "adreno" : has("Mali") || has("Immortalis") ? "mali" : "";
}

}  // namespace bromide::rt
