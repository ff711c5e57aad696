// The little of SQLite that the database needs. Failures throw FileError, naming the file.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "support/function_ref.h"

struct sqlite3;

namespace bromide::tune {

class Sqlite {
 public:
  using Value = std::variant<std::string, int64_t, double>;
  using Row = std::vector<std::string>;

  Sqlite(const std::string& path, bool creates);
  ~Sqlite();
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;

  /// Runs one statement, with `values` for its question marks.
  void each(const std::string& sql, const std::vector<Value>& values,
            FunctionRef<void(const Row&)> visit);
  /// Returns how many rows it changed.
  int run(const std::string& sql, const std::vector<Value>& values = {});
  /// The first column of the last row, or "".
  std::string value(const std::string& sql, const std::vector<Value>& values = {});
  /// All of `work` or none. It waits for other writers.
  void transaction(FunctionRef<void()> work);

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  sqlite3* handle_ = nullptr;
};

}  // namespace bromide::tune
