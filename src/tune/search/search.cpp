#include <bromide/error.h>

#include <cmath>

#include "support/text.h"
#include "tune/search/strategies.h"

namespace bromide::tune {

using Status = Landscape::Status;

Strategy strategy_named(const std::string& name) {
  if (name == "default") return Strategy::Default;
  if (name == "annealing") return Strategy::Annealing;
  if (name == "genetic") return Strategy::Genetic;
  if (name == "random") return Strategy::Random;
  throw Error(concat("a strategy is default, annealing, genetic or random, not '", name, "'."));
}

struct Search::State {
  Landscape land;
  Dice dice;
  std::unique_ptr<Explorer> explorer;

  size_t checked(size_t point) const {
    if (point < land.size()) return point;
    throw Error(concat("a space of ", land.size(), " points has no point ", point, "."));
  }
};

Search::Search(const Space& space, Strategy strategy, uint64_t seed)
    : state_(new State{Landscape(space), Dice(seed),
                       strategy == Strategy::Annealing ? annealing()
                       : strategy == Strategy::Genetic ? genetic()
                       : strategy == Strategy::Random  ? random_search()
                                                       : local_search()}) {}

Search::~Search() = default;
Search::Search(Search&&) noexcept = default;
Search& Search::operator=(Search&&) noexcept = default;

size_t Search::size() const { return state_->land.size(); }

Configuration Search::configuration(size_t point) const {
  return state_->land.configuration(state_->checked(point));
}

std::optional<size_t> Search::find(const Configuration& configuration) const {
  return state_->land.find(configuration);
}

void Search::set_prior(const std::string& name, const std::vector<double>& times) {
  state_->land.set_prior(name, times);
}

std::optional<size_t> Search::ask() {
  Landscape& land = state_->land;
  if (told() + land.out().size() == size()) return std::nullopt;
  const size_t point = state_->explorer->next(land, state_->dice);
  land.set_status(point, Status::Out);
  return point;
}

void Search::tell(size_t point, double time) {
  if (!(time > 0)) throw Error(concat("a time must be above 0, not ", time, "."));
  state_->land.set_status(state_->checked(point), Status::Told, time);
  state_->explorer->heard(state_->land, point, state_->dice);
}

void Search::tell_failed(size_t point) { tell(point, INFINITY); }

void Search::give_back(size_t point) {
  if (state_->land.status(state_->checked(point)) == Status::Out)
    state_->land.set_status(point, Status::Open);
}

std::optional<size_t> Search::best() const {
  const Landscape& land = state_->land;
  if (land.ranking().empty() || !std::isfinite(land.time(land.ranking()[0]))) return std::nullopt;
  return land.ranking()[0];
}

std::optional<double> Search::time(size_t point) const {
  if (state_->land.status(state_->checked(point)) != Status::Told) return std::nullopt;
  return state_->land.time(point);
}

size_t Search::told() const { return state_->land.ranking().size(); }

}  // namespace bromide::tune
