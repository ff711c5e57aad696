#include "tune/search/landscape.h"

#include <bromide/error.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "support/text.h"

namespace bromide::tune {

Landscape::Landscape(const Space& space) : names_(space.names()) {
  const std::vector<Space::Point> points = space.points();
  if (points.empty()) throw Error("no configuration meets the constraints of the space.");
  for (size_t i = 0; i < names_.size(); ++i) {
    std::set<int64_t> values;
    for (const Space::Point& point : points) values.insert(point[i]);
    values_.emplace_back(values.begin(), values.end());
    if (values.size() > 1) axes_.push_back(i);
  }
  for (const Space::Point& point : points) {
    for (const size_t i : axes_) {
      const auto at = std::lower_bound(values_[i].begin(), values_[i].end(), point[i]);
      levels_.push_back(static_cast<int32_t>(at - values_[i].begin()));
    }
  }
  status_.resize(points.size());
  times_.resize(points.size());
}

Configuration Landscape::configuration(size_t point) const {
  Configuration named;
  for (size_t i = 0; i < names_.size(); ++i) named[names_[i]] = values_[i][0];
  for (size_t axis = 0; axis < axes(); ++axis)
    named[names_[axes_[axis]]] = values_[axes_[axis]][level(point, axis)];
  return named;
}

std::optional<size_t> Landscape::find(const Configuration& configuration) const {
  if (configuration.size() != names_.size()) return std::nullopt;
  std::vector<int32_t> wanted;
  for (size_t i = 0; i < names_.size(); ++i) {
    const auto given = configuration.find(names_[i]);
    if (given == configuration.end()) return std::nullopt;
    const auto at = std::find(values_[i].begin(), values_[i].end(), given->second);
    if (at == values_[i].end()) return std::nullopt;
    if (values_[i].size() > 1) wanted.push_back(static_cast<int32_t>(at - values_[i].begin()));
  }
  for (size_t point = 0; point < size(); ++point) {
    if (std::equal(wanted.begin(), wanted.end(), levels_.data() + point * axes())) return point;
  }
  return std::nullopt;
}

int Landscape::distance(size_t a, size_t b) const {
  int count = 0;
  for (size_t axis = 0; axis < axes(); ++axis) count += level(a, axis) != level(b, axis) ? 1 : 0;
  return count;
}

std::vector<size_t> Landscape::open_near(size_t point, int reach) const {
  std::vector<size_t> found;
  int nearest = INT32_MAX;
  for (size_t other = 0; other < size(); ++other) {
    if (status_[other] != Status::Open) continue;
    const int apart = std::max(distance(point, other), reach);
    if (apart < nearest) found.clear();
    nearest = std::min(nearest, apart);
    if (apart == nearest) found.push_back(other);
  }
  return found;
}

std::optional<size_t> Landscape::any_open(Dice& dice) const {
  const size_t open = size() - ranking_.size() - out_.size();
  if (open == 0) return std::nullopt;
  if (open < size() / 8) {
    size_t skipped = dice.below(open);
    for (size_t point = 0;; ++point) {
      if (status_[point] == Status::Open && skipped-- == 0) return point;
    }
  }
  for (;;) {
    if (const size_t point = dice.below(size()); status_[point] == Status::Open) return point;
  }
}

void Landscape::set_status(size_t point, Status status, double time) {
  if (status_[point] != Status::Open)
    std::erase(status_[point] == Status::Out ? out_ : ranking_, point);
  status_[point] = status;
  times_[point] = time;
  if (status == Status::Out) out_.push_back(point);
  if (status != Status::Told) return;
  const auto is_faster = [&](size_t a, size_t b) { return times_[a] < times_[b]; };
  ranking_.insert(std::upper_bound(ranking_.begin(), ranking_.end(), point, is_faster), point);
}

void Landscape::set_prior(const std::string& name, const std::vector<double>& times) {
  if (times.size() != size()) {
    throw Error(concat("the prior '", name, "' has ", times.size(), " times for a space of ",
                       size(), " points."));
  }
  double best = INFINITY;
  for (const double time : times) best = time > 0 ? std::min(best, time) : best;
  given_.erase(name);
  if (std::isfinite(best)) {
    Speeds& speeds = given_[name];
    for (const double time : times)
      speeds.push_back(time > 0 ? static_cast<float>(best / time) : -1);
  }

  expected_.assign(given_.empty() ? 0 : size(), 0);
  promising_.clear();
  std::vector<size_t> unknown;
  double total = 0;
  for (size_t point = 0; point < expected_.size(); ++point) {
    float count = 0;
    for (const auto& [source, speeds] : given_) {
      expected_[point] += std::max(speeds[point], 0.0F);
      count += speeds[point] >= 0 ? 1.0F : 0.0F;
    }
    (count > 0 ? promising_ : unknown).push_back(point);
    total += expected_[point] /= std::max(count, 1.0F);
  }
  // Those who measured a few points mostly chose good ones.
  for (const size_t point : unknown)
    expected_[point] = static_cast<float>(0.75 * total / static_cast<double>(promising_.size()));
  std::sort(promising_.begin(), promising_.end(), [&](size_t a, size_t b) {
    return std::pair(-expected_[a], a) < std::pair(-expected_[b], b);
  });

  priors_.clear();
  favourites_.clear();
  for (const auto& [source, speeds] : given_) {
    favourites_.push_back(std::max_element(speeds.begin(), speeds.end()) - speeds.begin());
    Speeds& filled = priors_.emplace_back(speeds);
    for (size_t point = 0; point < size(); ++point) {
      if (filled[point] < 0) filled[point] = expected_[point];
    }
  }
}

}  // namespace bromide::tune
