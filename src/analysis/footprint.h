// Which elements a definition touches while its pure Vars cover a box.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/value_bounds.h"

namespace bromide::analysis {

/// A conjunct of a predicate, as `scale * var + rest <= 0`. Footprints heed these and no others.
struct VarLimit {
  std::string var;
  int64_t scale = 1;
  ir::Expr rest;

  void tighten(Interval& range, const ir::Expr& least_rest, Simplifier& simplify) const;
};

std::vector<VarLimit> limits_in(const ir::Expr& predicate, Simplifier& simplify);

struct Footprint {
  Box written;
  std::map<std::string, Box> read;  // the Func itself included
};

Footprint footprint(const ir::Func& func, const ir::Definition& stage, const Box& region,
                    ValueBounds& values, Simplifier& simplify);

/// The conditions for the domain to have any point, less those that always hold.
std::vector<ir::Expr> domain_conditions(const ir::Domain& domain, Simplifier& simplify);

/// An update may read beyond what its consumers need, so earlier stages cover more than later ones.
struct StageRegions {
  std::vector<Box> stages;  // what the pure Vars of each stage cover
  Box stored;
};

StageRegions stage_regions(const ir::Func& func, const Box& required, ValueBounds& values,
                           Simplifier& simplify);

}  // namespace bromide::analysis
