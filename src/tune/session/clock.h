#pragma once

#include "runtime/stopwatch.h"

namespace bromide::tune {

/// Since some fixed moment.
inline double now_seconds() { return static_cast<double>(rt::now_ns()) / 1e9; }

}  // namespace bromide::tune
