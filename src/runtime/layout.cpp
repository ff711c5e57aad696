#include "runtime/layout.h"

#include <bromide/error.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "runtime/jit.h"
#include "runtime/storage.h"

namespace bromide::rt {
namespace {

constexpr int kDeviceAlignment = 16, kMostInterleavedChannels = 4, kLineBytes = 128;
constexpr int kShortestPixelRow = 16;
constexpr double kManyRows = 1 << 16, kManyPaddedRows = 1 << 10;

int packed_count(const Layout& layout, Shape shape) {
  return std::min(layout.packed, static_cast<int>(shape.size()));
}

int dimension_at(const Layout& layout, int level) {
  return layout.order.empty() ? level : layout.order[level];
}

/// Sets the strides of the packed dimensions, marks them, and returns the elements that they span.
int64_t pack(const Layout& layout, Shape shape, Strides& strides,
             std::array<bool, kMaxRank>& done) {
  int64_t span = 1;
  for (int level = 0; level < packed_count(layout, shape); ++level) {
    const int d = dimension_at(layout, level);
    strides[d] = span;
    done[d] = true;
    if (__builtin_mul_overflow(span, std::max(shape[d].extent, 1), &span)) {
      throw OutOfMemory("a buffer has more elements than can be addressed");
    }
  }
  return span;
}

}  // namespace

bool is_packed_as(const Layout& layout, Shape shape) {
  if (is_empty(shape)) return true;
  Strides dense{};
  std::array<bool, kMaxRank> packed{};
  pack(layout, shape, dense, packed);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (packed[d] && shape[d].extent > 1 && shape[d].stride != dense[d]) return false;
  }
  return true;
}

std::optional<Strides> strides_in_place(const Layout& layout, int alignment, Shape shape,
                                        int element_bytes, uint64_t address) {
  const int64_t unit = std::lcm(std::max(alignment, 1), element_bytes);
  if (address % unit != 0 || !is_packed_as(layout, shape)) return std::nullopt;
  Strides strides = strides_of(shape);
  std::array<bool, kMaxRank> packed{};
  pack(layout, shape, strides, packed);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (packed[d] || strides[d] % (unit / element_bytes) == 0) continue;
    if (shape[d].extent > 1) return std::nullopt;
    strides[d] = 0;
  }
  return strides;
}

Strides strides_for_copy(const Layout& layout, int alignment, Shape shape, int element_bytes) {
  Strides strides{};
  std::array<bool, kMaxRank> done{};
  int64_t span = pack(layout, shape, strides, done);
  int64_t unit = std::lcm(std::max(alignment, 1), element_bytes) / element_bytes;
  // Long rows that need padding anyway start on a cache line.
  if (span % unit != 0 && span >= 8 * kLineBytes / element_bytes)
    unit = std::lcm(unit, kLineBytes / element_bytes);
  for (size_t left = shape.size() - packed_count(layout, shape); left > 0; --left) {
    size_t next = shape.size();
    for (size_t d = 0; d < shape.size(); ++d) {
      if (done[d]) continue;
      if (next == shape.size() || std::abs(shape[d].stride) < std::abs(shape[next].stride))
        next = d;
    }
    done[next] = true;
    if (__builtin_add_overflow(span, (unit - span % unit) % unit, &strides[next]) ||
        __builtin_mul_overflow(strides[next], std::max(shape[next].extent, 1), &span)) {
      throw OutOfMemory("a buffer has more elements than can be addressed");
    }
  }
  return strides;
}

Layout dense_layout(Shape shape, int element_bytes, Backend backend) {
  Layout layout;
  layout.order.resize(shape.size());
  std::iota(layout.order.begin(), layout.order.end(), 0);
  layout.packed = shape.empty() ? 0 : 1;
  layout.alignment = backend == Backend::Cpu ? 1 : kDeviceAlignment;
  if (shape.size() < 2) return layout;

  // Padding rows as short as a pixel would multiply the memory, and the time of every copy.
  const int64_t row_bytes = int64_t{shape[0].extent} * element_bytes;
  const int64_t padding = -row_bytes & (kDeviceAlignment - 1);
  double rows = 1;
  for (size_t d = 1; d < shape.size(); ++d) rows *= shape[d].extent;
  if (rows < (3 * padding > row_bytes ? kManyPaddedRows : kManyRows)) return layout;
  if (shape[0].extent <= kMostInterleavedChannels && shape[1].extent >= kShortestPixelRow) {
    layout.packed = 2;
  } else if (padding > 0 && row_bytes < kLineBytes) {
    layout.alignment = 1;
  }
  return layout;
}

Layout natural_layout(const RawBuffer& buffer, Backend backend) {
  const Shape shape = buffer.shape();
  Layout layout = dense_layout(shape, buffer.type().bytes(), backend);
  if (layout.packed == 2 && !is_packed_as(layout, shape)) layout = {layout.order, 1, 1};

  for (size_t channel = 1; channel < shape.size() && !is_packed_as(layout, shape); ++channel) {
    Layout interleaved = layout;
    const auto first = interleaved.order.begin();
    std::rotate(first, first + channel, first + channel + 1);
    interleaved.packed = 2;
    if (shape[channel].extent <= kMostInterleavedChannels && is_packed_as(interleaved, shape)) {
      layout = interleaved;
    }
  }

  // Scalar loads from the caller's device memory cost less than a copy of it on every call.
  if (placement_class(buffer) != 0 &&
      !strides_in_place(layout, layout.alignment, shape, buffer.type().bytes(),
                        Storage::address_bits(buffer))) {
    layout.alignment = 1;
    if (!is_packed_as(layout, shape)) layout.packed = 0;
  }
  return layout;
}

int placement_class(const RawBuffer& buffer) {
  if (!buffer.defined() || Storage::of(buffer).kind() != Storage::Kind::LentDevice) return 0;
  return Storage::address_bits(buffer) % kDeviceAlignment == 0 ? 1 : 2;
}

void make_dense(std::vector<Dimension>& region, const std::vector<int>& order) {
  int64_t stride = 1;
  for (size_t level = 0; level < region.size(); ++level) {
    Dimension& dimension = region[order.empty() ? level : order[level]];
    dimension.stride = stride;
    if (__builtin_mul_overflow(stride, std::max(dimension.extent, 1), &stride))
      throw OutOfMemory("an output has more elements than can be addressed");
  }
}

}  // namespace bromide::rt
