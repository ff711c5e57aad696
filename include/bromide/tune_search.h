// Searching a space of configurations for the fastest, by asking what to measure and telling the
// time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bromide::tune {

/// A value for each parameter.
using Configuration = std::map<std::string, int64_t>;

/// Every combination of its parameters' values that meets its constraints.
class Space {
 public:
  using Point = std::vector<int64_t>;  // in the order of `names`

  Space() = default;
  /// Just these points.
  Space(std::vector<std::string> names, std::vector<Point> points);

  Space& add(const std::string& name, const std::vector<int64_t>& values);
  Space& require(std::function<bool(const Configuration&)> constraint);

  const std::vector<std::string>& names() const { return names_; }
  /// The first parameter varies slowest. Throws Error if there are more than four million.
  std::vector<Point> points() const;

 private:
  std::vector<std::string> names_;
  std::vector<Point> listed_{Point()};
  std::vector<std::vector<int64_t>> values_;  // of the parameters that were added
  std::vector<std::function<bool(const Configuration&)>> constraints_;
};

enum class Strategy : uint8_t {
  Default,  // the priors' best, then a local search with restarts
  Annealing,
  Genetic,
  Random
};

/// "default", "annealing", "genetic" or "random". Throws Error for any other name.
Strategy strategy_named(const std::string& name);

/// Configurations are numbered as in `Space::points`. None is given out twice, and any number may
/// be out at once. It is for one thread at a time, and equal seeds and answers give equal searches.
class Search {
 public:
  /// Throws Error if the space is empty.
  explicit Search(const Space& space, Strategy strategy = Strategy::Default, uint64_t seed = 0);
  ~Search();
  Search(Search&&) noexcept;
  Search& operator=(Search&&) noexcept;

  size_t size() const;
  Configuration configuration(size_t point) const;
  std::optional<size_t> find(const Configuration& configuration) const;

  /// What a model predicts or another device took, for each point and in any unit: 0 where that is
  /// unknown, and infinity where it failed. It replaces the prior of that name.
  void set_prior(const std::string& name, const std::vector<double>& times);

  /// Nothing when no point is left to give out.
  std::optional<size_t> ask();
  /// The point need not have been asked for. A second time replaces the first.
  void tell(size_t point, double time);
  void tell_failed(size_t point);
  /// For a point that will not be measured after all. It may be given out again.
  void give_back(size_t point);

  /// Nothing until a time has been told.
  std::optional<size_t> best() const;
  /// Nothing if it has not been told, and infinity if it failed.
  std::optional<double> time(size_t point) const;
  /// How many points have been told.
  size_t told() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bromide::tune
