#pragma once

#include "support/function_ref.h"

namespace bromide {

/// Runs `work` on a stack deep enough for recursion over the largest legal pipeline, whatever stack
/// the caller has. Exceptions pass through.
void on_large_stack(FunctionRef<void()> work);

}  // namespace bromide
