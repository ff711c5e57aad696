// `join`: computes two siblings as one tuple, so that they share a loop and its loads.
//
//   f(y) += a(r, y)                       both(y) = {both(y)[0] + a(r, y), max(both(y)[1], a(r,
//   y))} g(y) = max(g(y), a(r, y))      =>     f(y) = both(y)[0];  g(y) = both(y)[1]
//
// Conditions: neither reads the other, and their definitions match in coordinates and domains. Both
// are then computed wherever either is needed. No result changes.
#pragma once

#include <string>

#include "ir/pipeline.h"

namespace bromide::rewrite {

bool can_join(const ir::Pipeline& pipeline, const ir::Func& first, const ir::Func& second);

void join(ir::Pipeline& pipeline, const std::string& first, const std::string& second,
          const std::string& name);

}  // namespace bromide::rewrite
