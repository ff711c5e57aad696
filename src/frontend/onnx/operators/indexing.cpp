// Operators that pick, join, repeat or surround elements.
#include <algorithm>

#include "frontend/onnx/operation.h"
#include "frontend/rules/boundaries.h"

namespace bromide::network {
namespace {

Expr zero() { return ir::make_i32(0); }

// Lists of sizes must stay formulas, for later operators to read them.
Tensor readable(Builder& builder, const Tensor& tensor) {
  return builder.elements(tensor) ? tensor : builder.stored_compactly(tensor);
}

Expr at_along(const Tensor& tensor, int axis, const Expr& position) {
  Index index = axis_vars(tensor.rank());
  index[axis] = position;
  return tensor.at(index);
}

void concatenate(Operation& op) {
  Builder& builder = op.builder;
  Shape shape = op.input(0).shape;
  const int axis = op.axis({}, op.input(0).rank());
  Order order = op.input(0).order;
  Expr value, start = zero();
  for (int i = 0; i < op.input_count(); ++i) {
    const Tensor piece = readable(builder, op.matching_input(i));
    if (element_count(piece.shape) == 0 && piece.rank() == 1) continue;
    if (piece.shape.size() != shape.size()) fail("its inputs differ in their number of axes.");
    for (int other = 0; other < piece.rank(); ++other) {
      if (other == axis) continue;
      shape[other] = builder.require_equal(shape[other], piece.shape[other],
                                           concat("its inputs' sizes along axis ", other));
    }
    const Expr& extent = piece.shape[axis];
    if (ir::is_const(extent, 0)) continue;
    if (piece.order != plain_order(piece.rank())) order = piece.order;
    const Expr own = at_along(piece, axis, clamp_index(axis_var(axis) - start, extent));
    value = value ? ir::select(ir::lt(axis_var(axis), start), value, own) : own;
    start = builder.simplify(start + extent);
    if (ir::as_int(start).value_or(0) < 0) fail("its result has too many elements.");
  }
  shape[axis] = start;
  op.give(builder.formula(op.input(0).type, shape, order, value ? value : zero()));
}

void split(Operation& op) {
  Builder& builder = op.builder;
  const Tensor x = readable(builder, op.input(0));
  const int axis = op.axis(0, x.rank());
  const int64_t count = op.output_count();
  Shape lengths = op.has(1) ? op.sizes(1) : shape_of(op.integers("split").value_or(Integers{}));
  if (lengths.empty()) {
    lengths.assign(count, ir::ceil_div(x.shape[axis], ir::make_i32(count)));
    lengths.back() = x.shape[axis] - lengths[0] * (count - 1);
  }
  if (op.integer("num_outputs", count) != count || std::ssize(lengths) != count)
    fail("it has ", count, " outputs, but another number of parts.");
  Expr start = zero();
  for (const Expr& length : lengths) {
    Shape shape = x.shape;
    shape[axis] = length;
    op.give(builder.formula(x.type, shape, x.order, at_along(x, axis, axis_var(axis) + start)));
    start = builder.simplify(start + length);
  }
  builder.require_equal(start, x.shape[axis], "the sizes of its parts together and of its input");
}

// `at` counts from the end if it is negative, and is then kept from `low` to `high`.
Expr slice_bound(const Expr& at, const Expr& extent, const Expr& low, const Expr& high) {
  // Exporters write "to the end" as a huge number, which would overflow in sums.
  constexpr int64_t kHuge = 1 << 30;
  if (ir::as_int(at).value_or(0) >= kHuge) return high;
  if (ir::as_int(at).value_or(0) <= -kHuge) return low;
  return ir::clamp(ir::select(ir::lt(at, zero()), at + extent, at), low, high);
}

void slice(Operation& op) {
  const Tensor& x = op.input(0);
  const auto list = [&](const char* name, int input) {
    return op.has(input) ? op.sizes(input) : shape_of(op.integers(name).value_or(Integers{}));
  };
  const Shape starts = list("starts", 1), ends = list("ends", 2);
  const std::optional<Integers> given = op.integers("axes", 3);
  const std::vector<int> axes =
      given ? checked_axes(*given, x.rank()) : axes_from(0, static_cast<int>(starts.size()));
  const Integers steps = op.has(4) ? op.constant_integers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size() || axes.size() > x.shape.size() ||
      std::count(steps.begin(), steps.end(), 0) > 0) {
    fail("it needs a start, an end and a step other than 0 for each of its axes.");
  }
  Shape shape = x.shape;
  Index index = axis_vars(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr& extent = x.shape[axes[i]];
    const bool is_forward = steps[i] > 0;
    const Expr last = is_forward ? extent : extent - 1;
    const Expr start = op.builder.simplify(slice_bound(starts[i], extent, zero(), last));
    const Expr end = slice_bound(ends[i], extent, ir::make_i32(is_forward ? 0 : -1), last);
    const Expr length = is_forward ? end - start : start - end;
    shape[axes[i]] = ir::max((length - 1) / std::abs(steps[i]) + 1, zero());
    index[axes[i]] = start + index[axes[i]] * steps[i];
  }
  op.give(op.builder.formula(x.type, shape, x.order, x.at(index)));
}

void pad(Operation& op) {
  Builder& builder = op.builder;
  Tensor x = readable(builder, op.input(0));
  const std::string mode = op.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Shape pads = op.has(1) ? op.sizes(1) : shape_of(op.integers("pads").value_or(Integers{}));
  const std::vector<int> axes =
      op.has(3) ? checked_axes(op.constant_integers(3), x.rank()) : axes_from(0, x.rank());
  if (pads.size() != 2 * axes.size()) fail("it needs two pads for each of ", axes.size(), " axes.");
  const Expr fill = op.has(2) && element_count(op.input(2).shape) != 0
                        ? convert(x.value.type(), op.scalar(2))
                        : like(x.value, op.real("value", 0));
  Shape shape = x.shape;
  Index index = axis_vars(x.rank());
  std::vector<int> grown;
  std::vector<rules::Span> spans(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const Expr &before = pads[i], &after = pads[axes.size() + i];
    shape[axes[i]] = shape[axes[i]] + before + after;
    index[axes[i]] = index[axes[i]] - before;
    if (ir::as_int(before).value_or(1) <= 0 && ir::as_int(after).value_or(1) <= 0) continue;
    grown.push_back(axes[i]);
    // A negative pad crops before anything is repeated.
    const Expr first = builder.simplify(ir::max(-before, zero()));
    spans[axes[i]] = {first, builder.simplify(x.shape[axes[i]] + ir::min(after, zero()) - first)};
  }
  const rules::Boundary kind = mode == "constant"  ? rules::Boundary::ConstantExterior
                               : mode == "edge"    ? rules::Boundary::RepeatEdge
                               : mode == "reflect" ? rules::Boundary::MirrorInterior
                                                   : rules::Boundary::RepeatImage;
  if (mode == "constant" && x.value->reads_memory && !x.data)
    return op.give(
        builder.formula(x.type, shape, x.order, builder.padded(x, grown, fill).at(index)));
  const auto read = [&](const Index& point) { return std::vector{x.at(point)}; };
  op.give(builder.formula(x.type, shape, x.order,
                          rules::bounded_values(kind, index, spans, read, {fill})[0]));
}

void tile(Operation& op) {
  const Tensor x = readable(op.builder, op.input(0));
  Shape shape = op.sizes(1);
  if (shape.size() != x.shape.size()) fail("it needs a count for each of ", x.rank(), " axes.");
  Index index = axis_vars(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!ir::is_const(shape[axis], 1))
      index[axis] = clamp_index(index[axis] % x.shape[axis], x.shape[axis]);
    if (fixed_extents({shape[axis], x.shape[axis]}) &&
        element_count({shape[axis], x.shape[axis]}) > kMaxElements) {
      fail("its result has too many elements.");
    }
    shape[axis] = shape[axis] * x.shape[axis];
  }
  op.give(op.builder.formula(x.type, shape, x.order, x.at(index)));
}

