#include <bromide/error.h>
#include <bromide/tune_records.h>

#include <algorithm>
#include <tuple>

#include "support/text.h"
#include "tune/records/database.h"
#include "tune/records/json_forms.h"
#include "tune/records/training.h"

namespace bromide::tune {
namespace {

// Other writers get their turn between batches.
constexpr size_t kImportedAtOnce = 2000;

void for_each_record(const std::string& path,
                     FunctionRef<void(const Record&, const std::string&)> visit) {
  if (const auto database = Database::open_existing(path)) database->for_each(visit);
}

Training::Quality quality_of(const RankingQuality& quality) {
  return {quality.pairs_in_order, quality.pick_over_best};
}

}  // namespace

Records::Records(const std::string& path) : path_(database_path(path)) {}

std::vector<Summary> Records::list() const {
  using Workload = std::tuple<std::string, std::string, uint64_t>;
  std::map<Workload, int64_t> counts;
  std::map<std::pair<Workload, std::string>, Summary> summaries;
  for_each_record(path_, [&](const Record& record, const std::string& label) {
    const Workload workload{record.device.name, record.device.family, record.workload};
    ++counts[workload];
    if (record.setting.decision != kWholePipeline) return;
    Summary& summary = summaries[{workload, record.setting.size_class()}];
    summary.device = concat(record.device.name, " (", record.device.family, ")");
    summary.structure = hex_of(record.workload);
    summary.sizes = record.setting.sizes;
    if (!label.empty()) summary.name = label;
    if (record.is_confirmed && (summary.tuned_us == 0 || record.us < summary.tuned_us))
      summary.tuned_us = record.us;
  });
  std::vector<Summary> all;
  for (auto& [key, summary] : summaries) {
    summary.records = counts[key.first];
    all.push_back(std::move(summary));
  }
  return all;
}

void Records::export_lines(const std::function<void(const std::string&)>& write,
                           bool winners_only) const {
  for_each_record(path_, [&](const Record& record, const std::string&) {
    if (record.is_confirmed || !winners_only) write(json_of(record));
  });
}

ImportResult Records::import_lines(std::string_view text) const {
  const std::shared_ptr<Database> database = Database::open(path_);
  ImportResult result;
  std::vector<Record> batch;
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    try {
      if (line.find_first_not_of(" \t\r") != line.npos) batch.push_back(record_from_json(line));
    } catch (const FileError& error) {
      result.problems.push_back(concat("line ", number, ": ", error.what()));
    }
    if (batch.size() < kImportedAtOnce && !text.empty()) continue;
    const int64_t added = database->add(batch);
    result.added += added;
    result.known += std::ssize(batch) - added;
    batch.clear();
  }
  return result;
}

std::vector<Training> Records::train() const {
  if (!why_no_xgboost().empty()) throw Error(why_no_xgboost());
  std::map<std::tuple<std::string, std::string, std::string>, std::vector<Record>> groups;
  for_each_record(path_, [&](const Record& record, const std::string&) {
    if (is_instructive(record))
      groups[{record.device.name, record.device.family, record.setting.decision}].push_back(record);
  });
  std::vector<Training> results;
  for (const auto& [key, group] : groups) {
    std::vector<const Record*> records;
    for (const Record& record : group) records.push_back(&record);
    const Record& any = group[0];
    Training& result =
        results.emplace_back(Training{any.device.name, any.setting.decision, std::ssize(group)});
    const std::optional<Validation> validation = validate_correction(records);
    if (!validation) continue;
    result.workloads = validation->workloads;
    result.kernels = validation->kernels;
    result.analytic = quality_of(validation->analytic);
    result.learned = quality_of(validation->learned);
    const bool is_better = result.learned.pairs_in_order > result.analytic.pairs_in_order &&
                           result.learned.pick_over_best <= result.analytic.pick_over_best;
    const auto correction = is_better ? train_correction(records) : std::nullopt;
    result.is_kept = correction.has_value();
    Database::open(path_)->keep_correction(any.device, any.setting.decision, correction);
  }
  return results;
}

}  // namespace bromide::tune
