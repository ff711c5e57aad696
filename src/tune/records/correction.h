// A learned correction to the cost model's ranking of one kind of decision on one device. XGBoost
// trains it, but it is kept as plain trees, so using it needs no XGBoost.
#pragma once

#include "tune/records/record.h"

namespace bromide::tune {

struct Correction {
  struct Node {
    int feature = -1;                       // negative for a leaf
    float value = 0;                        // the threshold, or the leaf's output
    int below = 0, above = 0, missing = 0;  // later nodes of its tree
  };
  using Tree = std::vector<Node>;

  size_t measure_count = 0;
  std::vector<std::string> knobs;
  /// How much of the model's own differences, in logarithms, measurements bear out.
  double trust = 1;
  std::vector<Tree> trees;

  std::vector<float> features(const Answer& answer, double predicted_us,
                              const std::vector<double>& measures) const;
  /// It compares only with others of the same question. Measures of another length than it was
  /// trained on leave the prediction as it is.
  double corrected(const Answer& answer, double predicted_us,
                   const std::vector<double>& measures) const;
};

}  // namespace bromide::tune
