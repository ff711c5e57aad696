// One node while it is imported: its inputs and attributes, each checked as it is asked for.
#pragma once

#include <functional>

#include "frontend/onnx/builder.h"
#include "frontend/rules/messages.h"

namespace bromide::network {

using rules::fail;
using rules::quote;
using Integers = std::vector<int64_t>;

/// No stride, pad or kernel is larger, so that arithmetic on a few of them stays within i32.
inline constexpr int64_t kLargestStep = 1 << 15;

class Operation {
 public:
  Operation(Builder& builder, const Node& node, int opset, std::vector<const Tensor*> inputs,
            std::vector<bool> are_shared);

  Builder& builder;
  const int opset;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool has(int input) const { return input < input_count() && inputs_[input] != nullptr; }
  /// Whether other nodes read it too.
  bool is_shared(int input) const { return are_shared_[input]; }
  const Tensor& input(int input) const;
  const Tensor& float_input(int input, int least_rank = 0) const;
  /// One that must have the type of the first.
  const Tensor& matching_input(int input) const;
  /// The value of an input with one element.
  Expr scalar(int input) const;

  // Inputs whose values steer the operator. Sizes may be symbolic.
  std::vector<Expr> values(int input) const;
  Shape sizes(int input) const;
  Integers constant_integers(int input) const;
  std::vector<double> constant_reals(int input) const;

  const Attribute* attribute(std::string_view name);
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false);
  double real(std::string_view name, double otherwise);
  /// One of `choices`, of which the first is the default.
  std::string choice(std::string_view name, const std::vector<std::string>& choices);
  /// From the attribute, or from the input that took its place in later opsets.
  std::optional<Integers> integers(std::string_view name, int input = INT32_MAX);
  /// `count` numbers from `least` to kLargestStep, which are `least` by default.
  Integers steps(std::string_view name, int count, int64_t least);
  int axis(std::optional<int64_t> otherwise, int rank);

  void give(Tensor result) { results_.push_back(std::move(result)); }
  /// Refuses attributes that nothing asked for, since they may change the result.
  std::vector<Tensor> finish();

 private:
  [[noreturn]] void needs_constant(int input) const;

  const Node& node_;
  std::vector<const Tensor*> inputs_;
  std::vector<bool> are_shared_;
  std::set<std::string, std::less<>> asked_;
  std::vector<Tensor> results_;
};

/// Negative axes count from the end. Repeats are refused.
int checked_axis(int64_t axis, int rank);
std::vector<int> checked_axes(const Integers& axes, int rank);

Shape broadcast_shapes(Builder& builder, const Shape& a, const Shape& b);
/// `combine` of the operands' elements, under NumPy's broadcasting.
Tensor pointwise(Builder& builder, Type type, std::vector<Tensor> operands,
                 FunctionRef<Expr(const std::vector<Expr>&)> combine);
/// The same elements in another shape.
Tensor reshaped(Builder& builder, const Tensor& tensor, const Shape& shape);
/// Axis `i` of the result is `axes[i]`.
Tensor transposed(Builder& builder, const Tensor& tensor, const std::vector<int>& axes);
/// Keeps the axes, with an extent of 1. `term` uses `axis_var`s.
Tensor reduced(Builder& builder, const Tensor& tensor, const std::vector<int>& axes, Op combine,
               const Expr& term, const std::string& suffix);
/// How many elements those axes hold, in the tensor's arithmetic type.
Expr count_over(const Tensor& tensor, const std::vector<int>& axes);
/// `first`, `first + 1` and so on, before `end`.
std::vector<int> axes_from(int first, int end);

using OperatorTable = std::map<std::string, std::function<void(Operation&)>, std::less<>>;

// One for each file of operators/.
void add_convolutions(OperatorTable& table);
void add_indexing(OperatorTable& table);
void add_normalizations(OperatorTable& table);
void add_pointwise(OperatorTable& table);
void add_pooling(OperatorTable& table);
void add_products(OperatorTable& table);
void add_reductions(OperatorTable& table);
void add_resize(OperatorTable& table);
void add_shapes(OperatorTable& table);

}  // namespace bromide::network
