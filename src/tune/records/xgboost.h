#pragma once

#include "support/function_ref.h"
#include "tune/records/correction.h"

namespace bromide::tune {

/// Fits trees by gradient boosting. `rows` has each sample's features in turn, and `errors_of` says
/// by how much each sample's present output is too high. Throws Error if XGBoost is missing or
/// fails.
std::vector<Correction::Tree> boost_trees(
    const std::vector<float>& rows, const std::vector<float>& weights, int depth,
    FunctionRef<std::vector<float>(const float* outputs)> errors_of);

}  // namespace bromide::tune
