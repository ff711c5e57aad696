#pragma once

#include <string_view>

#include "ir/stmt.h"

namespace bromide::lower {

/// Throws InternalError, naming `pass`, if a variable is used out of scope or types disagree.
void verify(const ir::Stmt& s, std::string_view pass);

}  // namespace bromide::lower
