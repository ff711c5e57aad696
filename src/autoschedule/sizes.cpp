#include "autoschedule/sizes.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/footprint.h"
#include "ir/build.h"
#include "support/text.h"

namespace bromide::autoschedule {
namespace {

using analysis::Box;
using ir::Expr;
using ir::Op;

template <typename Replace>
void map_funcs(ir::Pipeline& pipeline, Replace replace) {
  for (ir::Func& func : pipeline.funcs) {
    for (ir::FuncDim& dim : func.dims) {
      dim.bound_min = replace(dim.bound_min);
      dim.bound_extent = replace(dim.bound_extent);
    }
    for (ir::Definition& stage : func.stages) {
      analysis::map_definition(stage, replace);
      for (ir::DomainVar& var : stage.domain.vars)
        var = {var.name, replace(var.min), replace(var.extent)};
    }
  }
}

// `settle` gives each end a simple form before it is passed on.
std::map<std::string, Box> regions_of(const ir::Pipeline& pipeline,
                                      FunctionRef<Expr(const Expr&)> settle) {
  analysis::Simplifier simplify;
  analysis::ValueBounds values(pipeline, simplify);
  std::map<std::string, Box> boxes;
  for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
    const ir::Output* output = pipeline.find_output(func->name);
    if (output == nullptr && !boxes.contains(func->name)) continue;
    Box& box = boxes[func->name];
    box.resize(func->dims.size());
    for (size_t d = 0; d < box.size(); ++d) {
      const auto shape = [&](Op op, const Expr& bound, const Expr& promised) {
        return bound      ? bound
               : promised ? promised
                          : ir::make_symbol(op, Int(32), func->name, static_cast<int64_t>(d));
      };
      const ir::FuncDim& dim = func->dims[d];
      if (output != nullptr || dim.bound_min) {
        const ir::BufferDim promise = output != nullptr ? output->dims[d] : ir::BufferDim{};
        const Expr min = shape(Op::BufferMin, dim.bound_min, promise.min);
        box[d] = {min, min + shape(Op::BufferExtent, dim.bound_extent, promise.extent) - 1};
      }
      box[d] = {settle(simplify(box[d].lo)), settle(simplify(box[d].hi))};
    }
    const analysis::StageRegions regions = analysis::stage_regions(*func, box, values, simplify);
    if (output == nullptr) box = regions.stored;
    for (size_t k = 0; k < func->stages.size(); ++k) {
      for (const auto& [callee, read] :
           analysis::footprint(*func, func->stages[k], regions.stages[k], values, simplify).read) {
        if (callee != func->name) analysis::include(boxes[callee], read, simplify);
      }
    }
  }
  return boxes;
}

}  // namespace

double volume(const Shape& shape) {
  double points = 1;
  for (const Side& side : shape) points *= static_cast<double>(side.extent);
  return points;
}

ir::Pipeline with_promises_applied(ir::Pipeline pipeline) {
  ir::ExprMap<Expr> promised;
  for (const ir::Input& input : pipeline.inputs) {
    for (int64_t d = 0; d < std::ssize(input.dims); ++d) {
      const ir::BufferDim& dim = input.dims[d];
      if (ir::as_int(dim.min))
        promised[ir::make_symbol(Op::BufferMin, Int(32), input.name, d)] = dim.min;
      if (ir::as_int(dim.extent))
        promised[ir::make_symbol(Op::BufferExtent, Int(32), input.name, d)] = dim.extent;
    }
  }
  for (const ir::Constant& constant : pipeline.constants) {
    for (int64_t d = 0; d < std::ssize(constant.extents); ++d) {
      promised[ir::make_symbol(Op::BufferMin, Int(32), constant.name, d)] =
          ir::make_i32(constant.mins[d]);
      promised[ir::make_symbol(Op::BufferExtent, Int(32), constant.name, d)] =
          ir::make_i32(constant.extents[d]);
    }
  }
  analysis::Simplifier simplify;
  map_funcs(pipeline, [&](const Expr& e) {
    return simplify(ir::rewrite(e, [](const Expr& node) { return node; }, promised));
  });
  return pipeline;
}

std::map<std::string, Shape> estimate_shapes(const ir::Pipeline& pipeline,
                                             analysis::Estimator& estimate) {
  ir::Pipeline typical = pipeline;
  map_funcs(typical, [&](const Expr& e) { return estimate(e); });
  const auto numbers =
      regions_of(typical, [&](const Expr& end) { return end ? estimate(end) : ir::make_i32(0); });
  int unknowns = 0;
  const auto symbols = regions_of(pipeline, [&](const Expr& end) {
    return ir::as_int(end) ? end : ir::make_symbol(Op::Param, Int(32), concat("#", unknowns++));
  });

  std::map<std::string, Shape> shapes;
  for (const auto& [name, box] : numbers) {
    Shape& shape = shapes[name];
    const bool is_func = pipeline.find_func(name) != nullptr;
    // The estimator does not know the tables that the schedule has made.
    const ir::Constant* constant = pipeline.find_constant(name);
    for (int d = 0; d < std::ssize(box); ++d) {
      const int64_t lo = is_func               ? ir::as_int(box[d].lo).value_or(0)
                         : constant != nullptr ? constant->mins[d]
                                               : estimate.min(name, d);
      const int64_t extent = is_func               ? ir::as_int(box[d].hi).value_or(lo) - lo + 1
                             : constant != nullptr ? constant->extents[d]
                                                   : estimate.extent(name, d);
      const auto known = symbols.find(name);
      const bool is_fixed = known != symbols.end() && ir::as_int(known->second[d].lo) &&
                            ir::as_int(known->second[d].hi);
      shape.push_back({lo, std::max<int64_t>(extent, 1), is_fixed});
    }
  }
  return shapes;
}

std::map<std::string, Box> exact_regions(const ir::Pipeline& pipeline) {
  // Equal ends get the same name, which keeps deep pipelines' expressions small.
  return regions_of(pipeline, [](const Expr& end) {
    return end && end->depth <= 6
               ? end
               : ir::make_symbol(Op::Param, Int(32), concat("#", end ? end->hash : 0));
  });
}

Shape estimate_domain(const ir::Domain& domain, analysis::Estimator& estimate) {
  Shape shape;
  for (const ir::DomainVar& var : domain.vars) {
    shape.push_back({ir::as_int(estimate(var.min)).value_or(0),
                     std::max<int64_t>(ir::as_int(estimate(var.extent)).value_or(1), 1),
                     ir::as_int(var.min) && ir::as_int(var.extent)});
  }
  return shape;
}

}  // namespace bromide::autoschedule
