// CUDA kernels that start before those that they follow have ended, and wait for them themselves.
// This hides the time of a launch, which is much of a short kernel's. It needs sm_90.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bromide::emit {

struct Chaining {
  /// For each parameter: its size if it is a constant of the pipeline, and else 0. The kernel asks
  /// for those to be cached before it waits.
  std::vector<int64_t> constant_bytes;
  bool operator==(const Chaining&) const = default;
};

/// The kernel's first lines. `names` are its parameters'.
std::vector<std::string> chaining_lines(const Chaining& chaining,
                                        const std::vector<std::string>& names);
/// What they call. It also tells the runtime that all the unit's kernels are chained.
std::string chaining_helpers();

}  // namespace bromide::emit
