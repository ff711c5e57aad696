// Evaluates a Func that depends only on its coordinates when compiling.
//   f(x) = pow(x / 255.0, 2.2), bound to 0..255    =>    f(x) = f_table(x), a constant buffer
#pragma once

#include "ir/pipeline.h"

namespace bromide::rewrite {

inline constexpr int64_t kLargestTable = 4096;  // points

/// Whether it is pure and reads, directly or through pure Funcs, no input, parameter or size.
bool is_constant_func(const ir::Pipeline& pipeline, const ir::Func& func);

/// Throws CompileError unless the Func is constant and `bound` fixes each of its dimensions.
void fold_table(ir::Pipeline& pipeline, const std::string& name);

}  // namespace bromide::rewrite
