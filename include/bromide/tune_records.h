// The database of tuning records. See docs/tuning.md.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace bromide::tune {

/// What is known of one pipeline, or one hand-written kernel, on one device at one class of sizes.
struct Summary {
  std::string device;
  std::string name;  // only if it was tuned into this database, since records hold no names
  std::string structure;
  std::vector<int64_t> sizes;
  int64_t records = 0;
  double tuned_us = 0;  // of the schedule in use; 0 if no tuning run has finished
};

struct ImportResult {
  int64_t added = 0, known = 0;
  /// "line 3: ..." for each line that is no record. The others are imported all the same.
  std::vector<std::string> problems;
};

/// The outcome of training for one device and one kind of decision.
struct Training {
  /// On kernels that the training did not see.
  struct Quality {
    double pairs_in_order = 0;  // a share of 1
    double pick_over_best = 0;  // the time of the first choice, over the best that was measured
  };
  std::string device, decision;
  int64_t records = 0;
  int workloads = 0, kernels = 0;  // that were judged; 0 if the records are too few
  Quality analytic, learned;
  /// Whether the autoscheduler uses it from now on, which it does only if it ranks better.
  bool is_kept = false;
};

/// Any number of threads and processes may use one database at once. Failures throw FileError.
class Records {
 public:
  /// By default the one that `realize` uses. Only adding to it makes the file.
  explicit Records(const std::string& path = "");

  const std::string& path() const { return path_; }
  std::vector<Summary> list() const;

  /// Gives each record as a line of JSON, without its line end.
  void export_lines(const std::function<void(const std::string&)>& write,
                    bool winners_only = false) const;
  /// Records that are there already stay as they are.
  ImportResult import_lines(std::string_view text) const;

  /// Learns corrections to the cost model. Throws Error if XGBoost is missing.
  std::vector<Training> train() const;

 private:
  std::string path_;
};

}  // namespace bromide::tune