// One that lies outside reads the nearest end, as a kernel cannot fail.
Expr position(const Expr& index, const Expr& extent) {
  if (!index.type().is_int()) fail("its indices must be signed integers, not ", index.type(), ".");
  const Expr at = convert(Int(32), index);
  return clamp_index(ir::select(ir::lt(at, zero()), at + extent, at), extent);
}

void gather(Operation& op) {
  const Tensor x = readable(op.builder, op.input(0));
  const Tensor& indices = op.input(1);
  const int axis = op.axis(0, x.rank());
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  Index index = axis_vars(static_cast<int>(shape.size()));
  const auto first = index.begin() + axis, end = first + indices.rank();
  const Expr chosen = position(indices.at({first, end}), x.shape[axis]);
  index.insert(index.erase(first, end), chosen);
  op.give(op.builder.formula(x.type, shape, indices.rank() == 1 ? x.order : Order{}, x.at(index)));
}

void gather_elements(Operation& op) {
  const Tensor x = readable(op.builder, op.input(0));
  const Tensor& indices = op.input(1);
  const int axis = op.axis(0, x.rank());
  if (indices.rank() != x.rank()) fail("its inputs differ in their number of axes.");
  op.give(op.builder.formula(x.type, indices.shape, indices.order,
                             at_along(x, axis, position(indices.value, x.shape[axis]))));
}

