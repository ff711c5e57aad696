// MatMul, Gemm and Einsum.
#include <algorithm>
#include <cctype>

#include "frontend/onnx/operation.h"

namespace bromide::network {
namespace {

// Up to this many rows, each result is better summed by threads that share its weights' row.
constexpr double kFewRows = 4;

Tensor multiply(Builder& builder, const Tensor& left, const Tensor& right) {
  if (left.type.is_bool()) fail("it does not take bool.");
  const Expr depth = builder.require_equal(
      left.shape.back(), right.shape.end()[-2],
      concat("the inner sizes of ", describe(left.shape), " and ", describe(right.shape)));
  const Shape batch = broadcast_shapes(builder, {left.shape.begin(), left.shape.end() - 2},
                                       {right.shape.begin(), right.shape.end() - 2});
  const int rank = static_cast<int>(batch.size()) + 2;
  const bool is_depth_inner = builder.operand_type(left.type).bits() == 16 ||
                              element_count({left.shape.begin(), left.shape.end() - 1}) <= kFewRows;
  const Tensor a = builder.weights(left, plain_order(left.rank()));
  const Tensor b = builder.weights(
      right, completed_order({right.rank() - (is_depth_inner ? 2 : 1)}, right.rank()));

  Reduction sum{.suffix = "sum", .shape = batch, .extents = {depth}, .is_product = true};
  sum.shape.push_back(left.shape.end()[-2]);
  sum.shape.push_back(right.shape.back());
  Tensor result = builder.reduce(sum, [&](const Index& r) {
    const auto read = [&](const Tensor& operand, int summed) {
      Index index = axis_vars(rank);
      Shape whole = sum.shape;
      index[summed] = r[0];
      whole[summed] = depth;
      return operand.broadcast_at(index, whole);
    };
    return read(b, rank - 2) * read(a, rank - 1);
  });
  result.type = left.type;
  return result;
}

// A vector counts as a row on the left, and as a column on the right.
Tensor multiply_any(Builder& builder, Tensor a, Tensor b) {
  if (a.rank() == 0 || b.rank() == 0) fail("it does not take scalars.");
  const bool is_row = a.rank() == 1, is_column = b.rank() == 1;
  if (is_row) a = reshaped(builder, a, {ir::make_i32(1), a.shape[0]});
  if (is_column) b = reshaped(builder, b, {b.shape[0], ir::make_i32(1)});
  const Tensor product = multiply(builder, a, b);
  Shape shape = product.shape;
  if (is_row) shape.erase(shape.end() - 2);
  if (is_column) shape.pop_back();
  return reshaped(builder, product, shape);
}

void gemm(Operation& op) {
  op.attribute("broadcast");
  if (op.input(1).rank() != 2) fail(describe(op.input(1).shape), " is not the shape of a matrix.");
  const auto operand = [&](int input, const char* flag) {
    const Tensor& tensor = op.matching_input(input);
    if (!op.flag(flag) || tensor.rank() < 2) return tensor;
    std::vector<int> axes = axes_from(0, tensor.rank());
    std::swap(axes.end()[-1], axes.end()[-2]);
    return transposed(op.builder, tensor, axes);
  };
  const auto scaled = [](const Expr& value, double by) {
    return by == 1 ? value : value * like(value, by);
  };
  Tensor product = multiply_any(op.builder, operand(0, "transA"), operand(1, "transB"));
  product.value = scaled(product.value, op.real("alpha", 1));
  const double beta = op.real("beta", 1);
  if (!op.has(2) || beta == 0) return op.give(product);
  op.give(pointwise(op.builder, product.type, {product, op.matching_input(2)},
                    [&](const std::vector<Expr>& v) { return v[0] + scaled(v[1], beta); }));
}

// An axis of an Einsum: a letter, or below zero one of those that "..." stands for.
using Labels = std::vector<int>;

Labels labels_of(std::string_view term, int dotted) {
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i, 3) == "...") {
      for (int label = -dotted; label < 0; ++label) labels.push_back(label);
      i += 2;
    } else if (term[i] > 0 && std::isalpha(term[i]) != 0) {
      labels.push_back(term[i]);
    } else {
      fail(quote(term), " is not a term of an equation.");
    }
  }
  return labels;
}

void einsum(Operation& op) {
  Builder& builder = op.builder;
  const Attribute* attribute = op.attribute("equation");
  std::string equation = attribute == nullptr ? "" : attribute->text;
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow) + ",";
  if (std::count(rest.begin(), rest.end(), ',') != op.input_count() || op.input(0).type.is_bool())
    fail("the equation ", quote(equation), " does not suit its inputs.");

  std::vector<Tensor> operands;
  std::vector<Labels> terms;
  std::map<int, Shape> extents;
  std::map<int, int> uses;
  for (int i = 0; i < op.input_count(); ++i, rest.erase(0, rest.find(',') + 1)) {
    const Tensor& tensor = op.matching_input(i);
    const std::string term = rest.substr(0, rest.find(','));
    terms.push_back(labels_of(term, tensor.rank() + 3 - static_cast<int>(term.size())));
    if (std::ssize(terms[i]) != tensor.rank())
      fail(quote(term), " does not suit the shape ", describe(tensor.shape), ".");
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      Shape& extent = extents[terms[i][axis]];
      extent = broadcast_shapes(builder, extent, {tensor.shape[axis]});
      ++uses[terms[i][axis]];
    }
    operands.push_back(op.input_count() == 2 ? builder.operand(tensor) : builder.stored(tensor));
  }
  Labels kept, summed;
  if (arrow != std::string::npos)
    kept = labels_of(equation.substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  for (const auto& [label, count] : uses) {
    if (arrow == std::string::npos && (label < 0 || count == 1)) kept.push_back(label);
    if (std::count(kept.begin(), kept.end(), label) == 0) summed.insert(summed.begin(), label);
  }
  Reduction sum{.suffix = "sum", .is_product = op.input_count() == 2};
  std::map<int, Expr> at;
  for (const int label : kept) {
    if (!uses.contains(label) || !at.emplace(label, axis_var(static_cast<int>(at.size()))).second)
      fail("the result of ", quote(equation), " has an axis that is unknown or repeated.");
    sum.shape.push_back(extents[label][0]);
  }
  for (const int label : summed) sum.extents.push_back(extents[label][0]);
  Tensor result = builder.reduce(sum, [&](const Index& r) {
    for (size_t i = 0; i < summed.size(); ++i) at[summed[i]] = r[i];
    Expr product;
    for (size_t i = 0; i < operands.size(); ++i) {
      Index index;
      Shape whole;
      for (const int label : terms[i]) {
        index.push_back(at[label]);
        whole.push_back(extents[label][0]);
      }
      const Expr factor = operands[i].broadcast_at(index, whole);
      product = product ? product * factor : factor;
    }
    return product;
  });
  result.type = op.input(0).type;
  op.give(result);
}

}  // namespace

void add_products(OperatorTable& table) {
  table["MatMul"] = [](Operation& op) {
    op.give(multiply_any(op.builder, op.input(0), op.matching_input(1)));
  };
  table["Gemm"] = gemm;
  table["Einsum"] = einsum;
}

}  // namespace bromide::network
