// The Reduce operators, positions of extremes, running sums and Softmax.
#include <algorithm>

#include "analysis/fold.h"
#include "frontend/onnx/operation.h"
#include "frontend/onnx/sizes.h"

namespace bromide::network {

Tensor reduced(Builder& builder, const Tensor& tensor, const std::vector<int>& axes, Op combine,
               const Expr& term, const std::string& suffix) {
  Reduction reduction{suffix, combine, tensor.shape, tensor.order};
  std::vector<int> walked;
  for (const int axis : tensor.order) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) continue;
    walked.push_back(axis);
    reduction.extents.push_back(std::exchange(reduction.shape[axis], ir::make_i32(1)));
  }
  const Tensor terms{.shape = tensor.shape, .value = term};
  Tensor result = builder.reduce(reduction, [&](const Index& r) {
    Index index = axis_vars(tensor.rank());
    for (size_t i = 0; i < walked.size(); ++i) index[walked[i]] = r[i];
    return terms.at(index);
  });
  // Now its value can stand beside the tensor's own, at any position.
  Index index = axis_vars(tensor.rank());
  for (const int axis : axes) index[axis] = ir::make_i32(0);
  result.value = result.at(index);
  if (term.type() == tensor.value.type()) result.type = tensor.type;
  return result;
}

Expr count_over(const Tensor& tensor, const std::vector<int>& axes) {
  Shape extents;
  for (const int axis : axes) extents.push_back(tensor.shape[axis]);
  return convert(tensor.value.type(), Product::of(extents).to_expr());
}

namespace {

Tensor without_axes(Builder& builder, const Tensor& tensor, const std::vector<int>& axes) {
  Shape shape;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) shape.push_back(tensor.shape[axis]);
  }
  return reshaped(builder, tensor, shape);
}

// Integers take the float functions in f64.
Expr in_floats(Op function, const Expr& x) {
  return x.type().is_float() ? apply(function, x)
                             : convert(x.type(), apply(function, convert(Float(64), x)));
}

enum class Kind : uint8_t { Sum, Mean, Max, Min, Prod, L1, L2, SumSquare, LogSum, LogSumExp };

Tensor log_sum_exp(Builder& builder, const Tensor& input, const std::vector<int>& axes) {
  Tensor x = builder.stored(input);
  if (!x.type.is_float()) x.value = convert(Float(64), x.value);
  const Expr peak = reduced(builder, x, axes, Op::Max, x.value, "max").value;
  const Expr shift = ir::select(apply(Op::IsInf, peak), like(peak, 0), peak);
  Tensor sum = reduced(builder, x, axes, Op::Add, apply(Op::Exp, x.value - shift), "sum");
  sum.value = convert(input.value.type(), apply(Op::Log, sum.value) + shift);
  return sum;
}

Tensor reduce_as(Kind kind, Builder& builder, const Tensor& x, const std::vector<int>& axes) {
  if (kind == Kind::LogSumExp) return log_sum_exp(builder, x, axes);
  Expr term = x.value;
  if (x.type.is_bool()) {
    if (kind != Kind::Max && kind != Kind::Min) fail("it does not take bool.");
    term = convert(UInt(8), term);
  }
  if (kind == Kind::L1 && !x.type.is_uint()) term = ir::max(term, -term);
  if (kind == Kind::L2 || kind == Kind::SumSquare) term = term * term;
  const Op combine = kind == Kind::Max    ? Op::Max
                     : kind == Kind::Min  ? Op::Min
                     : kind == Kind::Prod ? Op::Mul
                                          : Op::Add;
  const Tensor total = reduced(builder, x, axes, combine, term, "all");
  Expr value = total.value;
  if (kind == Kind::Mean && x.type.is_int()) {
    value = convert(Float(64), value) / convert(Float(64), count_over(x, axes));
  } else if (kind == Kind::Mean) {
    value = value / count_over(x, axes);
  }
  if (kind == Kind::L2) value = in_floats(Op::Sqrt, value);
  if (kind == Kind::LogSum) value = in_floats(Op::Log, value);
  return builder.formula(x.type, total.shape, total.order, value);
}

void reduce(Operation& op, Kind kind) {
  const bool follows_product = op.builder.pending_depth(op.input(0)) > 0;
  const Tensor x = follows_product ? op.builder.stored_compactly(op.input(0)) : op.input(0);
  std::vector<int> axes = checked_axes(op.integers("axes", 1).value_or(Integers{}), x.rank());
  if (!op.flag("noop_with_empty_axes") && axes.empty()) axes = axes_from(0, x.rank());
  const Tensor result = reduce_as(kind, op.builder, x, axes);
  op.give(op.flag("keepdims", true) ? result : without_axes(op.builder, result, axes));
}

