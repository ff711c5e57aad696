// A tensor of the network, as a formula for its elements. Operators compose these formulas, so
// reshapes, slices and chains of pointwise work cost no Func of their own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/onnx/model.h"
#include "ir/build.h"

namespace bromide::network {

using ir::Expr;
using ir::Op;

/// One i32 for each of ONNX's axes, whose last is the fastest in inputs and outputs.
using Shape = std::vector<Expr>;
using Index = std::vector<Expr>;
/// Axes as they would best be stored, innermost first.
using Order = std::vector<int>;

/// A convolution's result before anything else is done to it. Its weights can still be scaled.
struct Foldable {
  std::string weights;
  Expr sum;
  std::vector<double> bias;
};

struct Tensor {
  Type type;
  Shape shape;
  Order order;
  /// The element at `axis_var(0)`, `axis_var(1)` and so on, of `arithmetic_type(type)`.
  Expr value;
  std::string name;          // for its Func, should it get one
  std::optional<Data> data;  // if it is a constant
  std::optional<Foldable> foldable;

  int rank() const { return static_cast<int>(shape.size()); }
  Expr at(const Index& index) const;
  /// For an index into `whole`, to which this tensor broadcasts.
  Expr broadcast_at(const Index& index, const Shape& whole) const;
};

Expr axis_var(int axis);
Index axis_vars(int rank);

/// ONNX's own layout: the last axis is innermost.
Order plain_order(int rank);
/// For images [N, C, ...]: channels, then the last axis and so on, then the batch.
Order channels_first_order(int rank);
/// `axes` without repeats and negative entries, and then the other axes in the plain order.
Order completed_order(const std::vector<int>& axes, int rank);

/// 16-bit floats are computed in f32.
Type arithmetic_type(Type type);
/// A cast that undoes a widening one, and folds constants.
Expr convert(Type type, const Expr& e);
/// `e` without a cast that only widens a 16-bit float.
Expr as_stored(const Expr& e);
/// A constant of the type of `e`.
Expr like(const Expr& e, double value);
Expr apply(Op op, const Expr& a);

std::optional<std::vector<int64_t>> fixed_extents(const Shape& shape);
/// Infinite unless the shape is fixed.
double element_count(const Shape& shape);
Shape shape_of(const std::vector<int64_t>& extents);
std::string describe(const Shape& shape);

/// The position of `index` in a dense array of that shape, and the reverse.
Expr flat_index(const Index& index, const Shape& shape);
Index unflatten(const Expr& position, const Shape& shape);
Expr clamp_index(const Expr& at, const Expr& extent);

}  // namespace bromide::network
