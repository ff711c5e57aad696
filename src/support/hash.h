// Hashes that are equal on every host, so they can be stored.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bromide {

uint64_t hash_bytes(std::string_view bytes);

/// 32 hexadecimal digits: long enough to name content without comparing it.
std::string content_digest(std::string_view bytes);

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  uint64_t mixed = (seed ^ (seed >> 29)) * 0xBF58476D1CE4E5B9ULL + value + 0x9E3779B97F4A7C15ULL;
  mixed = (mixed ^ (mixed >> 32)) * 0x94D049BB133111EBULL;
  return mixed ^ (mixed >> 31);
}

}  // namespace bromide
