#include "gradients/checks.h"

#include <bromide/error.h>

#include <cmath>

#include "analysis/calls.h"
#include "compile/jit.h"
#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "gradients/backward.h"
#include "ir/visit.h"
#include "random/dice.h"
#include "reference/compare.h"

namespace bromide::testing {
namespace {

using ir::Expr;
using ir::Op;

constexpr double kStep = 1e-6, kTolerance = 1e-6;
constexpr int kDirections = 2;

double* reals(RawBuffer& buffer) { return static_cast<double*>(buffer.mutable_host()); }

// Floats lie in (0, 1), and integers in [0, 255].
void fill(RawBuffer& buffer, Dice& dice) {
  void* data = buffer.mutable_host();
  for (size_t i = 0; i < buffer.number_of_elements(); ++i) {
    const double real = dice.between(1000, 999000) * 1.000001e-6;
    if (buffer.type() == Float(64)) static_cast<double*>(data)[i] = real;
    if (buffer.type() == Float(32)) static_cast<float*>(data)[i] = static_cast<float>(real);
    if (!buffer.type().is_float())
      static_cast<uint8_t*>(data)[i * buffer.type().bytes()] = static_cast<uint8_t>(real * 256);
  }
}

// The forward pipeline's, and then an adjoint for each of its float outputs.
struct Call {
  Call(const ir::Pipeline& forward, const Sizes& sizes, Dice& dice) {
    for (const ir::Input& input : forward.inputs) {
      std::vector<int> extents;
      for (const ir::BufferDim& dim : input.dims) {
        const int named =
            dim.extent && sizes.contains(dim.extent->name) ? sizes.at(dim.extent->name) : 7;
        extents.push_back(static_cast<int>(ir::as_int(dim.extent).value_or(named)));
      }
      RawBuffer buffer(input.type, extents);
      fill(buffer, dice);
      for (size_t d = 0; d < extents.size(); ++d) {
        const auto min = static_cast<int>(ir::as_int(input.dims[d].min).value_or(-2));
        buffer = buffer.translated(static_cast<int>(d), min);
      }
      arguments.inputs.push_back(buffer);
    }
    for (const ir::Param& param : forward.params) arguments.params.push_back(param.default_value);
    arguments.outputs = reference::allocate_outputs(forward, arguments);
    for (const RawBuffer& output : arguments.outputs) {
      adjoints.push_back(output.copy());
      fill(adjoints.back(), dice);
    }
  }

  reference::Arguments for_backward(const ir::Pipeline& backward) const {
    reference::Arguments all{arguments.inputs, arguments.params};
    for (const RawBuffer& adjoint : adjoints) {
      if (adjoint.type().is_float()) all.inputs.push_back(adjoint);
    }
    all.outputs = reference::allocate_outputs(backward, all);
    return all;
  }

