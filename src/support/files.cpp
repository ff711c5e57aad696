#include "support/files.h"

#include <bromide/error.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "support/descriptor.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide {
namespace {

[[noreturn]] void fail(const char* action, const std::string& path, int error = errno) {
  throw FileError(concat("cannot ", action, " '", path, "': ", std::strerror(error)));
}

Descriptor open_for_reading(const std::string& path, struct stat& status) {
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || ::fstat(file.get(), &status) != 0) fail("read", path);
  if (S_ISDIR(status.st_mode)) fail("read", path, EISDIR);
  if (static_cast<uint64_t>(status.st_size) > SIZE_MAX / 2) fail("read", path, EFBIG);
  return file;
}

std::string read_all(const Descriptor& file, size_t expected, const std::string& path) {
  // The spare byte lets the end show without growing the string.
  std::string bytes(std::max<size_t>(expected + 1, 256), '\0');
  for (size_t used = 0;;) {
    if (used == bytes.size()) bytes.resize(2 * used);
    const ssize_t count = ::read(file.get(), bytes.data() + used, bytes.size() - used);
    if (count < 0 && errno != EINTR) fail("read", path);
    if (count > 0) used += static_cast<size_t>(count);
    if (count == 0) {
      bytes.resize(used);
      return bytes;
    }
  }
}

void write_existing(const std::string& file_path, std::string_view bytes,
                    const std::string& shown_path) {
  Descriptor file(::open(file_path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !file.write_all(bytes) || !file.close()) fail("write", shown_path);
}

bool sync_path(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return !file || ::fsync(file.get()) == 0 || errno == EINVAL;
}

std::string temporary_root() {
  const std::string chosen = environment("TMPDIR");
#ifdef __ANDROID__
  return chosen.empty() ? "/data/local/tmp" : chosen;
#else
  return chosen.empty() ? "/tmp" : chosen;
#endif
}

std::string unused_name_in(const std::string& folder) {
  static std::atomic<unsigned> counter;
  return concat(folder, "/.bromide-", ::getpid(), "-", counter++, ".tmp");
}

/// Creates an empty file in `folder`, with the permissions of `model` if there is one.
std::string create_unique(const std::string& folder, const struct stat* model,
                          const std::string& shown_path) {
  for (;;) {
    std::string path = unused_name_in(folder);
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!file && errno == EEXIST) continue;
    if (!file) fail("write", shown_path);
    if (model != nullptr) ::fchmod(file.get(), (model->st_mode & 0777) | S_IWUSR);
    return path;
  }
}

/// Follows links even when their target does not exist yet.
std::string link_target(std::string path) {
  char target[4096];
  for (int hops = 0; hops < 40; ++hops) {
    const ssize_t length = ::readlink(path.c_str(), target, sizeof target);
    if (length <= 0) break;
    path = join_path(folder_of(path), {target, static_cast<size_t>(length)});
  }
  return path;
}

}  // namespace

std::string read_file(const std::string& path) {
  struct stat status{};
  const Descriptor file = open_for_reading(path, status);
  return read_all(file, static_cast<size_t>(status.st_size), path);
}

std::optional<std::string> try_read_file(const std::string& path) {
  // A missing file is common, and the first exception of a process is slow.
  if (::access(path.c_str(), R_OK) != 0) return std::nullopt;
  try {
    return read_file(path);
  } catch (const FileError&) {
    return std::nullopt;
  }
}

MappedFile::MappedFile(const std::string& path) {
  struct stat status{};
  const Descriptor file = open_for_reading(path, status);
  const auto size = static_cast<size_t>(status.st_size);
  if (S_ISREG(status.st_mode) && size > 0) {
    void* address = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    mapped_ = address != MAP_FAILED;
    if (mapped_) bytes_ = {static_cast<const char*>(address), size};
  }
  if (!mapped_) {
    copy_ = read_all(file, size, path);
    bytes_ = copy_;
  }
}

MappedFile::~MappedFile() {
  if (mapped_) ::munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

FileTransaction::~FileTransaction() {
  for (const Entry& entry : entries_) {
    if (!entry.staged.empty()) ::unlink(entry.staged.c_str());
    if (!entry.backup.empty()) ::unlink(entry.backup.c_str());
  }
}

std::string FileTransaction::stage(const std::string& path) {
  if (path.empty()) fail("write", path, ENOENT);
  struct stat status{};
  const bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && S_ISDIR(status.st_mode)) fail("write", path, EISDIR);
  if (exists && ::access(path.c_str(), W_OK) != 0 && errno != ENOENT) fail("write", path);
  Entry entry;
  entry.in_place = exists && !S_ISREG(status.st_mode);
  entry.path = entry.in_place ? path : link_target(path);
  entry.staged = entry.in_place
                     ? create_unique(temporary_root(), nullptr, path)
                     : create_unique(folder_of(entry.path), exists ? &status : nullptr, path);
  entries_.push_back(entry);
  return entry.staged;
}

