// Whole schedules for particular values of parameters and sizes:
//
//   out.when(radius == 3)
//   ...directives, for the pipeline with 3 in place of radius...
//   out.otherwise()
//   ...directives for every other call...
#pragma once

#include <utility>
#include <vector>

#include "ir/directive.h"
#include "ir/pipeline.h"

namespace bromide::schedule {

/// Parameters and extents of inputs, each with its constant.
using ParameterValues = std::vector<std::pair<ir::Expr, ir::Expr>>;

struct Variant {
  ir::Expr condition;  // undefined for the last, which takes the remaining calls
  ParameterValues parameters;
  ir::Schedule directives;  // starting with those before the first `when`
};

std::vector<Variant> split_variants(const ir::Pipeline& pipeline, const ir::Schedule& schedule);

/// The parameters stay arguments, but the Funcs use these constants instead.
ir::Pipeline with_parameters(ir::Pipeline pipeline, const ParameterValues& values);

}  // namespace bromide::schedule
