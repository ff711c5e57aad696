#include "runtime/strided.h"

#include <bromide/error.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace bromide::rt {
namespace {

/// The bytes of an array, leaving out the dimensions that step by a multiple of `period`.
ByteRange range_within_period(Shape shape, int element_bytes, int64_t period) {
  Strides strides = strides_of(shape);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d].extent == 1 || strides[d] * element_bytes % period == 0) strides[d] = 0;
  }
  return byte_range(shape, strides, element_bytes);
}

template <size_t Bytes>
void copy_elements(const CopyLoops::Loop& loop, char* to, const char* from) {
  const auto [count, to_step, from_step] = loop;
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, Bytes);
}

void copy_nest(const CopyLoops& loops, int depth, char* to, const char* from) {
  if (depth == 0) {
    std::memcpy(to, from, static_cast<size_t>(loops.run_bytes));
    return;
  }
  const CopyLoops::Loop& loop = loops.loops[depth - 1];
  if (depth == 1) {
    switch (loops.run_bytes) {
      case 1: return copy_elements<1>(loop, to, from);
      case 2: return copy_elements<2>(loop, to, from);
      case 3: return copy_elements<3>(loop, to, from);
      case 4: return copy_elements<4>(loop, to, from);
      case 8: return copy_elements<8>(loop, to, from);
      default: break;
    }
  }
  for (int64_t i = 0; i < loop.count; ++i) {
    copy_nest(loops, depth - 1, to + i * loop.to_step, from + i * loop.from_step);
  }
}

}  // namespace

Strides strides_of(Shape shape) {
  Strides strides{};
  for (size_t d = 0; d < shape.size(); ++d) strides[d] = shape[d].stride;
  return strides;
}

bool is_empty(Shape shape) {
  return std::any_of(shape.begin(), shape.end(), [](const Dimension& d) { return d.extent == 0; });
}

ByteRange byte_range(Shape shape, const Strides& strides, int element_bytes) {
  if (is_empty(shape)) return {};
  ByteRange range{0, element_bytes};
  bool overflow = false;
  for (size_t d = 0; d < shape.size(); ++d) {
    int64_t reach = 0;
    overflow |= __builtin_mul_overflow(strides[d], element_bytes, &reach);
    overflow |= __builtin_mul_overflow(reach, shape[d].extent - 1, &reach);
    int64_t& side = reach < 0 ? range.begin : range.end;
    overflow |= __builtin_add_overflow(side, reach, &side);
  }
  constexpr int64_t kLimit = std::numeric_limits<ptrdiff_t>::max() / (sizeof(void*) == 8 ? 4 : 1);
  if (overflow || range.end > kLimit || range.begin < -kLimit || range.size() > kLimit) {
    throw RuntimeError("a buffer's extents and strides span more bytes than can be addressed");
  }
  return range;
}

bool may_overlap(Shape a, int a_bytes, Shape b, int b_bytes, int64_t distance) {
  if (is_empty(a) || is_empty(b)) return false;
  const ByteRange all_a = byte_range(a, strides_of(a), a_bytes);
  const ByteRange all_b = byte_range(b, strides_of(b), b_bytes);
  if (all_b.begin + distance >= all_a.end || all_b.end + distance <= all_a.begin) return false;

  // Side-by-side crops, and channels of one image, lie apart within each row or pixel.
  for (const Dimension& dimension : a) {
    if (dimension.extent == 1 || dimension.stride == 0) continue;
    const int64_t period = std::abs(dimension.stride) * a_bytes;
    const ByteRange in_a = range_within_period(a, a_bytes, period);
    const ByteRange in_b = range_within_period(b, b_bytes, period);
    const int64_t gap = ((in_b.begin + distance - in_a.begin) % period + period) % period;
    if (gap >= in_a.size() && gap + in_b.size() <= period) return false;
  }
  return true;
}

CopyLoops::CopyLoops(Shape shape, const Strides& to, const Strides& from, int element_bytes) {
  if (is_empty(shape)) return;
  run_bytes = element_bytes;

  std::array<Loop, kMaxRank> sorted;
  int count = 0;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d].extent == 1) continue;
    const Loop loop{shape[d].extent, to[d] * element_bytes, from[d] * element_bytes};
    int at = count++;
    for (; at > 0 && std::abs(sorted[at - 1].to_step) > std::abs(loop.to_step); --at) {
      sorted[at] = sorted[at - 1];
    }
    sorted[at] = loop;
  }

  for (int i = 0; i < count; ++i) {
    const Loop& loop = sorted[i];
    Loop* inner = depth > 0 ? &loops[depth - 1] : nullptr;
    if (inner == nullptr && loop.to_step == run_bytes && loop.from_step == run_bytes) {
      run_bytes *= loop.count;
    } else if (inner != nullptr && loop.to_step == inner->to_step * inner->count &&
               loop.from_step == inner->from_step * inner->count) {
      inner->count *= loop.count;
    } else {
      loops[depth++] = loop;
    }
  }
}

int64_t CopyLoops::bytes() const {
  int64_t total = run_bytes;
  for (int level = 0; level < depth; ++level) total *= loops[level].count;
  return total;
}

CopyLoops CopyLoops::reversed() const {
  CopyLoops back = *this;
  for (Loop& loop : back.loops) std::swap(loop.to_step, loop.from_step);
  return back;
}

void copy_on_host(const CopyLoops& loops, char* to, const char* from) {
  if (loops.run_bytes == 0) return;
  CopyLoops nest = loops;
  // A loop over a pixel's few channels is too short to be the innermost.
  if (nest.depth > 1 && nest.loops[0].count <= 4 && nest.loops[1].count > nest.loops[0].count) {
    std::swap(nest.loops[0], nest.loops[1]);
  }
  copy_nest(nest, nest.depth, to, from);
}

}  // namespace bromide::rt