void FileTransaction::write(const std::string& path, std::string_view bytes) {
  write_existing(stage(path), bytes, path);
}

void FileTransaction::restore(size_t replaced) {
  while (replaced-- > 0) {
    Entry& entry = entries_[replaced];
    if (entry.in_place) continue;
    if (!entry.backup.empty()) {
      ::rename(entry.backup.c_str(), entry.path.c_str());
    } else if (entry.staged.empty()) {
      ::unlink(entry.path.c_str());
    }
  }
}

void FileTransaction::commit() {
  const bool synced = durability_ == Durability::Synced;
  for (const Entry& entry : entries_) {
    if (synced && !entry.in_place && !sync_path(entry.staged)) fail("write", entry.path);
  }
  size_t reached = 0;
  try {
    for (Entry& entry : entries_) {
      ++reached;
      if (entry.in_place) continue;
      if (entries_.size() > 1 && file_exists(entry.path)) {
        const std::string backup = unused_name_in(folder_of(entry.path));
        // Some file systems have no hard links; there the path is missing for a moment.
        if (::link(entry.path.c_str(), backup.c_str()) != 0 &&
            ::rename(entry.path.c_str(), backup.c_str()) != 0) {
          fail("replace", entry.path);
        }
        entry.backup = backup;
      }
      if (::rename(entry.staged.c_str(), entry.path.c_str()) != 0) fail("write", entry.path);
      entry.staged.clear();
    }
    for (const Entry& entry : entries_) {
      if (entry.in_place) write_existing(entry.path, MappedFile(entry.staged).bytes(), entry.path);
    }
  } catch (...) {
    restore(reached);
    throw;
  }
  for (const Entry& entry : entries_) {
    if (synced && !entry.in_place) sync_path(folder_of(entry.path));
    if (!entry.staged.empty()) ::unlink(entry.staged.c_str());
    if (!entry.backup.empty()) ::unlink(entry.backup.c_str());
  }
  entries_.clear();
}

void write_file_atomically(const std::string& path, std::string_view bytes, Durability durability) {
  FileTransaction transaction(durability);
  transaction.write(path, bytes);
  transaction.commit();
}

TemporaryFolder::TemporaryFolder() : TemporaryFolder(temporary_root()) {}

TemporaryFolder::TemporaryFolder(const std::string& parent)
    : path_(join_path(parent, "bromide-XXXXXX")) {
  if (::mkdtemp(path_.data()) == nullptr) fail("make a temporary folder in", parent);
}

TemporaryFolder::~TemporaryFolder() { remove_tree(path_); }

std::string TemporaryFolder::file(std::string_view name) const { return join_path(path_, name); }

std::optional<FileStatus> file_status(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileStatus{S_ISDIR(status.st_mode), static_cast<uint64_t>(status.st_size),
                    int64_t{status.st_mtim.tv_sec} * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = ::opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = ::readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  ::closedir(folder);
  std::sort(names.begin(), names.end());
  return names;
}

void make_folders(const std::string& path, unsigned mode) {
  if (const auto status = file_status(path)) {
    if (!status->is_folder) fail("make the folder", path, ENOTDIR);
    return;
  }
  if (const std::string parent = folder_of(path); parent != path) make_folders(parent, mode);
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) fail("make the folder", path);
}

bool remove_tree(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0) return errno == ENOENT;
  if (!S_ISDIR(status.st_mode)) return ::unlink(path.c_str()) == 0;
  for (const std::string& name : list_folder(path)) remove_tree(join_path(path, name));
  return ::rmdir(path.c_str()) == 0;
}

std::string folder_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string file_name_of(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string join_path(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.starts_with('/')) return std::string(name);
  return concat(folder, folder.ends_with('/') ? "" : "/", name);
}

std::string real_path(const std::string& path) {
  char* resolved = ::realpath(path.c_str(), nullptr);
  std::string result = resolved != nullptr ? resolved : path;
  std::free(resolved);
  return result;
}

}  // namespace bromide
