#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace bromide::ir {

/// What a call is expected to look like. It steers schedules and never affects results. An entry
/// here is used where the pipeline declares neither a constant nor an estimate.
struct Estimates {
  std::map<std::string, std::vector<int64_t>> extents;  // by input or output Func
  std::map<std::string, Expr> params;                   // constants
};

}  // namespace bromide::ir
