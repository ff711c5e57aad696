#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace bromide {

/// "4096", "64M", "1.5G" or "512KiB"; the units are powers of 1024. It is below 2^62.
std::optional<uint64_t> parse_bytes(std::string_view text);

}  // namespace bromide
