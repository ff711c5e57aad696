// Reverse-mode differentiation. Gradients are ordinary Funcs, to be scheduled like any others.
#pragma once

#include <bromide/pipeline.h>

#include <memory>
#include <string>
#include <vector>

namespace bromide {

namespace dsl {
struct Adjoints;
}

/// The gradients of one result with respect to everything that it depends on.
class Derivative {
 public:
  /// With respect to the values that `func` has after the update `update`, or with -1 after its
  /// pure definition. The gradient of what the result does not depend on is zero.
  Func operator()(const Func& func, int update = -1) const;
  Func operator()(const ImageParam& input) const { return (*this)(input.operator Func()); }
  Func operator()(const RawBuffer& buffer) const { return (*this)(ImageParam(buffer)); }
  /// A Func without dimensions.
  Func operator()(const Parameter& scalar) const;
  template <typename T>
  Func operator()(const Param<T>& scalar) const {
    return (*this)(scalar.parameter());
  }

 private:
  friend struct detail::Access;
  std::shared_ptr<const dsl::Adjoints> state_;
};

/// The gradients of the sum of `output * adjoint` over `region`.
Derivative propagate_adjoints(const Func& output, const Func& adjoint, const Region& region);
/// Over the region of the buffer.
Derivative propagate_adjoints(const Func& output, const RawBuffer& adjoint);
/// For an output without dimensions, such as a loss.
Derivative propagate_adjoints(const Func& output);

/// The pipeline that computes another's gradients. It shares nothing with that one.
///
/// It takes all of the forward pipeline's inputs, then the adjoints, then all of its parameters:
/// as in any Program, buffers come before scalars. Those of the forward pipeline keep their names,
/// defaults and order. Each output declares its size, so `allocate_outputs` works.
struct BackwardPipeline {
  Pipeline pipeline;
  /// For each output buffer of the forward pipeline, in order: the name of the input that takes
  /// its adjoint, with its type and shape, such as "d_out". Empty where that output is not a float.
  std::vector<std::string> adjoints;
  /// The input or parameter that each output is the gradient of. The output has its type and shape,
  /// which for a parameter is no dimensions.
  std::vector<std::string> of;
};

/// `of` names float inputs and parameters, in the order wanted; none means all of them. Throws
/// CompileError for an unknown name, an integer, or a pipeline that cannot be differentiated.
BackwardPipeline backward_pipeline(const Pipeline& forward,
                                   const std::vector<std::string>& of = {});

}  // namespace bromide
