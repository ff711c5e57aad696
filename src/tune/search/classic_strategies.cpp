// Annealing, a genetic algorithm and random search. The first two start from the priors' best.
#include <algorithm>
#include <cmath>

#include "tune/search/strategies.h"

namespace bromide::tune {
namespace {

using Status = Landscape::Status;

size_t fresh_start(const Landscape& land, Dice& dice) {
  for (const size_t point : land.promising()) {
    if (land.status(point) == Status::Open) return point;
  }
  return *land.any_open(dice);
}

size_t any_neighbour(const Landscape& land, size_t point, Dice& dice) {
  const std::vector<size_t> near = land.open_near(point, 1);
  return near[dice.below(near.size())];
}

class RandomSearch final : public Explorer {
  size_t next(const Landscape& land, Dice& dice) override { return *land.any_open(dice); }
};

class Annealing final : public Explorer {
  static constexpr size_t kStartingPoints = 5;
  // A temperature is a relative loss of time. The budget is unknown, so it is raised again when
  // cold.
  static constexpr double kHot = 0.25, kCold = 0.01, kCooling = 0.96;

  size_t next(const Landscape& land, Dice& dice) override {
    if (!current_ || land.ranking().size() + land.out().size() < kStartingPoints)
      return fresh_start(land, dice);
    return any_neighbour(land, *current_, dice);
  }

  void heard(const Landscape& land, size_t point, Dice& dice) override {
    if (!std::isfinite(land.time(point))) return;
    if (!current_ ||
        dice.fraction() < std::pow(land.time(*current_) / land.time(point), 1 / temperature_))
      current_ = point;
    temperature_ = temperature_ < kCold ? kHot : temperature_ * kCooling;
  }

  std::optional<size_t> current_;
  double temperature_ = kHot;
};

// The population is the best points so far.
class Genetic final : public Explorer {
  static constexpr size_t kPopulation = 12;
  static constexpr double kMutations = 0.7;  // in each child

  size_t next(const Landscape& land, Dice& dice) override {
    const std::vector<size_t>& ranking = land.ranking();
    if (ranking.size() < 2 || ranking.size() + land.out().size() < kPopulation)
      return fresh_start(land, dice);
    const auto parent = [&] {
      const size_t count = std::min(ranking.size(), kPopulation);
      const size_t first = dice.below(count);
      return ranking[std::min(first, dice.below(count))];
    };
    const size_t parents[] = {parent(), parent()};
    std::vector<int> child;
    for (size_t axis = 0; axis < land.axes(); ++axis) {
      const bool mutates = dice.fraction() * static_cast<double>(land.axes()) < kMutations;
      child.push_back(mutates ? static_cast<int>(dice.below(land.levels(axis)))
                              : land.level(parents[dice.below(2)], axis));
    }
    return nearest_open(land, child, dice);
  }

  static size_t nearest_open(const Landscape& land, const std::vector<int>& levels, Dice& dice) {
    size_t chosen = 0, ties = 0;
    int nearest = INT32_MAX;
    for (size_t point = 0; point < land.size(); ++point) {
      if (land.status(point) != Status::Open) continue;
      int apart = 0;
      for (size_t axis = 0; axis < levels.size(); ++axis)
        apart += land.level(point, axis) != levels[axis] ? 1 : 0;
      if (apart < nearest) ties = 0;
      nearest = std::min(nearest, apart);
      if (apart == nearest && dice.below(++ties) == 0) chosen = point;
    }
    return chosen;
  }
};

}  // namespace

std::unique_ptr<Explorer> random_search() { return std::make_unique<RandomSearch>(); }
std::unique_ptr<Explorer> annealing() { return std::make_unique<Annealing>(); }
std::unique_ptr<Explorer> genetic() { return std::make_unique<Genetic>(); }

}  // namespace bromide::tune
