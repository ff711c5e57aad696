// The cache, as the compiler and the runtime use it. Any trouble is a miss; nothing here throws.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace bromide::rt {

class CacheKey {
 public:
  enum class Level : uint8_t {
    Bundle,   // by pipeline, schedule, target, class of call and compiler build
    Kernels,  // a unit's binary, by source, options, and toolchain or driver
    Device    // what a driver said last time, to work with until it has started
  };

  /// `parts` must hold everything that the entry depends on.
  CacheKey(Level level, std::initializer_list<std::string_view> parts);

  /// "bundle-", "kernels-" or "device-", then 32 hexadecimal digits.
  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

/// Exactly what was put under `key`, or nothing.
std::optional<std::string> cache_get(const CacheKey& key) noexcept;
void cache_put(const CacheKey& key, std::string_view bytes) noexcept;

}  // namespace bromide::rt
