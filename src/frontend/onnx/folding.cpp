// Working out at import what does not depend on the inputs' values.
#include <algorithm>

#include "frontend/onnx/builder.h"
#include "reference/evaluate.h"

namespace bromide::network {
namespace {

// Up to this many, elements are followed one by one, which also serves lists of sizes.
constexpr double kMostListed = 64;
// A table this large that is also this much larger than its sources is better left a formula.
constexpr double kLargestTable = 1 << 16, kMostGrowth = 16;

}  // namespace

Expr Builder::resolved(const Expr& e) {
  return simplify_(ir::rewrite(e, [&](const Expr& node) {
    if (node.op() != Op::Call) return node;
    const Entity& entity = entities_.at(node->name);
    if (!entity.packing || !entity.packing->scales.empty()) return node;
    const Data& data = entity.packing->source;
    Index index(data.dims.size(), ir::make_i32(0));
    for (size_t d = 0; d < node->args.size(); ++d) index[entity.packing->order[d]] = node[d];
    const auto position = ir::as_int(simplify_(flat_index(index, shape_of(data.dims))));
    if (!position || *position < 0 || *position >= data.count()) return node;
    return convert(node.type(), data.element(*position));
  }));
}

std::optional<std::vector<Expr>> Builder::elements(const Tensor& tensor) {
  const double count = element_count(tensor.shape);
  if (count > kMostListed || summary_of({tensor.value}).known == Known::AtRunTime)
    return std::nullopt;
  std::vector<Expr> values;
  for (int i = 0; i < count; ++i) {
    values.push_back(resolved(tensor.at(unflatten(ir::make_i32(i), tensor.shape))));
    if (!ir::is_uniform(values.back())) return std::nullopt;
  }
  return values;
}

Data Builder::evaluate(const Tensor& tensor) {
  add_output(fresh_name(stem_ + "_folded"), tensor);
  const ir::Pipeline pipeline = pipeline_for({outputs_.back()});
  outputs_.pop_back();
  reference::Arguments arguments;
  arguments.outputs = reference::allocate_outputs(pipeline, arguments);
  reference::evaluate(pipeline, arguments);
  const RawBuffer& result = arguments.outputs[0];
  return {tensor.type, *fixed_extents(tensor.shape),
          std::make_shared<const std::string>(static_cast<const char*>(result.host()),
                                              result.number_of_elements() * tensor.type.bytes())};
}

Tensor Builder::folded(const Tensor& tensor) {
  const Entity behind = summary_of({tensor.value});
  const double count = element_count(tensor.shape);
  if (tensor.data || behind.known == Known::AtRunTime) return tensor;
  auto values = elements(tensor);
  if (values && std::all_of(values->begin(), values->end(),
                            [](const Expr& e) { return e.op() == Op::Const; })) {
    for (Expr& value : *values) value = convert(tensor.type, value);
    return constant(Data::of(tensor.type, *fixed_extents(tensor.shape), *values), tensor.name);
  }
  if (values && behind.known == Known::FromSizes) {
    Tensor list{tensor.type, tensor.shape, tensor.order, values->back(), tensor.name};
    const Expr position = flat_index(axis_vars(tensor.rank()), tensor.shape);
    for (int64_t i = std::ssize(*values) - 1; i-- > 0;)
      list.value = ir::select(ir::eq(position, ir::make_i32(i)), (*values)[i], list.value);
    return list;
  }
  if (behind.known != Known::Constant || count + behind.work > folding_left_ ||
      (count > kLargestTable && count > kMostGrowth * behind.work)) {
    return tensor;
  }
  folding_left_ -= count + behind.work;
  return constant(evaluate(tensor), tensor.name);
}

}  // namespace bromide::network
