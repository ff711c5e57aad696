#include <algorithm>

#include "analysis/estimator.h"
#include "ir/build.h"
#include "lower/host_code.h"
#include "lower/lower.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using Kind = rt::ArgumentInfo::Kind;

// A promise that speaks of an output, such as "a multiple of 8", is no recipe for its shape.
bool follows_from_inputs(const ir::Pipeline& pipeline, const Expr& e) {
  return e && !ir::any_node(e, [&](const Expr& node) {
           return node.op() >= ir::Op::BufferMin && node.op() <= ir::Op::BufferStride &&
                  pipeline.find_output(node->name) != nullptr;
         });
}

}  // namespace

rt::Bundle describe_interface(const ir::Pipeline& pipeline) {
  rt::Bundle bundle{.name = pipeline.name.empty() ? pipeline.outputs.at(0).func : pipeline.name};
  const ir::Estimates none;
  analysis::Estimator estimate(pipeline, none);
  const auto add_buffer = [&](const std::string& argument, const std::string& name, Kind kind,
                              Type type, size_t rank) {
    rt::ArgumentInfo info{
        .name = argument, .kind = kind, .type = type, .rank = static_cast<int>(rank)};
    for (int d = 0; d < info.rank; ++d) {
      info.estimated_extents.push_back(
          static_cast<int>(std::clamp<int64_t>(estimate.extent(name, d), 0, INT32_MAX)));
    }
    bundle.arguments.push_back(std::move(info));
  };
  for (const ir::Input& input : pipeline.inputs)
    add_buffer(input.name, input.name, Kind::Input, input.type, input.dims.size());
  for (const ir::Param& param : pipeline.params) {
    bundle.arguments.push_back({.name = param.name, .kind = Kind::Scalar, .type = param.type});
    if (param.default_value) bundle.arguments.back().default_value = param.default_value->index;
  }

  const std::map<std::string, Expr> no_host_values;
  HostCode code(pipeline, no_host_values);
  rt::OutputShapes& shapes = bundle.output_shapes;
  shapes.arguments.resize(bundle.arguments.size());
  for (const ir::Output& output : pipeline.outputs) {
    const ir::Func& func = *pipeline.find_func(output.func);
    std::vector<rt::OutputShapes::Dim> dims(output.dims.size());
    for (size_t d = 0; d < dims.size(); ++d) {
      for (const Expr& min : {func.dims[d].bound_min, output.dims[d].min}) {
        if (follows_from_inputs(pipeline, min)) dims[d].min = code.slot_of(min);
      }
      for (const Expr& extent : {func.dims[d].bound_extent, output.dims[d].extent}) {
        if (follows_from_inputs(pipeline, extent))
          dims[d].extent = code.slot_of(max(extent, ir::make_i32(0)));
      }
    }
    for (int i = 0; i < func.tuple_size(); ++i) {
      add_buffer(ir::output_buffer_name(func, i), func.name, Kind::Output, func.type(i),
                 dims.size());
      shapes.arguments.push_back(dims);
    }
  }
  shapes.code = code.take_code();
  shapes.slots = code.slots();
  for (const ir::Constant& constant : pipeline.constants)
    bundle.constants.push_back({constant.name, constant.bytes});
  return bundle;
}

}  // namespace bromide::lower
