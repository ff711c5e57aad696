#include "reference/compare.h"

#include <bromide/error.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ir/visit.h"
#include "reference/array.h"
#include "support/text.h"

namespace bromide::reference {
namespace {

using ir::Op;

// The median rather than the mean, so that a few huge values do not excuse errors in the rest.
double typical_magnitude(const Array& array, size_t elements) {
  const size_t spacing = (elements / 65536) | 1;
  std::vector<double> sample;
  size_t seen = 0;
  Lane lanes[kBatch];
  for_each_row(array.shape, [&](const std::vector<int>& start, int count) {
    array.load(array.row(start), lanes, count);
    for (int i = 0; i < count; ++i) {
      if (lanes[i].f == 0 || !std::isfinite(lanes[i].f)) continue;
      if (seen++ % spacing == 0) sample.push_back(std::fabs(lanes[i].f));
    }
  });
  if (sample.empty()) return 0;
  const auto middle = sample.begin() + static_cast<ptrdiff_t>((sample.size() - 1) / 2);
  std::nth_element(sample.begin(), middle, sample.end());
  return *middle;
}

struct Judge {
  Type type;
  Tolerance tolerance;
  double typical = 0;

  bool accepts(Lane expected, Lane actual, Lane precise) const {
    if (expected.u == actual.u) return true;
    if (!type.is_float()) {
      const bool is_below = type.is_int() ? actual.i < expected.i : actual.u < expected.u;
      return (is_below ? expected.u - actual.u : actual.u - expected.u) <=
             static_cast<uint64_t>(tolerance.steps);
    }
    if (std::isnan(expected.f) || std::isnan(actual.f)) {
      return std::isnan(expected.f) && std::isnan(actual.f);
    }
    if (std::isinf(expected.f) || std::isinf(actual.f)) return false;
    // Some devices flush the smallest floats to zero.
    const double flushed = tolerance.relative > 0 && type.bits() < 64 ? FLT_MIN : 0;
    const double allowed = tolerance.relative * std::max(std::fabs(expected.f), typical) + flushed;
    if (std::fabs(actual.f - expected.f) <= allowed) return true;
    const double own_error = std::fabs(expected.f - precise.f);
    return std::isfinite(own_error) && std::fabs(actual.f - precise.f) <= allowed + 2 * own_error;
  }
};

bool is_approximate(Op op) { return op >= Op::Exp && op <= Op::FastInverseSqrt; }

bool may_be_fused_or_reordered(Op op) {
  return (op >= Op::Add && op <= Op::Mod) || op == Op::Lerp || op == Op::Absd || op == Op::Sqrt;
}

// The relative error that a back end may bring into each Func; 0 if it is exact.
class ErrorFinder {
 public:
  ErrorFinder(const ir::Pipeline& pipeline, ir::Precision precision) : precision_(precision) {
    for (const ir::Func& func : pipeline.funcs) {
      std::vector<double>& errors = funcs_[func.name];
      errors.resize(func.tuple_size());
      // An update can pass one element's error on to another, a step each time round.
      for (std::vector<double> before; before != errors;) {
        before = errors;
        for (const ir::Definition& stage : func.stages) add_errors(stage, errors);
      }
    }
  }

  double of_func(const std::string& name, int64_t element) const {
    const auto found = funcs_.find(name);
    return found == funcs_.end() ? 0 : found->second[element];
  }

 private:
  void add_errors(const ir::Definition& stage, std::vector<double>& errors) {
    for (auto& memo : memo_) memo.clear();
    const bool strict = precision_ == ir::Precision::Strict;
    double shared = stage.domain.predicate ? of(stage.domain.predicate, strict) : 0;
    for (const ir::Expr& arg : stage.args) shared = std::max(shared, of(arg, strict));
    for (size_t i = 0; i < errors.size(); ++i) {
      errors[i] = std::max({errors[i], shared, of(stage.values[i], strict)});
    }
  }

  double of(const ir::Expr& e, bool strict) {
    ir::ExprMap<double>& memo = memo_[strict ? 1 : 0];
    if (const auto found = memo.find(e); found != memo.end()) return found->second;
    double error = e.op() == Op::Call ? of_func(e->name, e->index) : 0;
    const Type type = e.type();
    if (type.is_float() &&
        (is_approximate(e.op()) || (!strict && may_be_fused_or_reordered(e.op())))) {
      const bool is_reduced = !strict && precision_ > ir::Precision::Default;
      error = type.is_bfloat() ? 2e-2 : type.bits() == 16 || is_reduced ? 4e-3 : kFloatTolerance;
    }
    for (const ir::Expr& arg : e->args) {
      error = std::max(error, of(arg, strict || e.op() == Op::StrictFloat));
    }
    return memo[e] = error;
  }

