// Funcs that extend a buffer, or a region of a Func, over all coordinates. Bounds cover the leading
// dimensions; without any, a buffer's own apply to all of its dimensions.
#pragma once

#include <bromide/func.h>

namespace bromide {
namespace detail {

struct BoundarySource {
  BoundarySource(const Func& source) : func(source) {}
  BoundarySource(const ImageParam& source) : func(source.operator Func()) {}
  BoundarySource(const RawBuffer& source) : BoundarySource(ImageParam(source)) {}
  Func func;
};

Region pair_up(const std::vector<Expr>& mins_and_extents);

}  // namespace detail

namespace BoundaryConditions {

#define BROMIDE_BOUNDARY(name)                                                         \
  Func name(const detail::BoundarySource& source);                                     \
  Func name(const detail::BoundarySource& source, const Region& bounds);               \
  template <typename... Rest>                                                          \
  Func name(const detail::BoundarySource& source, const Expr& min, const Expr& extent, \
            const Rest&... rest) {                                                     \
    return name(source, detail::pair_up({min, extent, rest...}));                      \
  }

// For the data a, b, c, the two points on either side are:
BROMIDE_BOUNDARY(repeat_edge)      // a a | c c
BROMIDE_BOUNDARY(repeat_image)     // b c | a b
BROMIDE_BOUNDARY(mirror_image)     // b a | c b
BROMIDE_BOUNDARY(mirror_interior)  // c b | b a

#undef BROMIDE_BOUNDARY

Func constant_exterior(const detail::BoundarySource& source, const Tuple& values);
Func constant_exterior(const detail::BoundarySource& source, const Tuple& values,
                       const Region& bounds);
inline Func constant_exterior(const detail::BoundarySource& source, const Expr& value) {
  return constant_exterior(source, Tuple(value));
}
inline Func constant_exterior(const detail::BoundarySource& source, const Expr& value,
                              const Region& bounds) {
  return constant_exterior(source, Tuple(value), bounds);
}
template <typename... Rest>
Func constant_exterior(const detail::BoundarySource& source, const Expr& value, const Expr& min,
                       const Expr& extent, const Rest&... rest) {
  return constant_exterior(source, value, detail::pair_up({min, extent, rest...}));
}

}  // namespace BoundaryConditions
}  // namespace bromide
