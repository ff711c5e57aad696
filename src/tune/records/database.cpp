#include "tune/records/database.h"

#include <bromide/error.h>

#include "support/files.h"
#include "support/hash.h"
#include "support/process.h"
#include "support/text.h"
#include "tune/records/json_forms.h"

namespace bromide::tune {
namespace {

constexpr int kApplicationId = 0x42725475;

// A record is its `line`. The other columns only find it, apart from `confirmed` and `label`.
constexpr const char* kSchema[] = {
    R"(CREATE TABLE records (id TEXT NOT NULL UNIQUE, device TEXT NOT NULL, family TEXT NOT NULL,
         decision TEXT NOT NULL, structure TEXT NOT NULL, size_class TEXT NOT NULL,
         us_per_point REAL NOT NULL, confirmed INTEGER NOT NULL, label TEXT NOT NULL,
         line TEXT NOT NULL))",
    "CREATE INDEX by_question ON records (structure, decision, confirmed)",
    "CREATE INDEX winners ON records (family) WHERE confirmed = 1",
    R"(CREATE TABLE corrections (device TEXT NOT NULL, family TEXT NOT NULL, decision TEXT NOT NULL,
         trees TEXT NOT NULL, PRIMARY KEY (device, family, decision)))",
    "CREATE TABLE stamp (value TEXT NOT NULL)",
    "INSERT INTO stamp VALUES ('')"};

constexpr const char* kWinners =
    "structure = ? AND decision = ? AND confirmed = 1 AND device = ? AND family = ? AND size_class "
    "= ?";

std::vector<Sqlite::Value> key_of(const DeviceName& device, const Setting& setting) {
  return {hex_of(setting.structure), setting.decision, device.name, device.family,
          setting.size_class()};
}

}  // namespace

std::string database_path(const std::string& named) {
  const std::string given = named.empty() ? environment("BROMIDE_DB") : named;
  if (!given.empty()) return given == "off" ? "" : given;
  if (const std::string cache = environment("BROMIDE_CACHE_DIR"); !cache.empty())
    return join_path(cache, "tuning.db");
  if (const std::string data = environment("XDG_DATA_HOME"); data.starts_with('/'))
    return join_path(data, "bromide/tuning.db");
  const std::string home = environment("HOME");
  return home.empty() ? "" : join_path(home, ".local/share/bromide/tuning.db");
}

Database::Database(const std::string& path, bool creates) : path_(path), sql_(path, creates) {}

bool Database::has_tables() {
  // One statement, as another process may be making the tables just now.
  Sqlite::Row found;
  sql_.each(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
      "FROM pragma_application_id, pragma_user_version",
      {}, [&](const Sqlite::Row& row) { found = row; });
  if (found == Sqlite::Row{"0", "0", "0"}) return false;
  if (found[0] != concat(kApplicationId))
    throw FileError(concat("'", path_, "' is not a tuning database. Name another file."));
  if (found[1] != concat(kDatabaseFormatVersion)) {
    throw FileError(concat("the tuning database '", path_, "' has version ", found[1],
                           " of the format. Use a later Bromide, or name another file."));
  }
  return true;
}

std::shared_ptr<Database> Database::open(const std::string& path) {
  if (path.empty())
    throw FileError("there is no tuning database to write to. Name one with --db or BROMIDE_DB.");
  make_folders(folder_of(path));
  std::shared_ptr<Database> database(new Database(path, true));
  Sqlite& sql = database->sql_;
  // A write-ahead log would be quicker, but fails on network drives and in read-only folders.
  sql.run("PRAGMA synchronous = NORMAL");
  sql.transaction([&] {
    if (database->has_tables()) return;
    for (const char* statement : kSchema) sql.run(statement);
    sql.run(concat("PRAGMA application_id = ", kApplicationId));
    sql.run(concat("PRAGMA user_version = ", kDatabaseFormatVersion));
  });
  return database;
}

std::shared_ptr<Database> Database::open_existing(const std::string& path) {
  if (path.empty() || !file_exists(path)) return nullptr;
  std::shared_ptr<Database> database(new Database(path, false));
  return database->has_tables() ? database : nullptr;
}

bool Database::insert(const Record& record, const std::string& label) {
  Record bare = record;
  bare.is_confirmed = false;
  const std::string line = json_of(bare);
  const Setting& setting = record.setting;
  return sql_.run("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  {content_digest(line), record.device.name, record.device.family, setting.decision,
                   hex_of(setting.structure), setting.size_class(), record.us / setting.volume(),
                   int64_t{record.is_confirmed ? 1 : 0}, label, line}) > 0;
}

