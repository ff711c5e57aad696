// The specializations of a stage, as a list of cases that exclude each other.
#pragma once

#include <vector>

#include "lower/program.h"

namespace bromide::lower {

struct Branch {
  std::vector<ir::Expr> conditions;
  ir::Definition definition;  // simplified under the conditions
  const schedule::StageSchedule* schedule = nullptr;
};

/// `known` holds around the stage, and is left out of the conditions.
std::vector<Branch> branches_of(Program& program, const ir::Func& func, int stage,
                                const std::vector<ir::Expr>& known = {});

}  // namespace bromide::lower
