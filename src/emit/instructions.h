// CUDA C for ir::Instruction: a call of a small function that wraps the PTX.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace bromide::emit {

/// Adds the definitions that the call needs to `helpers`, unless they are there.
std::string instruction_call(const ir::Expr& e, std::span<const std::string> args,
                             std::vector<std::string>& helpers);

}  // namespace bromide::emit
