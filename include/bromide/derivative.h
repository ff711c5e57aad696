// Reverse-mode differentiation. Gradients are ordinary Funcs, to be scheduled like any others.
#pragma once

#include <bromide/func.h>

#include <memory>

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

}  // namespace bromide