void gather_points(Operation& op) {
  const Tensor x = readable(op.builder, op.input(0));
  const Tensor& indices = op.input(1);
  const int64_t batch = op.integer("batch_dims", 0);
  const int64_t depth = indices.rank() == 0 ? 0 : ir::as_int(indices.shape.back()).value_or(0);
  if (batch < 0 || batch >= indices.rank() || depth < 1 || batch + depth > x.rank())
    fail("indices of the shape ", describe(indices.shape), " do not suit ", describe(x.shape), ".");
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), x.shape.begin() + batch + depth, x.shape.end());
  const Index vars = axis_vars(static_cast<int>(shape.size()));
  Index index(vars.begin(), vars.begin() + batch), point = axis_vars(indices.rank());
  for (int64_t i = 0; i < depth; ++i) {
    point.back() = ir::make_i32(i);
    index.push_back(position(indices.at(point), x.shape[batch + i]));
  }
  index.insert(index.end(), vars.begin() + indices.rank() - 1, vars.end());
  op.give(op.builder.formula(x.type, shape, {}, x.at(index)));
}

void triangle(Operation& op) {
  const Tensor& x = op.input(0);
  if (x.rank() < 2) fail("it takes matrices.");
  const Expr diagonal = op.has(1) ? convert(Int(64), op.scalar(1)) : ir::make_int(Int(64), 0);
  const Expr offset = convert(Int(64), axis_var(x.rank() - 1) - axis_var(x.rank() - 2));
  const Expr is_kept = op.flag("upper", true) ? ir::le(diagonal, offset) : ir::le(offset, diagonal);
  op.give(
      op.builder.formula(x.type, x.shape, x.order, ir::select(is_kept, x.value, like(x.value, 0))));
}

}  // namespace

void add_indexing(OperatorTable& table) {
  table["Concat"] = concatenate;
  table["Split"] = split;
  table["Slice"] = slice;
  table["Pad"] = pad;
  table["Tile"] = tile;
  table["Gather"] = gather;
  table["GatherElements"] = gather_elements;
  table["GatherND"] = gather_points;
  table["Trilu"] = triangle;
}

}  // namespace bromide::network
