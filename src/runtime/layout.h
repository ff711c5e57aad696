// Matching buffers to the layouts that kernels were compiled for.
#pragma once

#include <optional>

#include "runtime/plan.h"
#include "runtime/strided.h"

namespace bromide::rt {

/// Whether the packed dimensions are dense. A dimension of one element has any stride.
bool is_packed_as(const Layout& layout, Shape shape);

/// The strides to give a kernel if it can use the array at `address` as it is. `alignment` is the
/// layout's for a device, and 1 for the host.
std::optional<Strides> strides_in_place(const Layout& layout, int alignment, Shape shape,
                                        int element_bytes, uint64_t address);

/// The strides of a copy that meets the layout. Its free dimensions keep the original's order.
Strides strides_for_copy(const Layout& layout, int alignment, Shape shape, int element_bytes);

}  // namespace bromide::rt
