// A whole pipeline that computes another's gradients; bromide/derivative.h describes its arguments.
#pragma once

#include <string>
#include <vector>

#include "ir/pipeline.h"

namespace bromide::gradients {

struct Backward {
  ir::Pipeline pipeline;
  std::vector<std::string> adjoints, of;
};

/// Throws CompileError.
Backward backward(const ir::Pipeline& forward, const std::vector<std::string>& of);

}  // namespace bromide::gradients
