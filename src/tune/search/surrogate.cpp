#include "tune/search/surrogate.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace bromide::tune {
namespace {

// The work grows with the cube of the samples. Half of them are the fastest points.
constexpr size_t kMostSamples = 96, kMostAwaited = 16;
constexpr int kRefinements = 2;
constexpr double kUsualWeight = 0.5, kWeightSpread = 1;
// Tile sizes are full of cliffs, so any change of a value counts for this share of the largest.
constexpr double kCliff = 0.7;
constexpr double kNoise = 0.01, kLeastVariance = 0.003;
constexpr double kTrustInOnePrior = 10, kGoodSpeed = 0.8;

}  // namespace

// Speeds rather than times keep the very slow points, which are of no interest, from dominating.
void Surrogate::take_samples(const Landscape& land) {
  const std::vector<size_t>& ranking = land.ranking();
  const size_t count = std::min(ranking.size(), kMostSamples), head = count / 2;
  points_.clear();
  surprises_.clear();
  // With nothing else to go by, squares stress the peaks further.
  const double power = land.priors().empty() ? 2 : 1;
  const auto speed_of = [&](size_t point) {
    return std::pow(land.time(ranking[0]) / land.time(point), power);
  };
  for (size_t i = 0; i < count; ++i) {
    points_.push_back(
        ranking[i < head ? i : head + (i - head) * (ranking.size() - head) / (count - head)]);
    surprises_.push_back(speed_of(points_.back()) - land.expected_speed(points_.back()));
  }
  mean_ = std::accumulate(surprises_.begin(), surprises_.end(), 0.0) / static_cast<double>(count);
  // Supposing that awaited points will be mediocre spreads out those that are asked for together.
  const double mediocre = speed_of(ranking[ranking.size() / 3]);
  for (size_t i = 0; i < std::min(land.out().size(), kMostAwaited); ++i) {
    points_.push_back(land.out()[land.out().size() - 1 - i]);
    surprises_.push_back(mediocre - land.expected_speed(points_.back()));
  }
  for (double& surprise : surprises_) surprise -= mean_;
}

void Surrogate::set_weights(const Landscape& land, std::vector<double> weights) {
  weights_ = std::move(weights);
  likeness_.assign(land.axes(), {1});
  for (size_t axis = 0; axis < land.axes(); ++axis) {
    for (int apart = 1; apart < land.levels(axis); ++apart) {
      const double share = kCliff + (1 - kCliff) * apart / (land.levels(axis) - 1);
      likeness_[axis].push_back(std::exp(-weights_[axis] * share));
    }
  }
}

double Surrogate::covariance(const Landscape& land, size_t a, size_t b) const {
  double alike = 1;
  for (size_t axis = 0; axis < likeness_.size(); ++axis)
    alike *= likeness_[axis][std::abs(land.level(a, axis) - land.level(b, axis))];
  // These terms find out which priors resemble this device.
  for (const Landscape::Speeds& prior : land.priors())
    alike += kTrustInOnePrior / static_cast<double>(land.priors().size()) *
             (prior[a] - kGoodSpeed) * (prior[b] - kGoodSpeed);
  return alike + 1;
}

void Surrogate::solve_lower(std::vector<double>& values) const {
  for (size_t i = 0; i < values.size(); ++i) {
    const double* row = &lower_[i * points_.size()];
    values[i] = (values[i] - std::transform_reduce(row, row + i, values.data(), 0.0)) / row[i];
  }
}

double Surrogate::factorise(const Landscape& land) {
  const size_t count = points_.size();
  lower_.resize(count * count);
  double likelihood = 0;
  std::vector<double> row;
  for (size_t i = 0; i < count; ++i) {
    row.resize(i);
    for (size_t j = 0; j < i; ++j) row[j] = covariance(land, points_[i], points_[j]);
    solve_lower(row);
    std::copy(row.begin(), row.end(), &lower_[i * count]);
    const double rest = covariance(land, points_[i], points_[i]) -
                        std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0);
    lower_[i * count + i] = std::sqrt(std::max(rest, 0.0) + kNoise);
    likelihood -= std::log(lower_[i * count + i]);
  }
  solved_ = surprises_;
  solve_lower(solved_);
  variance_ = std::transform_reduce(solved_.begin(), solved_.end(), solved_.begin(), 0.0) /
                  static_cast<double>(count) +
              kLeastVariance;
  for (const double weight : weights_)
    likelihood -= 0.5 * std::pow(std::log(weight / kUsualWeight) / kWeightSpread, 2);
  return likelihood - 0.5 * static_cast<double>(count) * std::log(variance_);
}

void Surrogate::fit(const Landscape& land, Dice& dice) {
  take_samples(land);
  if (weights_.empty()) set_weights(land, std::vector<double>(land.axes(), kUsualWeight));
  double likelihood = factorise(land);
  for (int round = 0; round < kRefinements && land.axes() > 0; ++round) {
    Surrogate other = *this;
    std::vector<double> weights = weights_;
    weights[dice.below(weights.size())] *= dice.below(2) == 0 ? 2 : 0.5;
    other.set_weights(land, std::move(weights));
    const double theirs = other.factorise(land);
    if (theirs <= likelihood) continue;
    likelihood = theirs;
    *this = std::move(other);
  }
}

double Surrogate::expected_gain(const Landscape& land, size_t point) const {
  std::vector<double> row;
  row.reserve(points_.size());
  for (const size_t sample : points_) row.push_back(covariance(land, point, sample));
  solve_lower(row);
  const double gain = land.expected_speed(point) + mean_ - 1 +
                      std::transform_reduce(row.begin(), row.end(), solved_.begin(), 0.0);
  const double unexplained = covariance(land, point, point) -
                             std::transform_reduce(row.begin(), row.end(), row.begin(), 0.0);
  const double spread = std::sqrt(variance_ * (std::max(unexplained, 0.0) + kNoise));
  const double z = gain / spread;
  return gain * 0.5 * std::erfc(-z / std::numbers::sqrt2) +
         spread * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
}

}  // namespace bromide::tune
