// The default strategy. It opens with the priors' best distinct points. Then it climbs from the
// best point, by the neighbour that a surrogate likes most, and restarts elsewhere once the
// surrogate expects more of that.
#include <algorithm>
#include <cmath>

#include "tune/search/strategies.h"
#include "tune/search/surrogate.h"

namespace bromide::tune {
namespace {

using Status = Landscape::Status;

constexpr size_t kOpeningWithPriors = 6, kBlindOpening = 16;
constexpr size_t kPeaks = 3, kFurtherNeighbours = 60, kRestarts = 60, kPromising = 40;
constexpr size_t kMostNeighbours = 100;

class LocalSearch final : public Explorer {
  size_t next(const Landscape& land, Dice& dice) override {
    const size_t tried = land.ranking().size() + land.out().size();
    const bool has_time = !land.ranking().empty() && std::isfinite(land.time(land.ranking()[0]));
    if (!has_time || tried < (land.priors().empty() ? kBlindOpening : kOpeningWithPriors))
      return opening(land, dice);
    // A prior that arrives late, or one of many, still gets its best point tried.
    if (const auto favourite = first_open(land, land.favourites()); favourite && tried % 2 == 0)
      return *favourite;

    surrogate_.fit(land, dice);
    size_t chosen = 0;
    double most = -1;
    for (const size_t point : candidates(land, dice)) {
      const double gain = surrogate_.expected_gain(land, point);
      if (gain <= most) continue;
      most = gain;
      chosen = point;
    }
    return most >= 0 ? chosen : *land.any_open(dice);
  }

  static std::optional<size_t> first_open(const Landscape& land,
                                          const std::vector<size_t>& points) {
    for (const size_t point : points) {
      if (land.status(point) == Status::Open) return point;
    }
    return std::nullopt;
  }

  static size_t opening(const Landscape& land, Dice& dice) {
    if (const auto favourite = first_open(land, land.favourites())) return *favourite;
    const std::vector<size_t>& promising = land.promising();
    for (size_t i = 0; i < std::min(promising.size(), 10 * kPromising); ++i) {
      const auto is_near = [&](size_t other) { return land.distance(promising[i], other) < 2; };
      if (std::none_of(land.ranking().begin(), land.ranking().end(), is_near) &&
          std::none_of(land.out().begin(), land.out().end(), is_near))
        return promising[i];
    }
    const std::optional<size_t> rest = first_open(land, promising);
    return rest ? *rest : *land.any_open(dice);
  }

  static std::vector<size_t> candidates(const Landscape& land, Dice& dice) {
    std::vector<size_t> found;
    const auto take = [&](const std::vector<size_t>& points, size_t most) {
      for (size_t i = 0; i < std::min(points.size(), most); ++i)
        found.push_back(points[points.size() <= most ? i : dice.below(points.size())]);
    };
    for (size_t i = 0; i < std::min(land.ranking().size(), kPeaks); ++i)
      take(land.open_near(land.ranking()[i], 1), kMostNeighbours);
    take(land.open_near(land.ranking()[0], 2), kFurtherNeighbours);
    for (size_t i = 0; i < kRestarts; ++i) found.push_back(*land.any_open(dice));
    const size_t limit = found.size() + kPromising;
    for (const size_t point : land.promising()) {
      if (found.size() == limit) break;
      if (land.status(point) == Status::Open) found.push_back(point);
    }
    std::sort(found.begin(), found.end());
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
  }

  Surrogate surrogate_;
};

}  // namespace

std::unique_ptr<Explorer> local_search() { return std::make_unique<LocalSearch>(); }

}  // namespace bromide::tune
