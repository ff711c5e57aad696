#include "tune/records/training.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "tune/records/xgboost.h"

namespace bromide::tune {
namespace {

using Records = std::vector<const Record*>;

constexpr size_t kFewestRecords = 24, kMostRecords = 40'000, kMostKnobs = 32;
constexpr size_t kFewestOfAKernel = 4, kFewestToJudge = 8, kMostFolds = 20;
constexpr double kNoise = 1.03;
// A spill or a cliff can make a kernel ten times slower. How much slower is of no interest.
constexpr double kLargestSurprise = 0.5;
constexpr float kLargestStep = 0.08F, kRecordsOfFullWeight = 30;

std::vector<Records> by_kernel(const Records& records, size_t fewest) {
  std::map<std::pair<uint64_t, std::vector<int64_t>>, Records> groups;
  for (const Record* record : records)
    groups[{record->setting.structure, record->setting.sizes}].push_back(record);
  std::vector<Records> kernels;
  for (auto& [key, group] : groups) {
    if (group.size() >= fewest) kernels.push_back(std::move(group));
  }
  return kernels;
}

// Only the order within a kernel matters, so each time counts against its kernel's median.
std::vector<double> relative_logs(const Records& kernel, double Record::* time) {
  std::vector<double> logs;
  for (const Record* record : kernel) logs.push_back(std::log(record->*time));
  std::vector<double> sorted = logs;
  std::sort(sorted.begin(), sorted.end());
  for (double& value : logs) value -= sorted[sorted.size() / 2];
  return logs;
}

double trust_in_predictions(const std::vector<Records>& kernels) {
  double together = 0, alone = 1e-9;
  for (const Records& kernel : kernels) {
    const std::vector<double> measured = relative_logs(kernel, &Record::us);
    const std::vector<double> predicted = relative_logs(kernel, &Record::predicted_us);
    for (size_t i = 0; i < kernel.size(); ++i) {
      together += measured[i] * predicted[i] / static_cast<double>(kernel.size());
      alone += predicted[i] * predicted[i] / static_cast<double>(kernel.size());
    }
  }
  return std::clamp(together / alone, 0.3, 1.0);
}

// An error that all of a kernel's alternatives share changes no order, and so is none.
std::vector<float> errors_within(const std::vector<Records>& kernels,
                                 const std::vector<float>& labels, const float* outputs) {
  std::vector<float> errors;
  for (const Records& kernel : kernels) {
    const size_t first = errors.size(), end = first + kernel.size();
    float shared = 0;
    for (size_t i = first; i < end; ++i)
      shared += (outputs[i] - labels[i]) / static_cast<float>(kernel.size());
    for (size_t i = first; i < end; ++i)
      errors.push_back(std::clamp(outputs[i] - labels[i] - shared, -kLargestStep, kLargestStep));
  }
  return errors;
}

// Sums over kernels, each weighted by its best time.
struct Tally {
  double weight = 0, in_order = 0, picked_us = 0;

  void add(const Records& kernel, const std::optional<Correction>& correction) {
    std::vector<double> scores;
    double best = INFINITY;
    for (const Record* r : kernel) {
      scores.push_back(correction
                           ? correction->corrected(r->setting.answer, r->predicted_us, r->measures)
                           : r->predicted_us);
      best = std::min(best, r->us);
    }
    double pairs = 1e-9, right = 0.5e-9;
    for (size_t fast = 0; fast < kernel.size(); ++fast) {
      for (size_t slow = 0; slow < kernel.size(); ++slow) {
        if (kernel[fast]->us * kNoise >= kernel[slow]->us) continue;
        ++pairs;
        right += scores[fast] < scores[slow] ? 1 : scores[fast] == scores[slow] ? 0.5 : 0;
      }
    }
    weight += best;
    in_order += best * right / pairs;
    picked_us += kernel[std::min_element(scores.begin(), scores.end()) - scores.begin()]->us;
  }

