// Seeded matrix products and convolutions with schedules of their own directives, which other
// random pipelines seldom have the form for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/device_profile.h"

namespace bromide::testing {

struct RandomProduct {
  std::string source;                     // with its directives
  std::vector<std::vector<int>> extents;  // of the inputs
  ir::Precision precision = ir::Precision::Default;
};

/// `capability` is CUDA's, or 0.
RandomProduct random_product(uint64_t seed, int capability, int64_t shared_bytes);

}  // namespace bromide::testing
