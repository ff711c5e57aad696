// The pieces of the front ends' error messages.
#pragma once

#include <bromide/error.h>

#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace bromide::rules {

/// While a pipeline is being built, a name may end in this mark and a number, which tells apart
/// things that their author named alike. Messages leave both out.
inline constexpr char kTagMark = '\x1f';

std::string untagged(std::string_view name);
std::string quote(std::string_view name);

/// "1 argument", "2 arguments"
std::string count_of(size_t count, std::string_view noun);

/// " Did you mean 'blur'?", or nothing if no candidate is close.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& candidates);

template <typename... Pieces>
[[noreturn]] void fail(const Pieces&... pieces) {
  throw CompileError(concat(pieces...));
}

}  // namespace bromide::rules
