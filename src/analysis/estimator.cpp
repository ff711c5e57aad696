#include "analysis/estimator.h"

#include <bromide/error.h>

#include "ir/build.h"
#include "ir/print.h"
#include "support/text.h"

namespace bromide::analysis {

using ir::Expr;
using ir::Op;

Expr defining_extent(const ir::Pipeline& pipeline, const std::string& size) {
  for (const ir::Input& input : pipeline.inputs) {
    for (size_t d = 0; d < input.dims.size(); ++d) {
      const Expr& extent = input.dims[d].extent;
      if (extent && extent.op() == Op::Size && extent->name == size) {
        return ir::make_symbol(Op::BufferExtent, Int(32), input.name, static_cast<int64_t>(d));
      }
    }
  }
  throw CompileError(
      concat("no input gives the size '", size, "' a value. Use it as an input's extent."));
}

Estimator::Estimator(const ir::Pipeline& pipeline, const ir::Estimates& given)
    : pipeline_(pipeline), given_(given) {}

Expr Estimator::operator()(const Expr& e) {
  return simplify_(ir::rewrite(e, [&](const Expr& node) {
    return node.op() >= Op::Param && node.op() <= Op::BufferStride ? value_of(node) : node;
  }));
}

int64_t Estimator::min(const std::string& buffer, int dimension) {
  return ir::as_int(value_of(ir::make_symbol(Op::BufferMin, Int(32), buffer, dimension)))
      .value_or(0);
}

int64_t Estimator::extent(const std::string& buffer, int dimension) {
  return ir::as_int(value_of(ir::make_symbol(Op::BufferExtent, Int(32), buffer, dimension)))
      .value_or(1);
}

Expr Estimator::value_of(const Expr& symbol) {
  if (const auto known = values_.find(symbol); known != values_.end()) return known->second;
  if (!pending_.insert(symbol).second) {
    return ir::make_int(symbol.type(), symbol.op() == Op::BufferExtent ? 1024 : 0);
  }
  const Expr value = symbol.op() == Op::Param  ? param_value(symbol)
                     : symbol.op() == Op::Size ? size_value(symbol->name)
                                               : shape_value(symbol);
  const Expr estimate = (*this)(ir::cast(symbol.type(), value));
  pending_.erase(symbol);
  return values_[symbol] = estimate;
}

Expr Estimator::param_value(const Expr& symbol) {
  const ir::Param* param = pipeline_.find_param(symbol->name);
  if (param != nullptr && param->estimate) return param->estimate;
  if (const auto given = given_.params.find(symbol->name); given != given_.params.end()) {
    return given->second;
  }
  if (param != nullptr && param->default_value) return param->default_value;
  return ir::make_int(symbol.type(),
                      symbol.type().is_int_or_uint() && !symbol.type().is_bool() ? 4 : 1);
}

Expr Estimator::size_value(const std::string& name) {
  for (const ir::SizeEstimate& estimate : pipeline_.size_estimates) {
    if (estimate.name == name) return ir::make_i32(estimate.value);
  }
  return value_of(defining_extent(pipeline_, name));
}

Expr Estimator::shape_value(const Expr& symbol) {
  const std::string& name = symbol->name;
  const auto d = static_cast<size_t>(symbol->index);
  const bool is_min = symbol.op() == Op::BufferMin;
  if (symbol.op() == Op::BufferStride) return ir::make_i32(1);
  if (const ir::Constant* constant = pipeline_.find_constant(name)) {
    return ir::make_i32(is_min ? constant->mins[d] : constant->extents[d]);
  }
  const ir::Input* input = pipeline_.find_input(name);
  const std::vector<ir::BufferDim>& dims =
      input != nullptr ? input->dims : pipeline_.find_output(name)->dims;
  const ir::FuncDim facts = input != nullptr ? ir::FuncDim{} : pipeline_.find_func(name)->dims[d];
  // Promises may refer to each other, as "a multiple of 8" refers to itself.
  const auto usable = [&](const Expr& e) {
    return e && !ir::any_node(e, [&](const Expr& node) { return pending_.contains(node); });
  };
  Expr promised = is_min ? dims[d].min : dims[d].extent;
  if (!usable(promised)) promised = {};
  if (ir::as_int(promised)) return promised;
  for (const Expr& stated : {is_min ? facts.bound_min : facts.bound_extent,
                             is_min ? dims[d].estimated_min : dims[d].estimated_extent,
                             is_min ? facts.estimated_min : facts.estimated_extent}) {
    if (usable(stated)) return stated;
  }
  if (is_min) return promised ? promised : ir::make_i32(0);
  bool defines_size =
      promised && promised.op() == Op::Size && defining_extent(pipeline_, promised->name) == symbol;
  for (const ir::SizeEstimate& estimate : pipeline_.size_estimates) {
    defines_size = defines_size && estimate.name != promised->name;
  }
  if (promised && !defines_size) return promised;
  if (const auto given = given_.extents.find(name);
      given != given_.extents.end() && d < given->second.size()) {
    return ir::make_i32(given->second[d]);
  }
  return default_extent(symbol, dims.size());
}

Expr Estimator::default_extent(const Expr& symbol, size_t rank) {
  const auto d = static_cast<size_t>(symbol->index);
  if (pipeline_.find_input(symbol->name) == nullptr && !pipeline_.inputs.empty() &&
      d < pipeline_.inputs[0].dims.size()) {
    return ir::make_i32(extent(pipeline_.inputs[0].name, static_cast<int>(d)));
  }
  constexpr int64_t kImage[] = {1920, 1080, 3};
  const int64_t value = rank == 1 ? 1 << 20 : d < std::size(kImage) ? kImage[d] : 1;
  assumed_.push_back(concat(ir::to_string(symbol), " = ", value));
  return ir::make_i32(value);
}

}  // namespace bromide::analysis
