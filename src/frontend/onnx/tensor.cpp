#include "frontend/onnx/tensor.h"

#include <algorithm>
#include <cmath>

#include "analysis/fold.h"
#include "frontend/rules/messages.h"
#include "ir/print.h"
#include "ir/visit.h"

namespace bromide::network {

Expr Tensor::at(const Index& index) const {
  if (index.size() != shape.size())
    rules::fail("a tensor of the shape ", describe(shape), " should have ", index.size(), " axes.");
  ir::Bindings bindings;
  for (int axis = 0; axis < rank(); ++axis) bindings[axis_var(axis)->name] = index[axis];
  return ir::substitute(value, std::move(bindings));
}

Expr Tensor::broadcast_at(const Index& index, const Shape& whole) const {
  Index own(index.end() - rank(), index.end());
  for (int axis = 0; axis < rank(); ++axis) {
    if (ir::is_const(shape[axis], 1) && !ir::is_const(whole[whole.size() - rank() + axis], 1))
      own[axis] = ir::make_i32(0);
  }
  return at(own);
}

Expr axis_var(int axis) { return ir::make_var(concat('#', axis)); }

Index axis_vars(int rank) {
  Index vars;
  for (int axis = 0; axis < rank; ++axis) vars.push_back(axis_var(axis));
  return vars;
}

Order plain_order(int rank) { return completed_order({}, rank); }

Order channels_first_order(int rank) { return completed_order({1}, rank); }

Order completed_order(const std::vector<int>& axes, int rank) {
  Order order;
  const auto add = [&](int axis) {
    if (axis >= 0 && axis < rank && std::count(order.begin(), order.end(), axis) == 0)
      order.push_back(axis);
  };
  for (const int axis : axes) add(axis);
  for (int axis = rank - 1; axis >= 0; --axis) add(axis);
  return order;
}

Type arithmetic_type(Type type) { return type.is_float() && type.bits() == 16 ? Float(32) : type; }

Expr as_stored(const Expr& e) {
  const bool widens =
      e.op() == Op::Cast && e.type() == Float(32) && arithmetic_type(e[0].type()) == e.type();
  return widens ? e[0] : e;
}

Expr convert(Type type, const Expr& e) {
  if (e.type() == type) return e;
  return as_stored(e).type() == type ? as_stored(e) : analysis::fold(ir::cast(type, e));
}

Expr like(const Expr& e, double value) {
  return convert(e.type(), ir::make_float(Float(64), value));
}

Expr apply(Op op, const Expr& a) {
  return ir::make(op, op == Op::IsNan || op == Op::IsInf ? Bool() : a.type(), {a});
}

std::optional<std::vector<int64_t>> fixed_extents(const Shape& shape) {
  std::vector<int64_t> extents;
  for (const Expr& extent : shape) {
    if (!ir::as_int(extent)) return std::nullopt;
    extents.push_back(extent->index);
  }
  return extents;
}

double element_count(const Shape& shape) {
  const auto extents = fixed_extents(shape);
  if (!extents) return INFINITY;
  double count = 1;
  for (const int64_t extent : *extents) count *= static_cast<double>(extent);
  return count;
}

Shape shape_of(const std::vector<int64_t>& extents) {
  Shape shape;
  for (const int64_t extent : extents) shape.push_back(ir::make_i32(extent));
  return shape;
}

std::string describe(const Shape& shape) {
  constexpr int kDeepestShown = 8;
  const auto text = [](const Expr& e) { return e->depth > kDeepestShown ? "?" : ir::to_string(e); };
  return concat('[', join(shape, ", ", text), ']');
}

Expr flat_index(const Index& index, const Shape& shape) {
  Expr position;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (ir::is_const(shape[axis], 1)) continue;
    position = position ? position * shape[axis] + index[axis] : index[axis];
  }
  return position ? position : ir::make_i32(0);
}

Index unflatten(const Expr& position, const Shape& shape) {
  Index index(shape.size(), ir::make_i32(0));
  size_t first = 0;
  while (first < shape.size() && ir::is_const(shape[first], 1)) ++first;
  Expr rest = position;
  bool is_exact = true;
  for (size_t axis = shape.size(); axis-- > first;) {
    if (ir::is_const(shape[axis], 1)) continue;
    is_exact = is_exact && (axis == first || ir::as_int(shape[axis]));
    const Expr at = axis == first ? rest : rest % shape[axis];
    // The clamp changes no value; it gives bounds where the divisor is not a number.
    index[axis] = is_exact ? at : clamp_index(at, shape[axis]);
    rest = rest / shape[axis];
  }
  return index;
}

Expr clamp_index(const Expr& at, const Expr& extent) {
  return ir::clamp(at, ir::make_i32(0), analysis::fold(extent - 1));
}

}  // namespace bromide::network
