#include "runtime/cache.h"

#include <bromide/cache.h>
#include <bromide/error.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <mutex>
#include <vector>

#include "support/byte_count.h"
#include "support/descriptor.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide {
namespace {

constexpr std::string_view kBundlePrefix = "bundle-";
constexpr std::string_view kKernelsPrefix = "kernels-";
constexpr std::string_view kDevicePrefix = "device-";
constexpr std::string_view kPartialPrefix = "partial-";
constexpr uint64_t kBlockBytes = 4096;
constexpr int64_t kAbandonedAfterSeconds = 600;

struct Chosen {
  std::mutex mutex;
  std::optional<CacheSettings> settings;
};

/// Never destroyed: background threads may use the cache while the process exits.
Chosen& chosen() {
  static auto* const instance = new Chosen;
  return *instance;
}

CacheSettings settings_from_environment() {
  CacheSettings settings;
  const std::string mode = environment("BROMIDE_CACHE");
  settings.enabled = mode != "off" && mode != "0";
  settings.max_bytes = parse_bytes(environment("BROMIDE_CACHE_SIZE")).value_or(settings.max_bytes);
  settings.folder = environment("BROMIDE_CACHE_DIR");
  if (!settings.folder.empty()) return settings;
  if (const std::string xdg = environment("XDG_CACHE_HOME"); xdg.starts_with('/')) {
    settings.folder = join_path(xdg, "bromide");
  } else if (const std::string home = environment("HOME"); home.starts_with('/')) {
    settings.folder = join_path(home, ".cache/bromide");
  }
  return settings;
}

/// An entry ends with this. It covers the key, so an entry under another's name is a miss.
std::string checksum(const std::string& key, std::string_view bytes) {
  return content_digest(key + content_digest(bytes));
}
constexpr size_t kChecksumBytes = 32;

/// Entries hold code, so they count only if nobody else could have written them.
bool is_trusted(const struct stat& status) {
  return (status.st_uid == ::geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

uint64_t blocks_of(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

/// One file for each entry, in a private folder below the chosen one. No locks are taken, so a
/// process that stops or dies holds up no other.
class Folder {
 public:
  explicit Folder(const CacheSettings& settings)
      : path_(join_path(settings.folder, "v1")), max_blocks_(settings.max_bytes / kBlockBytes) {}

  struct Entry {
    std::string name;
    FileStatus status;
  };

  std::optional<std::string> get(const std::string& key) const {
    const Descriptor file(::open(file_of(key).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) return std::nullopt;
    if (!S_ISREG(status.st_mode) || !is_trusted(status)) return std::nullopt;
    std::string bytes(static_cast<size_t>(status.st_size), '\0');
    for (size_t done = 0; done < bytes.size();) {
      const ssize_t count = ::read(file.get(), bytes.data() + done, bytes.size() - done);
      if (count <= 0) return std::nullopt;
      done += static_cast<size_t>(count);
    }
    ::futimens(file.get(), nullptr);  // Marks it as recently used.
    return bytes;
  }

  void put(const std::string& key, std::string_view bytes, std::string_view ending) const {
    const uint64_t size = bytes.size() + ending.size();
    // Writing past the file size limit would raise a fatal signal.
    if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
                        std::max(size, 2 * max_blocks_) > limit.rlim_cur) {
      return;
    }
    if (blocks_of(size) > max_blocks_) return;
    make_folders(path_, 0700);
    if (!problem().empty()) return;
    std::string partial = file_of(concat(kPartialPrefix, "XXXXXX"));
    Descriptor file(::mkostemp(partial.data(), O_CLOEXEC));
    if (!file) return;
    if (!file.write_all(bytes) || !file.write_all(ending) || !file.close() ||
        ::rename(partial.c_str(), file_of(key).c_str()) != 0) {
      ::unlink(partial.c_str());
    }
    account_for(blocks_of(size), key);
  }

  std::string problem() const {
    struct stat status{};
    if (::lstat(path_.c_str(), &status) != 0) {
      return errno == ENOENT ? "" : concat("'", path_, "': ", std::strerror(errno));
    }
    if (!S_ISDIR(status.st_mode)) return concat("'", path_, "' is not a folder");
    if (!is_trusted(status)) return concat("other users can write to '", path_, "'");
    if (::access(path_.c_str(), W_OK) != 0) return concat("'", path_, "' is read-only");
    return "";
  }

  std::vector<Entry> entries() const {
    std::vector<Entry> found;
    for (std::string& name : list_folder(path_)) {
      if (!name.starts_with(kBundlePrefix) && !name.starts_with(kKernelsPrefix) &&
          !name.starts_with(kDevicePrefix) && !name.starts_with(kPartialPrefix)) {
        continue;
      }
      if (const auto status = file_status(file_of(name))) found.push_back({name, *status});
    }
    return found;
  }

  std::string file_of(std::string_view name) const { return join_path(path_, name); }
  std::string ledger() const { return file_of("ledger"); }

 private:
  /// The ledger has a byte for each block in use, so that appending to it keeps a total across
  /// processes, and the folder is scanned only when that total passes the cap.
  void account_for(uint64_t blocks, const std::string& newest) const {
    const Descriptor file(
        ::open(ledger().c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK, 0600));
    struct stat status{};
    const bool counted = file && file.write_all(std::string(static_cast<size_t>(blocks), '\0')) &&
                         ::fstat(file.get(), &status) == 0;
    const auto total = static_cast<uint64_t>(status.st_size);
    if (counted && total > blocks && total <= max_blocks_) return;
    [[maybe_unused]] const int failed = ::ftruncate(file.get(), static_cast<off_t>(evict(newest)));
  }

  /// Returns the blocks left. It frees a margin, so that scans are rare.
  uint64_t evict(const std::string& newest) const {
    std::vector<Entry> all = entries();
    std::vector<std::pair<int64_t, size_t>> by_age;
    uint64_t total = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      const Entry& entry = all[i];
      if (!entry.name.starts_with(kPartialPrefix)) {
        total += blocks_of(entry.status.bytes);
        if (entry.name != newest) by_age.emplace_back(entry.status.modified_ns, i);
      } else if (std::time(nullptr) - entry.status.modified_ns / 1'000'000'000 >
                 kAbandonedAfterSeconds) {
        ::unlink(file_of(entry.name).c_str());
      }
    }
    if (total <= max_blocks_) return total;
    std::sort(by_age.begin(), by_age.end());
    for (const auto& [age, i] : by_age) {
      if (total <= max_blocks_ - max_blocks_ / 5) break;
      ::unlink(file_of(all[i].name).c_str());
      total -= blocks_of(all[i].status.bytes);
    }
    return total;
  }

  std::string path_;
  uint64_t max_blocks_;
};

}  // namespace

CacheSettings cache_settings() {
  const std::lock_guard lock(chosen().mutex);
  return chosen().settings ? *chosen().settings : settings_from_environment();
}

void set_cache_settings(std::optional<CacheSettings> settings) {
  const std::lock_guard lock(chosen().mutex);
  chosen().settings.swap(settings);
}

CacheInfo cache_info() {
  const CacheSettings settings = cache_settings();
  CacheInfo info{.folder = settings.folder, .max_bytes = settings.max_bytes};
  if (settings.folder.empty()) {
    info.problem = "there is no home folder; set BROMIDE_CACHE_DIR";
    return info;
  }
  const Folder folder(settings);
  info.problem = !settings.enabled ? "the cache is turned off"
                 : settings.store  ? "the application has its own store"
                                   : folder.problem();
  for (const Folder::Entry& entry : folder.entries()) {
    info.bundles += entry.name.starts_with(kBundlePrefix) ? 1 : 0;
    info.kernel_binaries += entry.name.starts_with(kKernelsPrefix) ? 1 : 0;
    info.bytes += entry.status.bytes;
  }
  return info;
}

uint64_t clear_cache() {
  const CacheSettings settings = cache_settings();
  if (settings.folder.empty()) return 0;
  const Folder folder(settings);
  uint64_t freed = 0;
  for (const Folder::Entry& entry : folder.entries()) {
    const std::string path = folder.file_of(entry.name);
    if (!remove_tree(path) && errno != ENOENT) {
      throw FileError(concat("cannot remove '", path, "': ", std::strerror(errno)));
    }
    freed += entry.status.bytes;
  }
  ::unlink(folder.ledger().c_str());
  return freed;
}

namespace rt {

CacheKey::CacheKey(Level level, std::initializer_list<std::string_view> parts) {
  std::string digests;
  for (const std::string_view part : parts) digests += content_digest(part);
  constexpr std::string_view kPrefixes[] = {kBundlePrefix, kKernelsPrefix, kDevicePrefix};
  name_ = concat(kPrefixes[static_cast<int>(level)], content_digest(digests));
}

std::optional<std::string> cache_get(const CacheKey& key) noexcept {
  try {
    const CacheSettings settings = cache_settings();
    if (!settings.enabled || (!settings.store && settings.folder.empty())) return std::nullopt;
    std::optional<std::string> entry =
        settings.store ? settings.store->get(key.name()) : Folder(settings).get(key.name());
    if (!entry || entry->size() < kChecksumBytes) return std::nullopt;
    const size_t size = entry->size() - kChecksumBytes;
    if (!entry->ends_with(checksum(key.name(), {entry->data(), size}))) return std::nullopt;
    entry->resize(size);
    return entry;
  } catch (...) {
    return std::nullopt;
  }
}

void cache_put(const CacheKey& key, std::string_view bytes) noexcept {
  try {
    const CacheSettings settings = cache_settings();
    if (!settings.enabled) return;
    const std::string ending = checksum(key.name(), bytes);
    if (settings.store) {
      settings.store->put(key.name(), concat(bytes, ending));
    } else if (!settings.folder.empty()) {
      Folder(settings).put(key.name(), bytes, ending);
    }
  } catch (...) {
    // The entry will be a miss.
  }
}

}  // namespace rt
}  // namespace bromide
