#include "tune/records/sqlite.h"

#include <bromide/error.h>
#include <sqlite3.h>

#include <memory>

#include "support/text.h"

namespace bromide::tune {
namespace {

constexpr int kPatienceMs = 20'000;

}  // namespace

Sqlite::Sqlite(const std::string& path, bool creates) : path_(path) {
  // Names such as ":memory:" and "file:x" mean something else to SQLite.
  const std::string plain = path.starts_with('/') ? path : "./" + path;
  const int status = sqlite3_open_v2(
      plain.c_str(), &handle_, SQLITE_OPEN_READWRITE | (creates ? SQLITE_OPEN_CREATE : 0), nullptr);
  if (status != SQLITE_OK) {
    sqlite3_close(handle_);
    throw FileError(
        concat("cannot open the tuning database '", path, "': ", sqlite3_errstr(status), "."));
  }
  sqlite3_busy_timeout(handle_, kPatienceMs);
}

Sqlite::~Sqlite() { sqlite3_close(handle_); }

void Sqlite::fail() const {
  throw FileError(concat("cannot use the tuning database '", path_, "': ", sqlite3_errmsg(handle_),
                         ". Name another with --db or BROMIDE_DB."));
}

void Sqlite::each(const std::string& sql, const std::vector<Value>& values,
                  FunctionRef<void(const Row&)> visit) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(handle_, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) fail();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int position = 0;
  for (const Value& value : values) {
    ++position;
    const auto* text = std::get_if<std::string>(&value);
    const auto* real = std::get_if<double>(&value);
    const int status = text != nullptr ? sqlite3_bind_text64(statement, position, text->data(),
                                                             text->size(), nullptr, SQLITE_UTF8)
                       : real != nullptr
                           ? sqlite3_bind_double(statement, position, *real)
                           : sqlite3_bind_int64(statement, position, std::get<int64_t>(value));
    if (status != SQLITE_OK) fail();
  }
  for (int status = 0; (status = sqlite3_step(statement)) != SQLITE_DONE;) {
    if (status != SQLITE_ROW) fail();
    Row row;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const unsigned char* text = sqlite3_column_text(statement, column);
      row.emplace_back(text != nullptr ? reinterpret_cast<const char*>(text) : "");
    }
    visit(row);
  }
}

int Sqlite::run(const std::string& sql, const std::vector<Value>& values) {
  each(sql, values, [](const Row&) {});
  return sqlite3_changes(handle_);
}

std::string Sqlite::value(const std::string& sql, const std::vector<Value>& values) {
  std::string found;
  each(sql, values, [&](const Row& row) { found = row[0]; });
  return found;
}

void Sqlite::transaction(FunctionRef<void()> work) {
  run("BEGIN IMMEDIATE");
  try {
    work();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

}  // namespace bromide::tune
