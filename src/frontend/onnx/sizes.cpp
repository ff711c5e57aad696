#include "frontend/onnx/sizes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frontend/rules/messages.h"
#include "ir/visit.h"

namespace bromide::network {
namespace {

constexpr size_t kMostFactors = 64;

// i32(floor(f32(a) * 2)) is how exporters write a * 2.
Expr without_floats(const Expr& cast) {
  const Expr& scaled = cast[0].op() == Op::Floor ? cast[0][0] : cast[0];
  if (scaled.op() != Op::Mul && scaled.op() != Op::Div) return cast;
  const auto factor = ir::as_float(scaled[1]);
  if (!factor || scaled[0].op() != Op::Cast || scaled[0][0].type() != Int(32)) return cast;
  const double times = scaled.op() == Op::Mul ? *factor : 1 / *factor;
  const auto is_whole = [](double x) { return x >= 1 && x <= 1024 && x == std::floor(x); };
  if (is_whole(times)) return scaled[0][0] * static_cast<int64_t>(times);
  return is_whole(1 / times) ? scaled[0][0] / static_cast<int64_t>(1 / times) : cast;
}

}  // namespace

Product Product::of(const Shape& extents) {
  Product product;
  for (std::vector<Expr> rest = extents; !rest.empty();) {
    const Expr e = rest.back();
    rest.pop_back();
    if (const auto number = ir::as_int(e)) {
      product.number *= *number;
      if (std::abs(product.number) > kMaxElements)
        rules::fail("the shape ", describe(extents), " has too many elements.");
    } else if (e.op() == Op::Mul && rest.size() + product.factors.size() < kMostFactors) {
      rest.insert(rest.end(), e->args.begin(), e->args.end());
    } else {
      product.factors.push_back(e);
    }
  }
  if (product.number == 0) product.factors.clear();
  std::sort(product.factors.begin(), product.factors.end(),
            [](const Expr& a, const Expr& b) { return a->hash < b->hash; });
  return product;
}

void Product::cancel(Product& a, Product& b) {
  const int64_t common = std::max<int64_t>(std::gcd(a.number, b.number), 1);
  a.number /= common;
  b.number /= common;
  std::erase_if(a.factors, [&](const Expr& factor) {
    const auto same = std::find(b.factors.begin(), b.factors.end(), factor);
    return same != b.factors.end() && (b.factors.erase(same), true);
  });
}

Expr Product::to_expr() const {
  Expr result;
  for (const Expr& factor : factors) result = result ? result * factor : factor;
  return !result ? ir::make_i32(number) : number == 1 ? result : result * number;
}

Expr as_extent(const Expr& value) {
  const auto narrow = [](const Expr& e) {
    if (e.op() == Op::Cast && e.type().is_int() && e.type().bits() >= 32) {
      const Expr cast = ir::cast(Int(32), e[0]);
      return e[0].type().is_float() && cast.op() == Op::Cast ? without_floats(cast) : cast;
    }
    if (e.type() != Int(64)) return e;
    if (e.op() == Op::Const)
      return ir::make_i32(std::clamp<int64_t>(e->index, -kMaxElements, kMaxElements));
    return ir::make(e.op(), Int(32), e->args);
  };
  return convert(Int(32), ir::rewrite(value, narrow));
}

}  // namespace bromide::network
