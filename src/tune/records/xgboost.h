#pragma once

#include "tune/records/correction.h"

namespace bromide::tune {

/// Fits trees to `labels` by least squares. `rows` has each sample's features in turn. Throws Error
/// if XGBoost is missing or fails.
std::vector<Correction::Tree> boost_trees(const std::vector<float>& rows,
                                          const std::vector<float>& labels,
                                          const std::vector<float>& weights);

}  // namespace bromide::tune