// Two passes, each of which any schedule may split: the extreme, and then where it is.
Tensor position_of(Builder& builder, const Tensor& input, int axis, Op extreme, bool is_last) {
  if (input.type.is_bool()) fail("it does not take bool.");
  const Tensor x = builder.stored(input);
  const Expr best = reduced(builder, x, {axis}, extreme, x.value, "best").value;
  const Expr last = x.shape[axis] - 1;
  const Expr candidate =
      ir::select(ir::eq(x.value, best), axis_var(axis), is_last ? ir::make_i32(0) : last);
  return reduced(builder, x, {axis}, is_last ? Op::Max : Op::Min, candidate, "position");
}

void arg_extreme(Operation& op, Op extreme) {
  const int axis = op.axis(0, op.input(0).rank());
  const Tensor at =
      position_of(op.builder, op.input(0), axis, extreme, op.flag("select_last_index"));
  const Tensor result = op.builder.formula(Int(64), at.shape, at.order, at.value);
  op.give(op.flag("keepdims", true) ? result : without_axes(op.builder, result, {axis}));
}

void cumulative_sum(Operation& op) {
  Tensor x = op.input(0);
  const std::vector<int> axes = checked_axes(op.constant_integers(1), x.rank());
  if (axes.size() != 1 || x.type.is_bool()) fail("it takes numbers and one axis.");
  const int axis = axes[0];
  const auto moved = [&](const Tensor& tensor, const Expr& to) {
    Index index = axis_vars(tensor.rank());
    index[axis] = to;
    return tensor.at(index);
  };
  const Expr here = axis_var(axis);
  const Expr turned = op.flag("reverse") ? x.shape[axis] - 1 - here : here;
  x.value = moved(x, turned);
  if (op.flag("exclusive")) {
    x.value = ir::select(ir::eq(here, ir::make_i32(0)), like(x.value, 0),
                         moved(x, ir::max(here - 1, ir::make_i32(0))));
  }
  Tensor sums = op.builder.running_sum(x, axis);
  sums.value = moved(sums, turned);
  op.give(sums);
}

// Before opset 13, these took all the axes from `axis` on as one.
std::vector<int> softmax_axes(Operation& op) {
  const int rank = op.float_input(0).rank();
  const int axis = op.axis(op.opset < 13 ? 1 : -1, rank);
  return axes_from(axis, op.opset < 13 ? rank : axis + 1);
}

void softmax(Operation& op, bool takes_log) {
  Builder& builder = op.builder;
  const std::vector<int> axes = softmax_axes(op);
  const Tensor x = builder.stored(op.input(0));
  const Expr shifted = x.value - reduced(builder, x, axes, Op::Max, x.value, "max").value;
  const Expr raised = apply(Op::Exp, shifted);
  const Expr sum = reduced(builder, x, axes, Op::Add, raised, "sum").value;
  op.give(builder.formula(x.type, x.shape, x.order,
                          takes_log ? shifted - apply(Op::Log, sum) : raised / sum));
}

void hardmax(Operation& op) {
  const std::vector<int> axes = softmax_axes(op);
  const Shape& shape = op.input(0).shape;
  Shape merged = shape;
  merged.erase(merged.begin() + axes[0] + 1, merged.begin() + axes.back() + 1);
  merged[axes[0]] =
      Product::of({shape.begin() + axes[0], shape.begin() + axes.back() + 1}).to_expr();
  const Tensor x = reshaped(op.builder, op.input(0), merged);
  const Expr best = position_of(op.builder, x, axes[0], Op::Max, false).value;
  op.give(reshaped(op.builder,
                   op.builder.formula(x.type, x.shape, x.order, ir::eq(axis_var(axes[0]), best)),
                   shape));
}

}  // namespace

void add_reductions(OperatorTable& table) {
  constexpr std::pair<const char*, Kind> kKinds[] = {
      {"Sum", Kind::Sum},       {"Mean", Kind::Mean},
      {"Max", Kind::Max},       {"Min", Kind::Min},
      {"Prod", Kind::Prod},     {"L1", Kind::L1},
      {"L2", Kind::L2},         {"SumSquare", Kind::SumSquare},
      {"LogSum", Kind::LogSum}, {"LogSumExp", Kind::LogSumExp}};
  for (const auto& entry : kKinds)
    table[concat("Reduce", entry.first)] = [entry](Operation& op) { reduce(op, entry.second); };
  table["ArgMax"] = [](Operation& op) { arg_extreme(op, Op::Max); };
  table["ArgMin"] = [](Operation& op) { arg_extreme(op, Op::Min); };
  table["CumSum"] = cumulative_sum;
  table["Softmax"] = [](Operation& op) { softmax(op, false); };
  table["LogSoftmax"] = [](Operation& op) { softmax(op, true); };
  table["Hardmax"] = hardmax;
}

}  // namespace bromide::network
