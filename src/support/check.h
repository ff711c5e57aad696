// Checks of Bromide's own invariants. Mistakes of the user get a message of their own instead.
#pragma once

#include <bromide/error.h>

#include <string_view>

namespace bromide {

[[noreturn]] void internal_error(std::string_view what, const char* file = __builtin_FILE(),
                                 int line = __builtin_LINE());

inline void internal_check(bool holds, std::string_view what, const char* file = __builtin_FILE(),
                           int line = __builtin_LINE()) {
  if (!holds) internal_error(what, file, line);
}

}  // namespace bromide
