// `merge_reduction`: reduces the terms of partial results directly. It undoes `rfactor`.
//
//   g(v, y) = 0; g(bin(r, y), y) += 1
//   f(v) += g(v, s)                      =>    f(bin(r, s)) += 1
//
// Conditions: both use the same commutative operation, and g starts from its identity; f reads g at
// its own Vars and its domain's variables, each once. Float sums are reordered.
#pragma once

#include <string>

#include "ir/pipeline.h"

namespace bromide::rewrite {

/// The Func whose terms that update could take, or null.
const ir::Func* mergeable_reduction(const ir::Pipeline& pipeline, const ir::Func& func, int stage);

void merge_reduction(ir::Pipeline& pipeline, const std::string& func, int stage);

}  // namespace bromide::rewrite
