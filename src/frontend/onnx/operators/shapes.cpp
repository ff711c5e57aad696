// Operators that give elements a new shape, and those that make tensors from shapes.
#include <algorithm>
#include <cmath>

#include "frontend/onnx/operation.h"
#include "frontend/onnx/sizes.h"

namespace bromide::network {
namespace {

template <typename T>
std::vector<T> part(const std::vector<T>& items, size_t first, size_t end) {
  return {items.begin() + first, items.begin() + end};
}

// Where the shortest runs of axes that hold equally many elements end, starting from the given
// ones. Splitting there keeps most axes free of divisions.
std::pair<size_t, size_t> matching_runs(const Shape& from, size_t i, const Shape& to, size_t j) {
  for (size_t i_end = i + 1; i_end <= from.size(); ++i_end) {
    for (size_t j_end = j + 1; j_end <= to.size(); ++j_end) {
      if (Product::of(part(from, i, i_end)) == Product::of(part(to, j, j_end)))
        return {i_end, j_end};
    }
  }
  return {from.size(), to.size()};
}

}  // namespace

Tensor reshaped(Builder& builder, const Tensor& tensor, const Shape& wanted) {
  Tensor result = builder.formula(tensor.type, wanted, {}, ir::make_i32(0));
  const Shape &from = tensor.shape, to = result.shape;
  if (to == from) return tensor;
  Product had = Product::of(from), has = Product::of(to);
  Product::cancel(had, has);
  builder.require(ir::eq(had.to_expr(), has.to_expr()),
                  concat("the shape ", describe(from), " cannot become ", describe(to)));
  if (tensor.data && fixed_extents(to))
    return builder.constant({tensor.type, *fixed_extents(to), tensor.data->bytes}, tensor.name);

  const Index vars = axis_vars(result.rank());
  Index index;
  std::vector<std::vector<int>> parts_of(from.size());  // the result's axes, innermost first
  for (size_t i = 0, j = 0; i < from.size();) {
    const bool is_one = ir::is_const(from[i], 1);
    if (j < to.size() && is_one != ir::is_const(to[j], 1) && !is_one) {
      ++j;
      continue;
    }
    if (is_one && (j == to.size() || !ir::is_const(to[j], 1))) {
      index.push_back(ir::make_i32(0));
      ++i;
      continue;
    }
    const auto [i_end, j_end] = matching_runs(from, i, to, j);
    const Index run =
        i_end == i + 1 && j_end == j + 1
            ? Index{vars[j]}
            : unflatten(flat_index(part(vars, j, j_end), part(to, j, j_end)), part(from, i, i_end));
    index.insert(index.end(), run.begin(), run.end());
    for (; i < i_end; ++i) {
      for (size_t axis = j_end; axis-- > j;) parts_of[i].push_back(static_cast<int>(axis));
    }
    j = j_end;
  }
  Order order;
  for (const int axis : tensor.order)
    order.insert(order.end(), parts_of[axis].begin(), parts_of[axis].end());
  return builder.formula(tensor.type, to, order, tensor.at(index));
}

Tensor transposed(Builder& builder, const Tensor& tensor, const std::vector<int>& axes) {
  Index index(axes.size());
  Shape shape;
  Order order = tensor.order;
  for (const int axis : axes) {
    index[axis] = axis_var(static_cast<int>(shape.size()));
    shape.push_back(tensor.shape[axis]);
  }
  if (tensor.data) {
    Packing turned{tensor.name, *tensor.data, {axes.rbegin(), axes.rend()}, tensor.type};
    return builder.constant({tensor.type, *fixed_extents(shape), pack({&turned})[0].bytes},
                            tensor.name);
  }
  for (int& axis : order)
    axis = static_cast<int>(std::find(axes.begin(), axes.end(), axis) - axes.begin());
  return builder.formula(tensor.type, shape, order, tensor.at(index));
}

namespace {

void reshape(Operation& op) {
  const Tensor& x = op.input(0);
  const bool zero_copies = !op.flag("allowzero");
  Shape shape = op.sizes(1);
  for (size_t axis = 0; axis < std::min(shape.size(), x.shape.size()); ++axis) {
    if (zero_copies && ir::is_const(shape[axis], 0)) shape[axis] = x.shape[axis];
  }
  if (const auto open = std::find(shape.begin(), shape.end(), ir::make_i32(-1));
      open != shape.end()) {
    *open = ir::make_i32(1);
    Product all = Product::of(x.shape), others = Product::of(shape);
    Product::cancel(all, others);
    *open = all.to_expr() / others.to_expr();
  }
  op.give(reshaped(op.builder, x, shape));
}

void flatten(Operation& op) {
  const Tensor& x = op.input(0);
  const int axis = op.integer("axis", 1) == x.rank() ? x.rank() : op.axis(1, x.rank());
  op.give(reshaped(op.builder, x,
                   {Product::of(part(x.shape, 0, axis)).to_expr(),
                    Product::of(part(x.shape, axis, x.shape.size())).to_expr()}));
}

void squeeze(Operation& op) {
  const Tensor& x = op.input(0);
  const std::optional<Integers> given = op.integers("axes", 1);
  const std::vector<int> axes = checked_axes(given.value_or(Integers{}), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Expr one = ir::make_i32(1);
    if (std::count(axes.begin(), axes.end(), axis) > 0) {
      op.builder.require(ir::eq(x.shape[axis], one), "the axis that it removes must have size 1");
    } else if (!axes.empty() || x.shape[axis] != one) {
      shape.push_back(x.shape[axis]);
    }
  }
  op.give(reshaped(op.builder, x, shape));
}

void unsqueeze(Operation& op) {
  const Tensor& x = op.input(0);
  const Integers given = op.integers("axes", 1).value_or(Integers{});
  if (given.empty() || given.size() > kMaxTensorRank) fail("it needs a short list of axes.");
  std::vector<int> axes = checked_axes(given, x.rank() + static_cast<int>(given.size()));
  std::sort(axes.begin(), axes.end());
  Shape shape = x.shape;
  for (const int axis : axes) shape.insert(shape.begin() + axis, ir::make_i32(1));
  op.give(reshaped(op.builder, x, shape));
}

void transpose(Operation& op) {
  const Tensor& x = op.input(0);
  const std::optional<Integers> given = op.integers("perm");
  const std::vector<int> axes = given ? checked_axes(*given, x.rank()) : plain_order(x.rank());
  if (axes.size() != x.shape.size())
    fail("its perm does not suit the shape ", describe(x.shape), ".");
  op.give(transposed(op.builder, x, axes));
}

// `is_channel_major`: a deep channel counts the shallow channel first, and then the block's place.
Expr deep_channel(const Expr& shallow, const Expr& channels, const Expr& place, int64_t block,
                  bool is_channel_major) {
  return is_channel_major ? shallow * (block * block) + place : place * channels + shallow;
}

int64_t block_size(Operation& op) {
  if (op.input(0).rank() != 4 || op.attribute("blocksize") == nullptr)
    fail("it needs a blocksize and an input with four axes.");
  return op.steps("blocksize", 1, 1)[0];
}

void depth_to_space(Operation& op) {
  const int64_t block = block_size(op);
  const Tensor x = op.builder.stored_compactly(op.input(0));
  const Expr channels = op.builder.simplify(x.shape[1] / (block * block));
  op.builder.require(ir::eq(channels * (block * block), x.shape[1]),
                     "its channels do not fill whole blocks");
  const Index at = axis_vars(4);
  const Expr channel = deep_channel(at[1], channels, at[2] % block * block + at[3] % block, block,
                                    op.choice("mode", {"DCR", "CRD"}) == "CRD");
  op.give(op.builder.formula(x.type, {x.shape[0], channels, x.shape[2] * block, x.shape[3] * block},
                             x.order, x.at({at[0], channel, at[2] / block, at[3] / block})));
}

void space_to_depth(Operation& op) {
  const int64_t block = block_size(op);
  const Tensor x = op.builder.stored_compactly(op.input(0));
  for (const int axis : {2, 3}) {
    op.builder.require(ir::eq(x.shape[axis] % block, ir::make_i32(0)),
                       "the image does not divide into its blocks", {x.shape[axis]});
  }
  const Expr side = ir::make_i32(block);
  const bool is_channel_major = op.choice("mode", {"DCR", "CRD"}) == "CRD";
  const Index at = axis_vars(4);
  Index digits = unflatten(
      at[1], is_channel_major ? Shape{x.shape[1], side, side} : Shape{side, side, x.shape[1]});
  if (!is_channel_major) std::rotate(digits.begin(), digits.begin() + 2, digits.end());
  op.give(op.builder.formula(
      x.type, {x.shape[0], x.shape[1] * (block * block), x.shape[2] / block, x.shape[3] / block},
      x.order, x.at({at[0], digits[0], at[2] * block + digits[1], at[3] * block + digits[2]})));
}

void expand(Operation& op) {
  const Tensor wide = op.builder.formula(Bool(), op.sizes(1), {}, ir::make_bool(false));
  const Tensor x = op.input(0).value->reads_memory ? op.builder.stored(op.input(0)) : op.input(0);
  const Shape shape = broadcast_shapes(op.builder, x.shape, wide.shape);
  const int rank = static_cast<int>(shape.size());
  op.give(op.builder.formula(x.type, shape, rank == x.rank() ? x.order : Order{},
                             x.broadcast_at(axis_vars(rank), shape)));
}

void shape(Operation& op) {
  const Shape& all = op.input(0).shape;
  const int64_t rank = std::ssize(all);
  const auto bound = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + rank : at, 0, rank);
  };
  const int64_t first = bound(op.integer("start", 0));
  const int64_t count = std::max<int64_t>(bound(op.integer("end", rank)) - first, 0);
  Expr value = ir::make_int(Int(64), 0);
  for (int64_t i = 0; i < count; ++i)
    value =
        ir::select(ir::eq(axis_var(0), ir::make_i32(i)), convert(Int(64), all[first + i]), value);
  op.give(op.builder.formula(Int(64), {ir::make_i32(count)}, {}, value));
}

