// Where records are kept. Any number of threads and processes may use one file at once. Failures
// throw FileError.
#pragma once

#include <memory>
#include <mutex>

#include "tune/records/correction.h"
#include "tune/records/sqlite.h"

namespace bromide::tune {

inline constexpr int kDatabaseFormatVersion = 1;

/// `named` unless it is empty; else BROMIDE_DB, `tuning.db` in BROMIDE_CACHE_DIR, or the same in
/// `bromide` in the XDG data folder. It is empty for "off", or if there is no home folder.
std::string database_path(const std::string& named);

class Database {
 public:
  /// Makes the file, and its folder, if need be.
  static std::shared_ptr<Database> open(const std::string& path);
  /// Null if there is no such file, or nothing in it yet.
  static std::shared_ptr<Database> open_existing(const std::string& path);

  /// Returns how many were new. `label` tells this machine's user what they are about.
  int64_t add(const std::vector<Record>& records, const std::string& label = "");
  /// Adds winners, and takes back the confirmation of those that they replace.
  void confirm(const std::vector<Record>& winners, const std::string& label);

  /// Of any device and sizes, oldest first.
  std::vector<Record> find(const std::string& decision, uint64_t structure);
  /// The fastest confirmed record of this device and class of sizes.
  std::optional<Record> winner(const DeviceName& device, const Setting& question);
  /// Oldest first, with its label. `visit` must not use the database.
  void for_each(FunctionRef<void(const Record&, const std::string&)> visit);
  /// The device of a family that was tuned last, for this pipeline if any was.
  std::string latest_device(const std::string& family, uint64_t pipeline);

  /// With nothing, it removes the one that is there.
  void keep_correction(const DeviceName& device, const std::string& decision,
                       const std::optional<Correction>& correction);
  std::optional<Correction> correction(const DeviceName& device, const std::string& decision);

  /// Changes whenever the winners or the corrections do.
  std::string stamp();

 private:
  Database(const std::string& path, bool creates);
  bool has_tables();
  bool insert(const Record& record, const std::string& label);
  void restamp();
  void select(const std::string& condition, const std::vector<Sqlite::Value>& values,
              FunctionRef<void(Record&, const std::string&)> visit);

  std::string path_;
  std::mutex mutex_;
  Sqlite sql_;
};

}  // namespace bromide::tune
