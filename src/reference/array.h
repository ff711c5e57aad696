// Memory as the evaluator sees it: inputs, constants, outputs and stored Funcs alike.
#pragma once

#include <bromide/raw_buffer.h>

#include <memory>
#include <string>
#include <vector>

#include "reference/lanes.h"
#include "support/function_ref.h"

namespace bromide::reference {

/// How many points are evaluated together.
inline constexpr int kBatch = 256;

/// The elements at `first + i * step` or, if there are offsets, at `first + offsets[i]`.
struct Positions {
  int64_t first = 0;
  int64_t step = 0;
  const int64_t* offsets = nullptr;
};

struct Array {
  std::string name;
  Type type;
  std::vector<Dimension> shape;
  void* data = nullptr;  // the element at the mins
  std::shared_ptr<void> owned;

  /// The buffer must outlive the view.
  static Array reading(std::string name, const RawBuffer& buffer);
  static Array writing(std::string name, RawBuffer buffer);
  /// Zeroed and dense over the mins and extents of `shape`. Throws OutOfMemory.
  static Array allocate(std::string name, Type type, std::vector<Dimension> shape);

  void load(const Positions& positions, Lane* out, int count) const;
  void store(const Positions& positions, const Lane* values, int count) const;

  /// At most kBatch elements along the first dimension, from the coordinates `start`.
  Positions row(const std::vector<int>& start) const;
};

/// Covers the region with rows of at most kBatch elements, first dimension fastest.
void for_each_row(const std::vector<Dimension>& region,
                  FunctionRef<void(const std::vector<int>& start, int count)> visit);

/// Copies `region`, which both must hold.
void copy_region(const Array& from, const Array& to, const std::vector<Dimension>& region);

bool same_region(const std::vector<Dimension>& a, const std::vector<Dimension>& b);

/// "[0..9, 0..4]"
std::string region_text(const std::vector<Dimension>& region);

}  // namespace bromide::reference
