#include "tune/session/site.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/text.h"

namespace bromide::tune {
namespace {

constexpr size_t kMostSources = 6;
constexpr double kFurthestSizes = 8;  // in doublings
constexpr double kOtherDevice = 2;    // counts as this many

}  // namespace

Site::Site(autoschedule::Question question, std::vector<Record> history, const DeviceName& device)
    : question_(std::move(question)) {
  const std::string size_class = Setting::of(question_).size_class();
  for (Record& record : history) {
    const bool is_here = record.device.name == device.name && record.device.family == device.family;
    if (is_here && record.setting.size_class() == size_class) {
      known_[record.setting.answer].us_per_point =
          record.has_time() ? record.us / record.setting.volume() : INFINITY;
    } else if (record.has_time() && record.setting.distance(question_.sizes) <= kFurthestSizes) {
      if (is_here) record.device = {};
      foreign_.push_back(std::move(record));
    }
  }
  resumed_ = tried();
  if (!known_.empty()) update(known_.begin()->first);
}

double Site::best_us_per_point() const {
  return best_ != nullptr ? known_.at(*best_).us_per_point : 0;
}

// The best answer rides along in many candidates, so a lucky time does not last. Nor does an old
// one.
bool Site::note_time(const Answer& answer, double us_per_point) {
  Known& known = known_[answer];
  const bool is_news =
      known.samples.empty() && !(std::fabs(known.us_per_point / us_per_point - 1) < 0.1);
  if (known.samples.empty() && known.us_per_point > 0 && std::isfinite(known.us_per_point) &&
      !std::exchange(is_calibrated_, true))
    scale_history(us_per_point / known.us_per_point);
  known.samples.insert(std::upper_bound(known.samples.begin(), known.samples.end(), us_per_point),
                       us_per_point);
  const size_t count = known.samples.size();
  known.us_per_point = (known.samples[count / 2] + known.samples[(count - 1) / 2]) / 2;
  update(answer);
  return is_news;
}

// Another driver, clock or input makes all the old times differ alike.
void Site::scale_history(double factor) {
  for (auto& [answer, known] : known_) {
    if (!known.samples.empty()) continue;
    known.us_per_point *= factor;
    if (const std::optional<size_t> point = point_of(answer))
      search_->tell(*point, known.us_per_point);
  }
}

void Site::note_failure(const Answer& answer) {
  known_[answer] = {{}, INFINITY};
  update(answer);
}

void Site::update(const Answer& answer) {
  if (const std::optional<size_t> point = point_of(answer)) {
    std::erase(out_, *point);
    search_->tell(*point, known_.at(answer).us_per_point);
  }
  best_ = nullptr;
  double least = INFINITY;
  for (const auto& [other, known] : known_) {
    if (known.us_per_point >= least) continue;
    least = known.us_per_point;
    best_ = &other;
  }
}

std::optional<size_t> Site::point_of(const Answer& answer) const {
  autoschedule::Values values;
  for (const std::string& knob : question_.knobs) {
    if (const auto found = answer.find(knob); found != answer.end())
      values.push_back(found->second);
  }
  const auto found = points_.find(values);
  return found != points_.end() ? std::optional(found->second) : std::nullopt;
}

void Site::list(Alternatives alternatives, Strategy strategy, uint64_t seed) {
  std::vector<Space::Point> points;
  std::vector<double> predicted;
  for (const autoschedule::Alternative& alternative : alternatives) {
    points_.emplace(alternative.values, points.size());
    points.push_back(alternative.values);
    predicted.push_back(alternative.microseconds);
  }
  alternatives_ = std::make_shared<const Alternatives>(std::move(alternatives));
  search_.emplace(Space(question_.knobs, std::move(points)), strategy, seed);
  search_->set_prior("model", predicted);
  seed_from_history();
  for (const auto& [answer, known] : known_) {
    if (const std::optional<size_t> point = point_of(answer))
      search_->tell(*point, known.us_per_point);
  }
}

void Site::seed_from_history() {
  std::map<std::pair<double, std::string>, std::vector<double>> sources;
  for (const Record& record : std::exchange(foreign_, {})) {
    const std::optional<size_t> point = point_of(record.setting.answer);
    if (!point) continue;
    const double distance = std::round(record.setting.distance(question_.sizes)) +
                            (record.device.name.empty() ? 0 : kOtherDevice);
    std::vector<double>& times =
        sources[{distance, concat(record.device.name, ' ', record.device.family, ' ',
                                  record.setting.size_class())}];
    times.resize(search_->size());
    times[*point] = record.us / record.setting.volume();
  }
  size_t count = 0;
  for (const auto& [source, times] : sources) {
    if (count++ < kMostSources) search_->set_prior(source.second, times);
  }
}

Answer Site::next() {
  out_.push_back(*search_->ask());
  return search_->configuration(out_.back());
}

void Site::give_back(const Answer& answer) {
  const std::optional<size_t> point = point_of(answer);
  if (point && std::erase(out_, *point) > 0) search_->give_back(*point);
}

std::vector<double> Site::corrected_times(const autoschedule::Question& question,
                                          const Alternatives& alternatives,
                                          const Correction& correction) {
  std::vector<double> times;
  Answer answer;
  for (const autoschedule::Alternative& alternative : alternatives) {
    for (size_t i = 0; i < question.knobs.size(); ++i)
      answer[question.knobs[i]] = alternative.values[i];
    times.push_back(correction.corrected(answer, alternative.microseconds, alternative.measures));
  }
  return times;
}

}  // namespace bromide::tune
