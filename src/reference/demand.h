// Which points of each Func a call needs, worked out from the outputs back to the inputs.
#pragma once

#include <unordered_map>
#include <vector>

#include "reference/ranges.h"

namespace bromide::reference {

using Box = std::vector<Range>;

struct Loop {
  std::string var;
  int64_t min = 0, extent = 0;
};

/// The points of one stage.
struct StageLoops {
  std::vector<Loop> pure, domain;
  double points() const;
};

struct Demand {
  Box box;
  /// A Func that is not stored is evaluated wherever it is called.
  bool stored = false;
  std::vector<StageLoops> stages;  // if stored
  /// The position in the pipeline of the last stored Func that reads this one.
  int last_reader = -1;

  int call_sites = 0;
  double reads = 0;
  int nesting = 0;  // of Funcs that are not stored, around its calls
};

/// By name, for every Func and buffer that is needed.
using Demands = std::unordered_map<std::string, Demand>;

Demands find_demands(const Environment& env);

/// The terms of `a && b && ...`, in order; none for an undefined predicate.
std::vector<ir::Expr> conjuncts(const ir::Expr& predicate);

bool is_bounded(const Box& box);
std::vector<Dimension> region_of(const Box& box);

}  // namespace bromide::reference
