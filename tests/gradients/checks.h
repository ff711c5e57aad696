// Ways to judge a pipeline's gradients.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "ir/pipeline.h"

namespace bromide::testing {

/// A size that is not named is 7.
using Sizes = std::map<std::string, int>;

/// With f64 in the place of f32, compares each gradient with finite differences along random
/// directions. The backward pipeline is printed and parsed first, which checks the language's
/// rules.
::testing::AssertionResult matches_differences(const ir::Pipeline& forward, const Sizes& sizes,
                                               uint64_t seed = 0);

/// Compiles the backward pipeline, and compares it with the reference evaluator.
::testing::AssertionResult matches_reference(const ir::Pipeline& forward, const Sizes& sizes,
                                             const std::string& target, uint64_t seed = 0);

/// Whether inputs of these sizes are large enough.
bool runs_forward(const ir::Pipeline& forward, const Sizes& sizes);

ir::Pipeline widened(ir::Pipeline pipeline);

/// `.pipe` text that is smooth almost everywhere, over the sizes w and h.
std::string random_differentiable_pipeline(uint64_t seed);

}  // namespace bromide::testing
