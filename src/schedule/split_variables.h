// The arithmetic of splits and fuses, shared by lowering and by rfactor.
#pragma once

#include <map>
#include <vector>

#include "analysis/simplify.h"
#include "schedule/schedule.h"

namespace bromide::schedule {

using ById = std::map<int, ir::Expr>;

/// Adds the extent of every variable that `splits` make to those of the originals.
void derive_extents(const std::vector<Split>& splits, ById& extents,
                    analysis::Simplifier& simplify);

}  // namespace bromide::schedule