  void add_share_to(RankingQuality& quality, size_t count) const {
    quality.pairs_in_order += in_order / weight / static_cast<double>(count);
    quality.pick_over_best *= std::pow(picked_us / weight, 1 / static_cast<double>(count));
  }
};

// The kernels to leave out together.
std::vector<std::vector<Records>> folds_of(const std::vector<Records>& kernels, int& workloads) {
  std::map<uint64_t, std::vector<Records>> groups;
  for (const Records& kernel : kernels) groups[kernel[0]->workload].push_back(kernel);
  workloads = static_cast<int>(groups.size());
  if (groups.size() == 1) {
    groups.clear();
    for (const Records& kernel : kernels) groups[kernel[0]->setting.structure].push_back(kernel);
  }
  std::vector<std::vector<Records>> folds(std::min(groups.size(), kMostFolds));
  size_t next = 0;
  for (const auto& [hash, group] : groups) {
    std::vector<Records>& fold = folds[next++ % folds.size()];
    fold.insert(fold.end(), group.begin(), group.end());
  }
  return folds;
}

}  // namespace

bool is_instructive(const Record& record) {
  return record.fate == Fate::Timed && record.predicted_us > 0 && record.parts.empty();
}

std::optional<Correction> train_correction(Records records) {
  if (records.empty()) return std::nullopt;
  // The latest record shows what the cost model counts nowadays.
  Correction correction{.measure_count = records.back()->measures.size()};
  std::erase_if(records,
                [&](const Record* r) { return r->measures.size() != correction.measure_count; });
  if (records.size() > kMostRecords) records.erase(records.begin(), records.end() - kMostRecords);
  std::set<std::string> knobs;
  for (const Record* record : records) {
    for (const auto& [knob, value] : record->setting.answer) {
      if (knobs.size() < kMostKnobs) knobs.insert(knob);
    }
  }
  correction.knobs.assign(knobs.begin(), knobs.end());
  const std::vector<Records> kernels = by_kernel(records, kFewestOfAKernel);
  correction.trust = trust_in_predictions(kernels);

  std::vector<float> rows, labels, weights;
  for (const Records& kernel : kernels) {
    const std::vector<double> measured = relative_logs(kernel, &Record::us);
    const std::vector<double> predicted = relative_logs(kernel, &Record::predicted_us);
    for (size_t i = 0; i < kernel.size(); ++i) {
      const Record& r = *kernel[i];
      const std::vector<float> row =
          correction.features(r.setting.answer, r.predicted_us, r.measures);
      rows.insert(rows.end(), row.begin(), row.end());
      labels.push_back(static_cast<float>(std::clamp(measured[i] - correction.trust * predicted[i],
                                                     -kLargestSurprise, kLargestSurprise)));
      // A much-measured kernel should not drown out the others.
      weights.push_back(std::min(1.0F, kRecordsOfFullWeight / static_cast<float>(kernel.size())));
    }
  }
  if (labels.size() < kFewestRecords) return std::nullopt;
  // A sum of separate effects carries over to other pipelines. Deeper trees learn one by heart.
  const bool is_of_one_workload = std::ranges::all_of(
      records, [&](const Record* r) { return r->workload == records[0]->workload; });
  correction.trees =
      boost_trees(rows, weights, is_of_one_workload ? 4 : 1,
                  [&](const float* outputs) { return errors_within(kernels, labels, outputs); });
  return correction;
}

std::optional<Validation> validate_correction(const Records& records) {
  const std::vector<Records> kernels = by_kernel(records, kFewestToJudge);
  Validation validation{
      .kernels = static_cast<int>(kernels.size()), .analytic = {0, 1}, .learned = {0, 1}};
  const auto folds = folds_of(kernels, validation.workloads);
  if (folds.size() < 2) return std::nullopt;
  for (const std::vector<Records>& fold : folds) {
    std::set<uint64_t> unseen;
    for (const Records& kernel : fold) {
      unseen.insert(kernel[0]->setting.structure);
      if (validation.workloads > 1) unseen.insert(kernel[0]->workload);
    }
    Records rest = records;
    std::erase_if(rest, [&](const Record* r) {
      return unseen.contains(r->setting.structure) || unseen.contains(r->workload);
    });
    const std::optional<Correction> correction = train_correction(std::move(rest));
    Tally analytic, learned;
    for (const Records& kernel : fold) {
      analytic.add(kernel, std::nullopt);
      learned.add(kernel, correction);
    }
    analytic.add_share_to(validation.analytic, folds.size());
    learned.add_share_to(validation.learned, folds.size());
  }
  return validation;
}

}  // namespace bromide::tune
