#include <bromide/error.h>
#include <bromide/tune_search.h>

#include <algorithm>
#include <set>

#include "support/text.h"

namespace bromide::tune {
namespace {

constexpr size_t kMostPoints = 4'000'000;
constexpr double kMostCombinations = 2e8;

}  // namespace

Space::Space(std::vector<std::string> names, std::vector<Point> points)
    : names_(std::move(names)), listed_(std::move(points)) {
  if (std::set(names_.begin(), names_.end()).size() != names_.size())
    throw Error("a space has two parameters of the same name.");
  for (const Point& point : listed_) {
    if (point.size() == names_.size()) continue;
    throw Error(concat("a point has ", point.size(), " values, but its space has ", names_.size(),
                       " parameters."));
  }
}

Space& Space::add(const std::string& name, const std::vector<int64_t>& values) {
  if (std::count(names_.begin(), names_.end(), name) != 0)
    throw Error(concat("the space has the parameter '", name, "' already."));
  if (values.empty() || std::set(values.begin(), values.end()).size() != values.size())
    throw Error(concat("the parameter '", name, "' needs at least one value, and none twice."));
  names_.push_back(name);
  values_.push_back(values);
  return *this;
}

Space& Space::require(std::function<bool(const Configuration&)> constraint) {
  if (!constraint) throw Error("a constraint of a space is an empty function.");
  constraints_.push_back(std::move(constraint));
  return *this;
}

std::vector<Space::Point> Space::points() const {
  double combinations = 1;
  for (const std::vector<int64_t>& values : values_)
    combinations *= static_cast<double>(values.size());
  if (combinations * static_cast<double>(listed_.size()) > kMostCombinations)
    throw Error(concat("the space has ", combinations, " combinations. Give it fewer values."));

  Configuration configuration;
  std::vector<int64_t*> slots;
  for (const std::string& name : names_) slots.push_back(&configuration[name]);
  std::vector<Point> points;
  for (Point point : listed_) {
    const size_t first = point.size();
    point.resize(names_.size());
    for (size_t number = 0; number < static_cast<size_t>(combinations); ++number) {
      size_t rest = number;
      for (size_t i = values_.size(); i-- > 0; rest /= values_[i].size())
        point[first + i] = values_[i][rest % values_[i].size()];
      for (size_t i = 0; i < slots.size(); ++i) *slots[i] = point[i];
      if (!std::all_of(constraints_.begin(), constraints_.end(),
                       [&](const auto& holds) { return holds(configuration); }))
        continue;
      if (points.size() == kMostPoints)
        throw Error("the space has more than four million points. Constrain it further.");
      points.push_back(point);
    }
  }
  return points;
}

}  // namespace bromide::tune