void constant(Operation& op) {
  const auto give = [&](const Data& data) { op.give(op.builder.constant(data, "constant")); };
  if (const Attribute* value = op.attribute("value"); value != nullptr && value->tensor)
    return give(*value->tensor);
  for (const std::string name : {"value_int", "value_ints", "value_float", "value_floats"}) {
    const Attribute* value = op.attribute(name);
    if (value == nullptr) continue;
    const bool is_int = name.starts_with("value_int"), is_list = name.ends_with('s');
    std::vector<Expr> elements;
    for (const int64_t x : is_int ? value->integers : Integers{})
      elements.push_back(ir::make_int(Int(64), x));
    for (const double x : is_int ? std::vector<double>{} : value->reals)
      elements.push_back(ir::make_float(Float(32), x));
    if (!is_list && elements.size() != 1) break;
    return give(Data::of(is_int ? Int(64) : Float(32),
                         is_list ? Integers{std::ssize(elements)} : Integers{}, elements));
  }
  fail("it needs a dense value of numbers.");
}

void constant_of_shape(Operation& op) {
  Expr value = ir::make_float(Float(32), 0);
  if (const Attribute* given = op.attribute("value")) {
    if (!given->tensor || given->tensor->count() != 1) fail("its value must be one number.");
    value = given->tensor->element(0);
  }
  op.give(op.builder.formula(value.type(), op.sizes(0), {}, value));
}

