// Batch, instance, group, layer and local normalisation.
#include <cmath>

#include "frontend/onnx/operation.h"

namespace bromide::network {
namespace {

struct Moments {
  Tensor mean;
  Expr variance;
};

// The variance is taken about the mean, since the mean of the squares would cancel.
Moments moments_of(Builder& builder, const Tensor& x, const std::vector<int>& axes) {
  Tensor mean = reduced(builder, x, axes, Op::Add, x.value, "sum");
  mean.value = mean.value / count_over(x, axes);
  const Expr off = x.value - mean.value;
  return {mean,
          reduced(builder, x, axes, Op::Add, off * off, "spread").value / count_over(x, axes)};
}

Expr inverse_deviation(Operation& op, const Expr& variance) {
  return like(variance, 1) / apply(Op::Sqrt, variance + like(variance, op.real("epsilon", 1e-5F)));
}

// The value of a list with one entry for each channel, in the first input's arithmetic type.
Expr per_channel(Operation& op, int input, int axis = 1) {
  const Tensor& list = op.float_input(input);
  const Expr value = list.at({axis_var(axis)});
  op.builder.require_equal(list.shape[0], op.input(0).shape[1],
                           concat("the channels of its inputs 0 and ", input));
  return convert(op.input(0).value.type(), value);
}

// With the batch's own statistics, and the running ones updated.
void train_batch(Operation& op, double momentum) {
  Builder& builder = op.builder;
  const Tensor x = builder.stored(op.input(0));
  std::vector<int> axes = axes_from(1, x.rank());
  axes[0] = 0;
  const auto [mean, variance] = moments_of(builder, x, axes);
  const Expr scaled = (x.value - mean.value) * inverse_deviation(op, variance) * per_channel(op, 1);
  op.give(builder.formula(x.type, x.shape, x.order, scaled + per_channel(op, 2)));
  for (const auto& [input, own] : {std::pair(3, mean.value), {4, variance}}) {
    const Expr value = per_channel(op, input) * like(own, momentum) + own * like(own, 1 - momentum);
    op.give(reshaped(builder, builder.formula(op.input(input).type, mean.shape, {}, value),
                     {x.shape[1]}));
  }
}

void batch_normalization(Operation& op) {
  Builder& builder = op.builder;
  const Tensor& x = op.float_input(0, 2);
  op.attribute("is_test");
  const double momentum = op.real("momentum", 0.9F);
  if (!op.flag("spatial", true)) fail("statistics for each pixel are not supported.");
  if (op.flag("training_mode")) return train_batch(op, momentum);

  const Expr scale = per_channel(op, 1, 0) * inverse_deviation(op, per_channel(op, 4, 0));
  const Expr shift = per_channel(op, 2, 0) - per_channel(op, 3, 0) * scale;
  const auto list = [&](const Expr& value) {
    return builder.folded(builder.formula(value.type(), op.input(1).shape, {}, value));
  };
  const Tensor scales = list(scale), shifts = list(shift);
  const Index channel{axis_var(1)};
  if (!x.foldable || op.is_shared(0) || !scales.data || !shifts.data) {
    return op.give(builder.formula(x.type, x.shape, x.order,
                                   x.value * scales.at(channel) + shifts.at(channel)));
  }
  Foldable folded = *x.foldable;
  std::vector<double> factors;
  std::vector<Expr> biases;
  for (int64_t i = 0; i < scales.data->count(); ++i) {
    factors.push_back(scales.data->real(i));
    folded.bias[i] = folded.bias[i] * factors[i] + shifts.data->real(i);
    biases.push_back(like(x.value, folded.bias[i]));
  }
  builder.scale_weights(folded.weights, factors);
  const Tensor bias =
      builder.constant(Data::of(x.value.type(), scales.data->dims, biases), shifts.name + "_bias");
  Tensor result = builder.formula(x.type, x.shape, x.order, folded.sum + bias.at(channel));
  result.foldable = std::move(folded);
  op.give(std::move(result));
}

Tensor standardized(Operation& op, Tensor x, const std::vector<int>& axes) {
  const auto [mean, variance] = moments_of(op.builder, x, axes);
  x.value = (x.value - mean.value) * inverse_deviation(op, variance);
  x.data.reset();
  return x;
}

void instance_normalization(Operation& op) {
  const Tensor x = op.builder.stored_compactly(op.float_input(0, 2));
  Tensor result = standardized(op, x, axes_from(2, x.rank()));
  result.value = result.value * per_channel(op, 1) + per_channel(op, 2);
  op.give(result);
}

void group_normalization(Operation& op) {
  op.attribute("stash_type");
  Builder& builder = op.builder;
  const Tensor x = builder.stored_compactly(op.float_input(0, 2));
  const int64_t groups = op.integer("num_groups");
  if (groups < 1) fail("it needs at least one group.");
  const Expr each = builder.simplify(x.shape[1] / groups);
  Shape grouped = x.shape;
  grouped[1] = each;
  grouped.insert(grouped.begin() + 1, ir::make_i32(groups));
  Tensor result =
      reshaped(builder, standardized(op, reshaped(builder, x, grouped), axes_from(2, x.rank() + 1)),
               x.shape);
  // Before opset 21 there was one scale and one bias for each group.
  const auto entry = [&](int input) {
    const Tensor& list = op.matching_input(input);
    return list.shape == Shape{grouped[1]} ? list.at({axis_var(1) / each}) : per_channel(op, input);
  };
  result.value = result.value * entry(1) + entry(2);
  op.give(result);
}

void layer_normalization(Operation& op) {
  op.attribute("stash_type");
  Builder& builder = op.builder;
  const Tensor x = builder.stored(op.float_input(0));
  const auto [mean, variance] = moments_of(builder, x, axes_from(op.axis(-1, x.rank()), x.rank()));
  const Expr inverse = inverse_deviation(op, variance);
  std::vector<Tensor> operands{
      builder.formula(x.type, x.shape, x.order, (x.value - mean.value) * inverse),
      op.matching_input(1)};
  if (op.has(2)) operands.push_back(op.matching_input(2));
  op.give(pointwise(builder, x.type, operands, [](const std::vector<Expr>& v) {
    return v.size() == 2 ? v[0] * v[1] : v[0] * v[1] + v[2];
  }));
  op.give(builder.formula(Float(32), mean.shape, mean.order, mean.value));
  op.give(builder.formula(Float(32), mean.shape, mean.order, inverse));
}

void rms_normalization(Operation& op) {
  op.attribute("stash_type");
  const Tensor x = op.builder.stored(op.float_input(0));
  const std::vector<int> axes = axes_from(op.axis(-1, x.rank()), x.rank());
  const Expr squares = reduced(op.builder, x, axes, Op::Add, x.value * x.value, "sum").value;
  const Tensor& scale = op.float_input(1);
  const Tensor unit = op.builder.formula(
      scale.type, x.shape, x.order, x.value * inverse_deviation(op, squares / count_over(x, axes)));
  op.give(pointwise(op.builder, scale.type, {unit, scale},
                    [](const std::vector<Expr>& v) { return v[0] * v[1]; }));
}

void lp_normalization(Operation& op) {
  const Tensor x = op.builder.stored(op.float_input(0));
  const int64_t power = op.integer("p", 2);
  if (power != 1 && power != 2) fail("its attribute 'p' must be 1 or 2.");
  const Expr term = power == 1 ? apply(Op::Abs, x.value) : x.value * x.value;
  const Expr sum = reduced(op.builder, x, {op.axis(-1, x.rank())}, Op::Add, term, "sum").value;
  const Expr zero = like(sum, 0), norm = power == 1 ? sum : apply(Op::Sqrt, sum);
  op.give(op.builder.formula(x.type, x.shape, x.order,
                             ir::select(ir::eq(sum, zero), zero, x.value / norm)));
}

void mean_variance_normalization(Operation& op) {
  const Tensor x = op.builder.stored(op.float_input(0));
  const Integers axes = op.integers("axes").value_or(Integers{0, 2, 3});
  const auto [mean, variance] = moments_of(
      op.builder, x, axes.empty() ? axes_from(0, x.rank()) : checked_axes(axes, x.rank()));
  const Expr deviation = apply(Op::Sqrt, variance) + like(variance, op.real("epsilon", 1e-9F));
  op.give(op.builder.formula(x.type, x.shape, x.order, (x.value - mean.value) / deviation));
}

void local_response_normalization(Operation& op) {
  const Tensor x = op.builder.stored_compactly(op.float_input(0, 2));
  const int64_t size = op.steps("size", 1, 1)[0];
  const Tensor padded = op.builder.padded(x, {1}, like(x.value, 0));
  const Reduction window{"sum", Op::Add, x.shape, x.order, {ir::make_i32(size)}};
  const Expr squares = op.builder
                           .reduce(window,
                                   [&](const Index& r) {
                                     Index index = axis_vars(x.rank());
                                     index[1] = index[1] + r[0] - (size - 1) / 2;
                                     return padded.at(index) * padded.at(index);
                                   })
                           .value;
  const Expr base = squares * like(squares, op.real("alpha", 1e-4F) / static_cast<double>(size)) +
                    like(squares, op.real("bias", 1));
  op.give(
      op.builder.formula(x.type, x.shape, x.order,
                         x.value / ir::binary(Op::Pow, base, like(base, op.real("beta", 0.75)))));
}

}  // namespace

void add_normalizations(OperatorTable& table) {
  table["BatchNormalization"] = batch_normalization;
  table["InstanceNormalization"] = instance_normalization;
  table["GroupNormalization"] = group_normalization;
  table["LayerNormalization"] = layer_normalization;
  table["RMSNormalization"] = rms_normalization;
  table["LpNormalization"] = lp_normalization;
  table["MeanVarianceNormalization"] = mean_variance_normalization;
  table["LRN"] = local_response_normalization;
}

}  // namespace bromide::network
