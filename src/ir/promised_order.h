// The layout to give a new dense buffer.
#pragma once

#include <algorithm>
#include <numeric>

#include "ir/pipeline.h"

namespace bromide::ir {

/// Innermost first: the dimension whose stride is promised to be 1, then the others in order.
inline std::vector<int> promised_order(const std::vector<BufferDim>& dims) {
  std::vector<int> order(dims.size());
  std::iota(order.begin(), order.end(), 0);
  const auto unit =
      std::find_if(order.begin(), order.end(), [&](int d) { return as_int(dims[d].stride) == 1; });
  if (unit != order.end()) std::rotate(order.begin(), unit, unit + 1);
  return order;
}

}  // namespace bromide::ir