void range(Operation& op) {
  op.attribute("stash_type");
  const Type type = op.input(0).type;
  std::vector<Expr> given;
  for (int input = 0; input < 3; ++input) {
    const std::vector<Expr> values = op.values(input);
    if (op.matching_input(input).type.is_bool() || values.size() != 1)
      fail("it takes three numbers.");
    given.push_back(convert(arithmetic_type(type), values[0]));
  }
  Expr count;
  if (type.is_float()) {
    count = convert(Int(32), apply(Op::Ceil, (given[1] - given[0]) / given[2]));
  } else {
    const Expr length = as_extent(given[1]) - as_extent(given[0]), step = as_extent(given[2]);
    count = ir::select(ir::lt(step, ir::make_i32(0)), ir::ceil_div(-length, -step),
                       ir::ceil_div(length, step));
  }
  op.give(op.builder.formula(type, {ir::max(count, ir::make_i32(0))}, {},
                             given[0] + convert(given[0].type(), axis_var(0)) * given[2]));
}

}  // namespace

void add_shapes(OperatorTable& table) {
  table["Reshape"] = reshape;
  table["Flatten"] = flatten;
  table["Squeeze"] = squeeze;
  table["Unsqueeze"] = unsqueeze;
  table["Transpose"] = transpose;
  table["DepthToSpace"] = depth_to_space;
  table["SpaceToDepth"] = space_to_depth;
  table["Expand"] = expand;
  table["Shape"] = shape;
  table["Size"] = [](Operation& op) {
    op.give(op.builder.formula(Int(64), {}, {}, Product::of(op.input(0).shape).to_expr()));
  };
  table["Constant"] = constant;
  table["ConstantOfShape"] = constant_of_shape;
  table["Range"] = range;
}

}  // namespace bromide::network
