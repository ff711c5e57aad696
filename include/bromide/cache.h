// Control over the cache of compiled pipelines and kernels. It is on by default.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace bromide {

/// Somewhere to keep entries in place of the cache folder. Bromide calls it from any thread, checks
/// what comes back, and treats an exception as a miss. Entries hold code that will be run, so only
/// trusted parties may write to the store.
class CacheStore {
 public:
  virtual ~CacheStore() = default;
  /// A key has at most 64 letters, digits and dashes.
  virtual std::optional<std::string> get(const std::string& key) = 0;
  virtual void put(const std::string& key, std::string_view bytes) = 0;
};

struct CacheSettings {
  /// BROMIDE_CACHE=off clears it.
  bool enabled = true;
  /// BROMIDE_CACHE_DIR, else `bromide` in the XDG cache folder.
  std::string folder;
  /// BROMIDE_CACHE_SIZE, such as 500M or 2G. Beyond it, the least recently used entries go.
  uint64_t max_bytes = uint64_t{1} << 30;
  /// If set, the folder is not used.
  std::shared_ptr<CacheStore> store;
};

/// What `set_cache_settings` was last given, or else the defaults and the environment.
CacheSettings cache_settings();
/// For the whole process. With nothing, the environment decides again.
void set_cache_settings(std::optional<CacheSettings> settings);

struct CacheInfo {
  std::string folder;
  /// Why the folder is not in use; empty if it is.
  std::string problem;
  uint64_t bundles = 0;
  uint64_t kernel_binaries = 0;
  uint64_t bytes = 0;
  uint64_t max_bytes = 0;
};

CacheInfo cache_info();
/// Removes the folder's entries, and nothing else in it. Returns the bytes freed. Throws FileError
/// if an entry cannot be removed.
uint64_t clear_cache();

}  // namespace bromide
