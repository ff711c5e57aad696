// A timeline of the whole process's calls, with a track for each queue and thread.
#pragma once

#include <string>

namespace bromide {

/// Kernels and copies are timed by their device's clock, and graphs are not used meanwhile. OpenCL
/// can time only queues that were made under a trace, so start before loading a program.
void start_trace();

/// Waits for the traced work, and returns JSON in Chrome's trace format, which Perfetto opens.
std::string finish_trace();

}  // namespace bromide