  ir::Precision precision_;
  std::unordered_map<std::string, std::vector<double>> funcs_;
  ir::ExprMap<double> memo_[2];
};

std::vector<RawBuffer> evaluated(const ir::Pipeline& pipeline, Arguments arguments,
                                 const std::vector<RawBuffer>& actual, const Options& options) {
  const std::vector<RawBuffer> before = std::exchange(arguments.outputs, {});
  for (size_t i = 0; i < actual.size(); ++i) {
    std::vector<int> extents;
    for (const Dimension& dim : actual[i].shape()) extents.push_back(dim.extent);
    RawBuffer buffer(actual[i].type(), extents);
    for (int d = 0; d < buffer.dimensions(); ++d) {
      buffer = buffer.translated(d, actual[i].shape()[d].min);
    }
    if (i < before.size()) buffer.copy_from(before[i]);
    arguments.outputs.push_back(std::move(buffer));
  }
  // These buffers are ours, so what was promised of the callers' layout does not apply.
  ir::Pipeline relaxed = pipeline;
  for (ir::Output& output : relaxed.outputs) {
    output.alignment = 0;
    for (ir::BufferDim& dim : output.dims) dim.stride = {};
  }
  evaluate(relaxed, arguments, options);
  return arguments.outputs;
}

}  // namespace

std::string Mismatch::message() const {
  return concat("'", buffer, "' differs from the reference in ", count, " of ", total,
                " elements, first at (", join(coordinates, ", "), "): expected ", expected,
                ", got ", actual);
}

std::optional<Mismatch> compare(const std::string& name, const RawBuffer& expected,
                                const RawBuffer& actual, const Tolerance& tolerance,
                                const RawBuffer& precise) {
  const Type type = expected.type();
  if (actual.type() != type || !same_region(expected.shape(), actual.shape())) {
    throw RuntimeError(concat("'", name, "' should be ", type, region_text(expected.shape()),
                              ", but is ", actual.type(), region_text(actual.shape()), "."));
  }
  const Array arrays[] = {Array::reading(name, expected), Array::reading(name, actual),
                          Array::reading(name, precise.defined() ? precise : expected)};
  const size_t elements = expected.number_of_elements();
  const Judge judge{type, tolerance, type.is_float() ? typical_magnitude(arrays[0], elements) : 0};
  Mismatch mismatch{.buffer = name, .total = static_cast<int64_t>(elements)};
  Lane lanes[3][kBatch];
  for_each_row(expected.shape(), [&](const std::vector<int>& start, int count) {
    for (int i = 0; i < 3; ++i) arrays[i].load(arrays[i].row(start), lanes[i], count);
    for (int i = 0; i < count; ++i) {
      if (judge.accepts(lanes[0][i], lanes[1][i], lanes[2][i]) || mismatch.count++ > 0) continue;
      mismatch.coordinates = start;
      if (!start.empty()) mismatch.coordinates[0] += i;
      mismatch.expected = to_text(type, lanes[0][i]);
      mismatch.actual = to_text(type, lanes[1][i]);
    }
  });
  if (mismatch.count == 0) return std::nullopt;
  return mismatch;
}

std::vector<Tolerance> output_tolerances(const ir::Pipeline& pipeline, ir::Precision precision) {
  const ErrorFinder errors(pipeline, precision);
  std::vector<Tolerance> tolerances;
  for (const ir::Output& output : pipeline.outputs) {
    const ir::Func& func = *pipeline.find_func(output.func);
    for (int element = 0; element < func.tuple_size(); ++element) {
      const double error = errors.of_func(func.name, element);
      const Type type = func.type(element);
      // The smallest error can tip the rounding into a 16-bit float.
      const double step = error == 0 || type.bits() != 16 ? 0 : type.is_bfloat() ? 0x1p-7 : 0x1p-10;
      tolerances.push_back(
          {std::max({error, step, kFloatTolerance}), error > 0 && !type.is_bool()});
    }
  }
  return tolerances;
}

std::vector<Mismatch> check(const ir::Pipeline& pipeline, const Arguments& arguments,
                            const std::vector<RawBuffer>& actual, ir::Precision precision,
                            const Options& options) {
  const std::vector<RawBuffer> expected = evaluated(pipeline, arguments, actual, options);
  const std::vector<Tolerance> tolerances = output_tolerances(pipeline, precision);
  std::optional<std::vector<RawBuffer>> precise;
  const auto precise_buffer = [&](size_t index) {
    try {
      if (!precise) precise = evaluated(pipeline, arguments, actual, {true, options.progress});
    } catch (const RuntimeError&) {
      precise = expected;  // Rounding differently led an index astray; there is no second opinion.
    }
    return (*precise)[index];
  };

  std::vector<Mismatch> mismatches;
  size_t i = 0;
  for (const ir::Output& output : pipeline.outputs) {
    const ir::Func& func = *pipeline.find_func(output.func);
    for (int element = 0; element < func.tuple_size(); ++element, ++i) {
      const std::string name = ir::output_buffer_name(func, element);
      auto mismatch = compare(name, expected[i], actual[i], tolerances[i]);
      if (mismatch && func.type(element).is_float() && tolerances[i].steps > 0) {
        mismatch = compare(name, expected[i], actual[i], tolerances[i], precise_buffer(i));
      }
      if (mismatch) mismatches.push_back(std::move(*mismatch));
    }
  }
  return mismatches;
}

}  // namespace bromide::reference
