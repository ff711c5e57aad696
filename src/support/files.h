// Files and folders, through POSIX calls. Failures throw FileError with the path and the reason.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bromide {

/// Works on pipes too.
std::string read_file(const std::string& path);
std::optional<std::string> try_read_file(const std::string& path);

/// A file's contents, paged in as they are used. What cannot be mapped, such as a pipe, is read.
/// The first byte is aligned to 16. Renaming another file over the path changes nothing here, but
/// cutting the file in place while it is mapped is fatal, as it is for a shared library.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
  std::string copy_;
  bool mapped_ = false;
};

enum class Durability : uint8_t {
  Synced,   // survives a power cut
  Unsynced  // quicker; for files that are checked when read and can be made again
};

/// Replaces several files together, or none of them. Without `commit` nothing changes.
///
/// A symbolic link is followed, and an existing file keeps its permissions. A device or pipe, such
/// as /dev/stdout, is written in place, last.
class FileTransaction {
 public:
  explicit FileTransaction(Durability durability = Durability::Synced) : durability_(durability) {}
  ~FileTransaction();
  FileTransaction(const FileTransaction&) = delete;
  FileTransaction& operator=(const FileTransaction&) = delete;

  void write(const std::string& path, std::string_view bytes);
  /// An empty file that becomes `path` at `commit`, for libraries that write by name.
  std::string stage(const std::string& path);
  void commit();

 private:
  struct Entry {
    std::string path, staged, backup;
    bool in_place = false;
  };
  void restore(size_t replaced);

  Durability durability_;
  std::vector<Entry> entries_;
};

void write_file_atomically(const std::string& path, std::string_view bytes,
                           Durability durability = Durability::Synced);

/// A private folder, removed with its contents.
class TemporaryFolder {
 public:
  /// Below $TMPDIR, or /tmp.
  TemporaryFolder();
  explicit TemporaryFolder(const std::string& parent);
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string file(std::string_view name) const;

 private:
  std::string path_;
};

struct FileStatus {
  bool is_folder = false;
  uint64_t bytes = 0;
  int64_t modified_ns = 0;  // since 1970
};

/// Follows links. Nothing if the path cannot be reached.
std::optional<FileStatus> file_status(const std::string& path);
inline bool file_exists(const std::string& path) { return file_status(path).has_value(); }

/// The sorted names in a folder; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);
/// Makes the folder and any missing parents. `mode` is before the umask.
void make_folders(const std::string& path, unsigned mode = 0777);
/// Removes a file or a whole folder without following links. False if anything is left.
bool remove_tree(const std::string& path);

/// "a/b" and "c.txt" for "a/b/c.txt"; the folder of a bare name is ".".
std::string folder_of(std::string_view path);
std::string file_name_of(std::string_view path);
/// `name` itself if it is absolute.
std::string join_path(std::string_view folder, std::string_view name);
/// Without links or dots, if the path exists; otherwise as given.
std::string real_path(const std::string& path);

}  // namespace bromide
