#include "reference/environment.h"

#include <bromide/error.h>

#include "ir/promised_order.h"
#include "ir/visit.h"
#include "support/check.h"
#include "support/text.h"

namespace bromide::reference {
namespace {

using ir::Op;

void check_kind(std::string_view role, const std::string& name, const RawBuffer& given, Type type,
                size_t rank) {
  if (!given.defined()) throw RuntimeError(concat(role, " '", name, "' was given no buffer."));
  if (given.type() == type && given.shape().size() == rank) return;
  throw RuntimeError(concat(role, " '", name, "' must be ", type, " with ", rank,
                            " dimensions, but the buffer given is ", given.type(), " with ",
                            given.dimensions(), ", covering ", region_text(given.shape()), "."));
}

void check_promises(const Environment& env, std::string_view role, const std::string& name,
                    const std::vector<ir::BufferDim>& dims, const std::vector<Dimension>& shape) {
  for (size_t d = 0; d < dims.size(); ++d) {
    const auto expect = [&](const char* what, const ir::Expr& promise, int64_t given) {
      if (!promise || env.value(promise).i == given) return;
      const std::string size = promise.op() == Op::Size ? concat(" (", promise->name, ")") : "";
      throw RuntimeError(concat("dimension ", d, " of ", role, " '", name, "' must have ", what,
                                " of ", env.value(promise).i, size, ", but has ", given,
                                ". The buffer given covers ", region_text(shape), "."));
    };
    expect("a min", dims[d].min, shape[d].min);
    expect("an extent", dims[d].extent, shape[d].extent);
    expect("a stride", dims[d].stride, shape[d].stride);
  }
}

void check_alignment(const std::string& name, const void* address, int alignment) {
  if (alignment <= 1 || reinterpret_cast<uintptr_t>(address) % alignment == 0) return;
  throw RuntimeError(concat("'", name, "' is promised to be aligned to ", alignment,
                            " bytes, but the buffer given is not."));
}

void check_range(const Environment& env, const ir::Param& param) {
  const ir::Expr self = ir::make_symbol(Op::Param, param.type, param.name);
  const auto expect = [&](const ir::Expr& limit, const char* side, std::vector<ir::Expr> ordered) {
    if (!limit || env.value(ir::make(Op::Le, Bool(), std::move(ordered))).u != 0) return;
    throw RuntimeError(concat("parameter '", param.name, "' must be at ", side, " ",
                              to_text(param.type, env.value(limit)), ", but is ",
                              to_text(param.type, env.value(self)), "."));
  };
  expect(param.lowest, "least", {param.lowest, self});
  expect(param.highest, "most", {self, param.highest});
}

void check(const Environment& env, const ir::Requirement& requirement) {
  if (env.value(requirement.condition).u != 0) return;
  std::string message = "a requirement of the pipeline fails:";
  for (const ir::Expr& item : requirement.items) {
    const std::string text =
        item.op() == Op::Text ? item->name : to_text(item.type(), env.value(item));
    if (!text.empty()) message += " " + text;
  }
  throw RuntimeError(message);
}

Array view_of(const ir::Constant& constant) {
  Array array{constant.name, constant.type, {}, const_cast<char*>(constant.bytes->data())};
  int64_t stride = 1;
  for (size_t d = 0; d < constant.extents.size(); ++d) {
    const int min = d < constant.mins.size() ? constant.mins[d] : 0;
    array.shape.push_back({min, constant.extents[d], stride});
    stride *= constant.extents[d];
  }
  return array;
}

bool is_shape(const ir::Expr& e) {
  return e.op() == Op::BufferMin || e.op() == Op::BufferExtent || e.op() == Op::BufferStride;
}

// The first of the declarations whose value is known yet.
std::optional<int> declared(const Environment& env, const ir::Expr& promise,
                            const ir::Expr& bound) {
  const auto is_unbound = [&](const ir::Expr& e) {
    return is_shape(e) && !env.shapes.contains(e->name);
  };
  for (const ir::Expr& e : {promise, bound}) {
    if (e && !ir::any_node(e, is_unbound)) return static_cast<int>(env.value(e).i);
  }
  return std::nullopt;
}

std::vector<Dimension> output_region(const Environment& env, const ir::Output& output,
                                     const std::vector<int>& size) {
  const ir::Func& func = *env.funcs.at(output.func);
  std::vector<Dimension> open;
  for (const int extent : size) open.push_back({0, extent});
  if (size.empty() && !env.pipeline.inputs.empty()) {
    open = env.shapes.at(env.pipeline.inputs[0].name);
  }
  std::vector<Dimension> region;
  for (size_t d = 0; d < func.dims.size(); ++d) {
    const ir::BufferDim dim = d < output.dims.size() ? output.dims[d] : ir::BufferDim{};
    const std::optional<int> extent = declared(env, dim.extent, func.dims[d].bound_extent);
    if (!extent && d >= open.size()) {
      throw RuntimeError(concat("nothing says how large dimension ", d, " of output '", func.name,
                                "' is. Declare its sizes, or give all ", func.rank(), " of them."));
    }
    if (extent && *extent < 0) {
      throw RuntimeError(concat("dimension ", d, " of output '", func.name,
                                "' would have an extent of ", *extent, ". Give larger inputs."));
    }
    const int min =
        declared(env, dim.min, func.dims[d].bound_min).value_or(extent ? 0 : open[d].min);
    region.push_back({min, extent ? *extent : open[d].extent});
  }
  return region;
}

}  // namespace

Environment::Environment(const ir::Pipeline& pipeline, const Arguments& arguments,
                         bool widen_floats)
    : pipeline(pipeline), widen_floats(widen_floats) {
  for (const ir::Func& func : pipeline.funcs) funcs[func.name] = &func;
  for (size_t i = 0; i < pipeline.inputs.size(); ++i) {
    const ir::Input& input = pipeline.inputs[i];
    const RawBuffer given = i < arguments.inputs.size() ? arguments.inputs[i] : RawBuffer();
    check_kind("input", input.name, given, input.type, input.dims.size());
    arrays[input.name] = {Array::reading(input.name, given)};
    shapes[input.name] = given.shape();
    for (size_t d = 0; d < input.dims.size(); ++d) {
      const ir::Expr& extent = input.dims[d].extent;
      if (extent && extent.op() == Op::Size)
        scalars.emplace(extent->name, Lane{given.shape()[d].extent});
    }
  }
  for (const ir::Constant& constant : pipeline.constants) {
    arrays[constant.name] = {view_of(constant)};
    shapes[constant.name] = arrays[constant.name][0].shape;
  }
  for (size_t i = 0; i < pipeline.params.size(); ++i) {
    const ir::Param& param = pipeline.params[i];
    const bool is_given = i < arguments.params.size() && arguments.params[i];
    const ir::Expr& given = is_given ? arguments.params[i] : param.default_value;
    if (!given) {
      throw RuntimeError(concat("parameter '", param.name, "' has no default. Give it a value."));
    }
    if (given.type() != param.type) {
      throw RuntimeError(concat("parameter '", param.name, "' must be ", param.type,
                                ", but the value given is ", given.type(), "."));
    }
    scalars[param.name] = value(given);
  }
}

void Environment::bind_outputs(const std::vector<RawBuffer>& outputs) {
  size_t next = 0;
  for (const ir::Output& output : pipeline.outputs) {
    const ir::Func& func = *funcs.at(output.func);
    for (int element = 0; element < func.tuple_size(); ++element, ++next) {
      const std::string name = ir::output_buffer_name(func, element);
      const RawBuffer given = next < outputs.size() ? outputs[next] : RawBuffer();
      check_kind("output", name, given, func.type(element), func.dims.size());
      check_alignment(name, given.host(), output.alignment);
      shapes[name] = given.shape();
      const auto& first = shapes.emplace(func.name, given.shape()).first->second;
      if (same_region(first, given.shape())) continue;
      throw RuntimeError(concat("output '", name, "' covers ", region_text(given.shape()),
                                ", but must cover ", region_text(first),
                                " like the rest of its tuple."));
    }
  }
  for (const ir::Param& param : pipeline.params) check_range(*this, param);
  for (const ir::Requirement& requirement : pipeline.requirements) check(*this, requirement);
  for (const ir::Input& input : pipeline.inputs) {
    check_promises(*this, "input", input.name, input.dims, shapes.at(input.name));
    check_alignment(input.name, arrays.at(input.name)[0].data, input.alignment);
  }
  for (const ir::Output& output : pipeline.outputs) {
    check_promises(*this, "output", output.func, output.dims, shapes.at(output.func));
  }
}

Operation Environment::operation_of(const ir::Expr& e) const {
  const bool needs_exact_types = e.op() == Op::Reinterpret || e.op() == Op::SaturatingCast;
  const size_t arity = e->args.size();
  return {.op = e.op(),
          .type = needs_exact_types ? e.type() : working_type(e.type()),
          .first = arity > 0 ? e[0].type() : Type(),
          .second = arity > 1 ? e[1].type() : Type(),
          .arity = static_cast<int>(arity),
          .index = e->index};
}

Lane Environment::leaf(const ir::Expr& e) const {
  switch (e.op()) {
    case Op::Const: return {e->index};
    case Op::Param:
    case Op::Size: return scalars.at(e->name);
    case Op::BufferMin: return {shapes.at(e->name).at(e->index).min};
    case Op::BufferExtent: return {shapes.at(e->name).at(e->index).extent};
    case Op::BufferStride: return {shapes.at(e->name).at(e->index).stride};
    case Op::Undef:
    case Op::Text: return {0};
    case Op::Random: return {static_cast<uint32_t>(e->index)};
    default: internal_error(concat(ir::op_name(e.op()), " has no value of its own"));
  }
}

std::vector<Lane> Environment::sweep(const ir::Expr& e, int64_t first, int count) const {
  ir::ExprMap<std::vector<Lane>> values;
  ir::for_each_node(e, [&](const ir::Expr& node) {
    std::vector<Lane> lanes(count);
    if (node.op() == Op::Var) {
      for (int i = 0; i < count; ++i) lanes[i].i = first + i;
    } else if (node->args.empty()) {
      lanes.assign(count, leaf(node));
    } else {
      std::vector<const Lane*> args;
      for (const ir::Expr& arg : node->args) args.push_back(values.at(arg).data());
      apply(operation_of(node), args.data(), lanes.data(), count);
    }
    values.emplace(node, std::move(lanes));
  });
  return std::move(values.at(e));
}

std::vector<RawBuffer> allocate_outputs(const ir::Pipeline& pipeline, const Arguments& arguments,
                                        const std::vector<int>& size) {
  Environment env(pipeline, arguments, false);
  std::vector<RawBuffer> buffers;
  for (const ir::Output& output : pipeline.outputs) {
    const std::vector<Dimension> region = output_region(env, output, size);
    std::vector<int> extents;
    for (const Dimension& dim : region) extents.push_back(dim.extent);
    const ir::Func& func = *env.funcs.at(output.func);
    for (int element = 0; element < func.tuple_size(); ++element) {
      RawBuffer buffer(func.type(element), extents, ir::promised_order(output.dims));
      for (int d = 0; d < func.rank(); ++d) buffer = buffer.translated(d, region[d].min);
      env.shapes.emplace(func.name, buffer.shape());
      buffers.push_back(std::move(buffer));
    }
  }
  return buffers;
}

}  // namespace bromide::reference