  reference::Arguments arguments;
  std::vector<RawBuffer> adjoints;
};

double dot(RawBuffer a, RawBuffer b) {
  double total = 0;
  for (size_t i = 0; i < a.number_of_elements(); ++i) total += reals(a)[i] * reals(b)[i];
  return total;
}

double loss_after_step(const ir::Pipeline& forward, const Call& call, const std::string& name,
                       RawBuffer direction, double step) {
  reference::Arguments moved = call.arguments;
  if (const ir::Input* input = forward.find_input(name)) {
    RawBuffer& buffer = moved.inputs[input - forward.inputs.data()];
    buffer = buffer.copy();
    for (size_t i = 0; i < buffer.number_of_elements(); ++i)
      reals(buffer)[i] += step * reals(direction)[i];
  } else {
    Expr& value = moved.params[forward.find_param(name) - forward.params.data()];
    value = ir::make_float(Float(64), *ir::as_float(value) + step * reals(direction)[0]);
  }
  reference::evaluate(forward, moved);
  double loss = 0;
  for (size_t i = 0; i < moved.outputs.size(); ++i)
    loss += call.adjoints[i].type().is_float() ? dot(moved.outputs[i], call.adjoints[i]) : 0;
  return loss;
}

}  // namespace

bool runs_forward(const ir::Pipeline& forward, const Sizes& sizes) try {
  Dice dice(0, 1);
  reference::evaluate(forward, Call(forward, sizes, dice).arguments);
  return true;
} catch (const RuntimeError&) {
  return false;
}

ir::Pipeline widened(ir::Pipeline pipeline) {
  const auto wide = [](Type type) { return type == Float(32) ? Float(64) : type; };
  const auto widen = [&](const Expr& root) {
    return ir::rewrite(root, [&](const Expr& e) {
      const Op op = e.op() == Op::FastExp ? Op::Exp : e.op();
      return ir::make({op, wide(e.type()), e->args, e->name, e->index});
    });
  };
  for (ir::Input& input : pipeline.inputs) input.type = wide(input.type);
  for (ir::Param& param : pipeline.params)
    param = {param.name, wide(param.type), widen(param.default_value)};
  for (ir::Constant& constant : pipeline.constants) {
    if (constant.type != Float(32)) continue;
    const auto* first = reinterpret_cast<const float*>(constant.bytes->data());
    const std::vector<double> values(first, first + constant.bytes->size() / sizeof(float));
    constant.type = Float(64);
    constant.bytes = std::make_shared<const std::string>(
        reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  }
  for (ir::Func& func : pipeline.funcs) {
    for (ir::Definition& stage : func.stages) analysis::map_definition(stage, widen);
  }
  return pipeline;
}

::testing::AssertionResult matches_differences(const ir::Pipeline& narrow, const Sizes& sizes,
                                               uint64_t seed) {
  const ir::Pipeline forward = widened(narrow);
  const gradients::Backward made = gradients::backward(forward, {});
  const ir::Pipeline backward = text::parse(text::print(made.pipeline)).pipeline;
  Dice dice(seed, 1);
  const Call call(forward, sizes, dice);
  const reference::Arguments gradients = call.for_backward(backward);
  reference::evaluate(backward, gradients);
  for (size_t i = 0; i < made.of.size(); ++i) {
    for (int round = 0; round < kDirections; ++round) {
      RawBuffer direction = gradients.outputs[i].copy();
      fill(direction, dice);
      const double got = dot(gradients.outputs[i], direction);
      const auto slope = [&](double step) {
        return (loss_after_step(forward, call, made.of[i], direction, step) -
                loss_after_step(forward, call, made.of[i], direction, -step)) /
               (2 * step);
      };
      const auto is_near = [&](double wanted) {
        return std::abs(got - wanted) <= kTolerance * (1 + std::abs(wanted));
      };
      // A step may cross a kink, which a shorter one does not.
      if (is_near(slope(kStep)) || is_near(slope(kStep / 32))) continue;
      return ::testing::AssertionFailure()
             << "the slope along '" << made.of[i] << "' is " << slope(kStep) << ", not " << got;
    }
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult matches_reference(const ir::Pipeline& forward, const Sizes& sizes,
                                             const std::string& target, uint64_t seed) {
  const ir::Pipeline backward = gradients::backward(forward, {}).pipeline;
  Dice dice(seed, 1);
  const reference::Arguments call = Call(forward, sizes, dice).for_backward(backward);
  std::vector<CallArgument> list(call.inputs.begin(), call.inputs.end());
  for (const Expr& value : call.params)
    list.push_back(value.type().is_float() ? CallArgument(*ir::as_float(value))
                                           : CallArgument(value->index));
  list.insert(list.end(), call.outputs.begin(), call.outputs.end());
  compile::Jit(backward, {}, Target(target)).call(list);
  const auto wrong = reference::check(backward, {call.inputs, call.params}, call.outputs);
  if (wrong.empty()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << wrong[0].message();
}

}  // namespace bromide::testing
