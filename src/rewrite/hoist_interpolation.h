// `hoist_interpolation`: does one axis of a multilinear interpolation first, in a Func of its own,
// which all the points with that Var's value share.
//
//   lerp(lerp(g(i, j), g(i + 1, j), u), lerp(g(i, j + 1), g(i + 1, j + 1), u), v)
//   =>  row(i, y) = lerp(g(i, j), g(i, j + 1), v);  lerp(row(i, y), row(i + 1, y), u)
//
// Conditions: the axis's coordinates and weight depend on that Var alone, and not on data. The
// order of float operations changes.
#pragma once

#include <string>

#include "ir/pipeline.h"

namespace bromide::rewrite {

bool can_hoist_interpolation(const ir::Func& func, const std::string& var);

void hoist_interpolation(ir::Pipeline& pipeline, const std::string& func, const std::string& var,
                         const std::string& name);

}  // namespace bromide::rewrite