void Database::restamp() { sql_.run("UPDATE stamp SET value = hex(randomblob(16))"); }

int64_t Database::add(const std::vector<Record>& records, const std::string& label) {
  if (records.empty()) return 0;
  const std::lock_guard lock(mutex_);
  int64_t added = 0;
  sql_.transaction([&] {
    for (const Record& record : records) {
      if (!insert(record, label)) continue;
      ++added;
      if (record.is_confirmed) restamp();
    }
  });
  return added;
}

void Database::confirm(const std::vector<Record>& winners, const std::string& label) {
  const std::lock_guard lock(mutex_);
  sql_.transaction([&] {
    for (Record record : winners) {
      sql_.run(concat("UPDATE records SET confirmed = 0 WHERE ", kWinners),
               key_of(record.device, record.setting));
      record.is_confirmed = false;
      insert(record, label);
      sql_.run("UPDATE records SET confirmed = 1 WHERE id = ?", {content_digest(json_of(record))});
    }
    restamp();
  });
}

void Database::select(const std::string& condition, const std::vector<Sqlite::Value>& values,
                      FunctionRef<void(Record&, const std::string&)> visit) {
  const std::lock_guard lock(mutex_);
  sql_.each("SELECT line, confirmed, label FROM records WHERE " + condition, values,
            [&](const Sqlite::Row& row) {
              Record record;
              try {
                record = record_from_json(row[0]);
              } catch (const FileError&) {
                return;  // A damaged row, or a later Bromide's, must not cost the others.
              }
              record.is_confirmed = row[1] == "1";
              visit(record, row[2]);
            });
}

std::vector<Record> Database::find(const std::string& decision, uint64_t structure) {
  std::vector<Record> found;
  select("structure = ? AND decision = ? ORDER BY rowid", {hex_of(structure), decision},
         [&](Record& record, const std::string&) { found.push_back(std::move(record)); });
  return found;
}

std::optional<Record> Database::winner(const DeviceName& device, const Setting& question) {
  std::optional<Record> found;
  select(concat(kWinners, " ORDER BY us_per_point, id LIMIT 1"), key_of(device, question),
         [&](Record& record, const std::string&) { found = std::move(record); });
  return found;
}

void Database::for_each(FunctionRef<void(const Record&, const std::string&)> visit) {
  // In batches, so that a slow reader, such as a pager, keeps no writer waiting.
  constexpr int64_t kBatch = 2000;
  int64_t last = 0;
  {
    const std::lock_guard lock(mutex_);
    last = std::stoll(sql_.value("SELECT coalesce(max(rowid), 0) FROM records"));
  }
  for (int64_t first = 0; first < last; first += kBatch) {
    std::vector<std::pair<Record, std::string>> batch;
    select("rowid > ? AND rowid <= ? ORDER BY rowid", {first, first + kBatch},
           [&](Record& record, const std::string& label) {
             batch.emplace_back(std::move(record), label);
           });
    for (const auto& [record, label] : batch) visit(record, label);
  }
}

std::string Database::latest_device(const std::string& family, uint64_t pipeline) {
  const std::lock_guard lock(mutex_);
  return sql_.value(
      "SELECT device FROM records WHERE family = ? AND confirmed = 1 "
      "ORDER BY structure = ? DESC, rowid DESC LIMIT 1",
      {family, hex_of(pipeline)});
}

void Database::keep_correction(const DeviceName& device, const std::string& decision,
                               const std::optional<Correction>& correction) {
  const std::lock_guard lock(mutex_);
  sql_.transaction([&] {
    sql_.run("DELETE FROM corrections WHERE device = ? AND family = ? AND decision = ?",
             {device.name, device.family, decision});
    if (correction) {
      sql_.run("INSERT INTO corrections VALUES (?, ?, ?, ?)",
               {device.name, device.family, decision, json_of(*correction)});
    }
    restamp();
  });
}

std::optional<Correction> Database::correction(const DeviceName& device,
                                               const std::string& decision) {
  const std::lock_guard lock(mutex_);
  const std::string text =
      sql_.value("SELECT trees FROM corrections WHERE device = ? AND family = ? AND decision = ?",
                 {device.name, device.family, decision});
  return text.empty() ? std::nullopt : std::optional(correction_from_json(text));
}

std::string Database::stamp() {
  const std::lock_guard lock(mutex_);
  return sql_.value("SELECT value FROM stamp");
}

}  // namespace bromide::tune
