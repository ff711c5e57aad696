// A bundle file is this header, the FlatBuffers metadata, and then the code and constants.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace bromide::rt {

static_assert(std::endian::native == std::endian::little);

/// Every version of the format starts with `magic` and `version`.
struct BundleHeader {
  char magic[8] = {'B', 'R', 'O', 'M', 'I', 'D', 'E', '\x1a'};
  uint32_t version = 0;
  uint32_t metadata_bytes = 0;
  uint64_t file_bytes = 0;
  uint64_t metadata_checksum = 0;
};
static_assert(sizeof(BundleHeader) == 32);

/// The area after the metadata, and each part of it, starts at a multiple of this.
inline constexpr size_t kBundleAlignment = 16;

constexpr uint64_t align_in_bundle(uint64_t offset) {
  return (offset + kBundleAlignment - 1) / kBundleAlignment * kBundleAlignment;
}

/// How deeply a plan's loops and branches may nest.
inline constexpr int kMaxStepDepth = 256;

}  // namespace bromide::rt
