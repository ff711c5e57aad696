// Timing a call whose data is in place.
#pragma once

#include <bromide/program.h>

#include <vector>

#include "support/function_ref.h"

namespace bromide::rt {

class Call;

/// Runs the commands once, waiting for each. The times include the cost of launching.
std::vector<KernelTime> run_timing_each_step(Call& call);

/// Runs the commands many times, for about `seconds` in all.
BenchmarkResult run_benchmark(Call& call, double seconds);

/// Times blocking calls by the host's clock.
BenchmarkResult time_calls(FunctionRef<void()> call, double seconds);

}  // namespace bromide::rt
