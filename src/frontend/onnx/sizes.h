// Arithmetic on extents, which may be expressions of the network's symbolic sizes.
#pragma once

#include "frontend/onnx/tensor.h"

namespace bromide::network {

/// A number times other factors, so that products can be compared and cancelled.
struct Product {
  int64_t number = 1;
  std::vector<Expr> factors;  // in a fixed order

  static Product of(const Shape& extents);
  /// Divides both by what they share.
  static void cancel(Product& a, Product& b);

  Expr to_expr() const;
  bool operator==(const Product&) const = default;
};

/// Shapes are computed in i64 and floats by ONNX. This gives the same value in i32, with constants
/// saturated.
Expr as_extent(const Expr& value);

}  // namespace bromide::network
