// Winograd's form of a 3 x 3 convolution on a GPU: kernels that transform the weights, the image's
// tiles and the results, around a batch of products.
#pragma once

#include <array>

#include "autoschedule/families/host.h"
#include "autoschedule/families/product_model.h"
#include "autoschedule/sizes.h"

namespace bromide::autoschedule {

/// `direct` has the image's points for rows, and `extents` are those along the window's axes.
double winograd_microseconds(const ProductShape& direct, std::array<int64_t, 2> extents, int tile,
                             const ir::DeviceProfile& device);

/// Rewrites the Func and settles the transforms. Returns the Func of the products, still open.
std::string write_winograd(Draft& draft, const std::string& name, const Host& host,
                           const Shape& shape, int tile);

}  // namespace bromide::autoschedule
