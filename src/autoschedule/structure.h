// Hashes of what Funcs compute, for recognising a decision in another pipeline or at another size.
// Names, the values of floats and of large integers, and the contents of constants do not count.
#pragma once

#include "autoschedule/choices.h"
#include "autoschedule/sizes.h"
#include "ir/pipeline.h"

namespace bromide::autoschedule {

/// Of its first `stages` definitions, or of all. What it reads counts only by type and position.
uint64_t structure_of(const ir::Func& func, size_t stages = SIZE_MAX);
uint64_t structure_of(const ir::Pipeline& pipeline);

std::vector<int64_t> extents_of(const Shape& shape);

/// A question whose answer suits every Func of this structure and about this shape.
Question about(const ir::Func& func, std::string kind, Scope scope = Scope::Pipeline,
               const Shape& shape = {});

}  // namespace bromide::autoschedule
