// A space as the strategies see it: its points, and what is known of their times.
#pragma once

#include <bromide/tune_search.h>

#include "support/hash.h"

namespace bromide::tune {

/// Gives the same numbers on every host, which the standard's distributions do not.
class Dice {
 public:
  explicit Dice(uint64_t seed) : seed_(seed) {}
  size_t below(size_t count) { return static_cast<size_t>(next() % count); }
  /// From 0 to before 1.
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  uint64_t next() { return hash_combine(hash_combine(seed_, ++rolls_), 0); }
  uint64_t seed_, rolls_ = 0;
};

class Landscape {
 public:
  enum class Status : uint8_t { Open, Out, Told };

  explicit Landscape(const Space& space);

  size_t size() const { return status_.size(); }
  Configuration configuration(size_t point) const;
  std::optional<size_t> find(const Configuration& configuration) const;

  /// An axis is a parameter with several values, and a point's level is its value's rank.
  size_t axes() const { return axes_.size(); }
  int levels(size_t axis) const { return static_cast<int>(values_[axes_[axis]].size()); }
  int level(size_t point, size_t axis) const { return levels_[point * axes_.size() + axis]; }
  /// In how many axes two points differ.
  int distance(size_t a, size_t b) const;
  /// The open points that are no further than `reach`, or else the nearest open ones.
  std::vector<size_t> open_near(size_t point, int reach) const;
  std::optional<size_t> any_open(Dice& dice) const;

  Status status(size_t point) const { return status_[point]; }
  double time(size_t point) const { return times_[point]; }
  /// The points that have been told, fastest first.
  const std::vector<size_t>& ranking() const { return ranking_; }
  const std::vector<size_t>& out() const { return out_; }
  void set_status(size_t point, Status status, double time = 0);

  /// Speeds as a share of the prior's best. Where a prior says nothing it has `expected_speed`.
  using Speeds = std::vector<float>;
  void set_prior(const std::string& name, const std::vector<double>& times);
  const std::vector<Speeds>& priors() const { return priors_; }
  /// What the priors say together; 0 if there are none.
  double expected_speed(size_t point) const { return expected_.empty() ? 0 : expected_[point]; }
  /// Every point that a prior knows, by falling `expected_speed`.
  const std::vector<size_t>& promising() const { return promising_; }
  /// The best point of each prior.
  const std::vector<size_t>& favourites() const { return favourites_; }

 private:
  std::vector<std::string> names_;
  std::vector<std::vector<int64_t>> values_;  // for each parameter, in rising order
  std::vector<size_t> axes_;
  std::vector<int32_t> levels_;
  std::vector<Status> status_;
  std::vector<double> times_;
  std::vector<size_t> ranking_, out_;

  std::map<std::string, Speeds> given_;  // negative where unknown
  std::vector<Speeds> priors_;
  Speeds expected_;
  std::vector<size_t> promising_, favourites_;
};

}  // namespace bromide::tune
