#pragma once

#include <optional>

#include "lower/program.h"

namespace bromide::lower {

/// A constant that `extent` never exceeds, if it is close enough to stand in for it as the size of
/// a loop or an array. A tile's limit is; the far end of a parameter's range or type is not.
std::optional<int64_t> constant_size(Program& program, const ir::Expr& extent);

}  // namespace bromide::lower
