// Bundles as files. docs/deployment.md describes the format.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/bundle.h"

namespace bromide::rt {

inline constexpr uint32_t kBundleFormatVersion = 1;

/// The same bytes on every host.
std::string encode_bundle(const Bundle& bundle);

/// Checks and verifies everything but code and constants, which stay in `bytes` unread until
/// Blob::intact checks them. `owner` keeps `bytes` alive; if it is null, they are copied. Throws
/// FileError, naming `origin`, for anything cut, damaged, inconsistent or too new.
Bundle decode_bundle(std::string_view bytes, std::shared_ptr<const void> owner,
                     const std::string& origin);

/// Maps the file and decodes it.
Bundle read_bundle_file(const std::string& path);

/// Throws Error unless the bundle's plans and output shapes are safe to bind: every enumerator and
/// type is valid; every slot, kernel, unit, argument, dimension, constant and temporary that they
/// name exists and is of the right kind; each layout's order is empty or a permutation; and
/// nesting and counts are within limits. What depends on values is left to binding: sizes, grids,
/// loop counts, and a temporary's use outside its lifetime.
void verify_bundle(const Bundle& bundle);

}  // namespace bromide::rt
