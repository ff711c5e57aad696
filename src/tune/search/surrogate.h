// Guesses the speed of untried points from the tried ones, with a Gaussian process about the
// priors.
#pragma once

#include "tune/search/landscape.h"

namespace bromide::tune {

class Surrogate {
 public:
  /// Also refines how much each axis matters. The landscape must have a finite time.
  void fit(const Landscape& land, Dice& dice);
  /// By how much the point is expected to beat the best so far, counting only its gains.
  double expected_gain(const Landscape& land, size_t point) const;

 private:
  void take_samples(const Landscape& land);
  void set_weights(const Landscape& land, std::vector<double> weights);
  double covariance(const Landscape& land, size_t a, size_t b) const;
  /// Returns the logarithm of how likely the samples are under the present weights.
  double factorise(const Landscape& land);
  void solve_lower(std::vector<double>& values) const;

  std::vector<size_t> points_;
  std::vector<double> surprises_;  // each speed, less what the priors expected
  double mean_ = 0, variance_ = 1;
  std::vector<double> weights_;                // for each axis
  std::vector<std::vector<double>> likeness_;  // for each axis, by the difference of levels
  std::vector<double> lower_, solved_;         // the Cholesky factor, and the surprises under it
};

}  // namespace bromide::tune
