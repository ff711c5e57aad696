// How large each Func and buffer is expected to be.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/estimator.h"
#include "analysis/interval.h"

namespace bromide::autoschedule {

struct Side {
  int64_t min = 0, extent = 1;
  bool is_fixed = false;  // the same in every call
};
using Shape = std::vector<Side>;

/// A first dimension no longer than this holds the channels of a pixel.
inline constexpr int64_t kMostChannels = 4;

double volume(const Shape& shape);

/// Has no entry for a Func that no output needs.
std::map<std::string, Shape> estimate_shapes(const ir::Pipeline& pipeline,
                                             analysis::Estimator& estimate);

/// The regions in terms of each call's own sizes.
std::map<std::string, analysis::Box> exact_regions(const ir::Pipeline& pipeline);

Shape estimate_domain(const ir::Domain& domain, analysis::Estimator& estimate);

/// Puts what the pipeline promises of its buffers' shapes in place of those shapes.
ir::Pipeline with_promises_applied(ir::Pipeline pipeline);

}  // namespace bromide::autoschedule
