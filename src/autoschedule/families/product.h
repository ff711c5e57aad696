// The Product family: sums of products, as matrix products and convolutions are. On a GPU it writes
// `gpu_product` and its refinements on the last pointwise consumer.
#pragma once

#include "analysis/estimator.h"
#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// Settles every such sum in which each factor is reused along the other's dimensions.
void schedule_products(Draft& draft, analysis::Estimator& estimate);

}  // namespace bromide::autoschedule
