// `--check`.
#pragma once

#include "call.h"
#include "console.h"

namespace bromide::cli {

/// Compares the call's outputs with the reference evaluator's, and returns how many elements they
/// have. Throws Error if they differ.
size_t check_results(const Call& call, const Request& request, Progress& progress);

}  // namespace bromide::cli
