// Geometry of strided arrays: their spans, overlaps, and copies between them.
#pragma once

#include <bromide/raw_buffer.h>

#include <array>
#include <cstdint>
#include <span>

namespace bromide::rt {

inline constexpr int kMaxRank = 16;

/// In elements, for each dimension.
using Strides = std::array<int64_t, kMaxRank>;
using Shape = std::span<const Dimension>;

Strides strides_of(Shape shape);
bool is_empty(Shape shape);

/// The bytes that an array touches, from the element at its mins.
struct ByteRange {
  int64_t begin = 0, end = 0;
  int64_t size() const { return end - begin; }
};
/// Throws RuntimeError if the range exceeds the address space.
ByteRange byte_range(Shape shape, const Strides& strides, int element_bytes);

/// False only if the two arrays certainly share no byte. `distance` is from a's mins to b's.
bool may_overlap(Shape a, int a_bytes, Shape b, int b_bytes, int64_t distance);

/// A copy between two arrays of equal extents, reduced to as few loops as possible around one run
/// of contiguous bytes.
struct CopyLoops {
  struct Loop {
    int64_t count = 1;
    int64_t to_step = 0, from_step = 0;  // in bytes
  };
  int64_t run_bytes = 0;  // 0 if there is nothing to copy
  int depth = 0;
  std::array<Loop, kMaxRank> loops;  // innermost first

  CopyLoops(Shape shape, const Strides& to, const Strides& from, int element_bytes);

  /// The bytes that it moves.
  int64_t bytes() const;
  /// The copy back, with the loops in the same order.
  CopyLoops reversed() const;
};

void copy_on_host(const CopyLoops& loops, char* to, const char* from);

}  // namespace bromide::rt
