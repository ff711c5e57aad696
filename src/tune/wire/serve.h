#pragma once

#include <string>

namespace bromide::tune::wire {

/// What this program was built for, as a target starts: "arm-64-android".
std::string platform();

/// Answers a tuner on standard input and output until the input ends. It takes over the process:
/// what else is printed goes to standard error, and a request that overruns its limit ends it.
/// Throws RuntimeError if the input is not a tuner's.
void serve();

}  // namespace bromide::tune::wire
