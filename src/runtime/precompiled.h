// The format of pre-compiled programs. Numbers are 8 bytes, little-endian.
//
//   "BROMPRE" and the version, "1"
//   the hash of all that follows
//   fields, each a length and that many bytes: the device's identity, a digest of the target's
//   sources, and each unit's binary, which may be empty, or else "BROMIDE REFUSED\n" and why the
//   device's compiler cannot build the unit
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/bundle.h"

namespace bromide::rt {

std::string encode_precompiled(const BundleTarget& target, const DeviceInfo& device,
                               const std::vector<std::string>& binaries);

/// One binary for each unit. Throws FileError with the reason why the bytes do not serve.
std::vector<std::string> decode_precompiled(const BundleTarget& target, const DeviceInfo& device,
                                            std::string_view bytes);

}  // namespace bromide::rt
