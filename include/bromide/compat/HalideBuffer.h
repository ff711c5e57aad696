// Halide::Runtime::Buffer: a bromide::Buffer that can be passed as a halide_buffer_t pointer. It
// needs only the runtime library.
#pragma once

#include <bromide/buffer.h>

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "HalideRuntime.h"

namespace Halide::Runtime {

inline constexpr int AnyDims = -1;

template <typename T = void, int Dims = AnyDims, int InClassDimensions = 4>
class Buffer : public bromide::Buffer<T, Dims> {
  using Base = bromide::Buffer<T, Dims>;

 public:
  using Base::Base;
  Buffer() = default;
  Buffer(const Base& other) : Base(other) {}
  /// Borrows the host memory that `raw` describes.
  explicit Buffer(const halide_buffer_t& raw) : Base(raw.type, raw.host, raw.dimensions, raw.dim) {}

  /// Valid until this Buffer changes its shape or is destroyed. Like Halide's, its host memory
  /// needs `copy_to_host` after a call and `set_host_dirty` after a write; access through the
  /// Buffer needs neither.
  halide_buffer_t* raw_buffer() const {
    if (!this->defined()) return nullptr;
    std::shared_ptr<Description> known = std::atomic_load(&description_);
    if (known && known->source.same_as(*this)) return &known->raw;
    const std::shared_ptr<Description> fresh = describe();
    return std::atomic_compare_exchange_strong(&description_, &known, fresh) ? &fresh->raw
                                                                             : &known->raw;
  }
  operator halide_buffer_t*() const { return raw_buffer(); }

  // These give a Buffer of this class where the base gives its own.
#define BROMIDE_REWRAP(method)             \
  template <typename... Args>              \
  auto method(const Args&... args) const { \
    return rewrap(Base::method(args...));  \
  }
  BROMIDE_REWRAP(cropped)
  BROMIDE_REWRAP(translated)
  BROMIDE_REWRAP(transposed)
  BROMIDE_REWRAP(sliced)
  BROMIDE_REWRAP(embedded)
  BROMIDE_REWRAP(copy)
  BROMIDE_REWRAP(copy_to_planar)
  BROMIDE_REWRAP(copy_to_interleaved)
  BROMIDE_REWRAP(as_const)
#undef BROMIDE_REWRAP
  Buffer cropped(const std::vector<std::pair<int, int>>& region) const {
    return Base::cropped(region);
  }
  Buffer translated(const std::vector<int>& offsets) const { return Base::translated(offsets); }
  Buffer transposed(const std::vector<int>& order) const { return Base::transposed(order); }
  template <typename Other, int OtherDims = Dims>
  auto as() const {
    return rewrap(Base::template as<Other, OtherDims>());
  }
  template <typename... Args>
  static Buffer make_scalar(const Args&... args) {
    return Base::make_scalar(args...);
  }
  template <typename... Args>
  static Buffer make_interleaved(const Args&... args) {
    return Base::make_interleaved(args...);
  }
  static Buffer make_with_shape_of(const bromide::RawBuffer& model) {
    return Base::make_with_shape_of(model);
  }

 private:
  struct Description {
    bromide::RawBuffer source;
    std::shared_ptr<bromide_buffer> handle;
    std::vector<halide_dimension_t> dimensions;
    halide_buffer_t raw;
  };

  template <typename Other, int OtherDims>
  static Buffer<Other, OtherDims> rewrap(const bromide::Buffer<Other, OtherDims>& buffer) {
    return buffer;
  }

  std::shared_ptr<Description> describe() const {
    auto made = std::make_shared<Description>();
    made->source = *this;
    made->handle = bromide::share_with_c(*this);
    for (int d = 0; d < this->dimensions(); ++d)
      made->dimensions.emplace_back(this->min(d), this->extent(d), this->stride(d));
    auto* host = static_cast<uint8_t*>(const_cast<void*>(this->host()));
    made->raw = {0,
                 nullptr,
                 host,
                 0,
                 this->type(),
                 this->dimensions(),
                 made->dimensions.data(),
                 made->handle.get()};
    return made;
  }

  mutable std::shared_ptr<Description> description_;
};

}  // namespace Halide::Runtime

template <typename T, int Dims>
struct bromide::detail::HalideView<bromide::Buffer<T, Dims>> {
  using View = Halide::Runtime::Buffer<T, Dims>;

  static View* of(const bromide::Buffer<T, Dims>& buffer, std::shared_ptr<void>& kept) {
    std::shared_ptr<void> known = std::atomic_load(&kept);
    if (!known || !static_cast<View*>(known.get())->same_as(buffer)) {
      const std::shared_ptr<void> fresh = std::make_shared<View>(RawBuffer(buffer));
      if (std::atomic_compare_exchange_strong(&kept, &known, fresh)) known = fresh;
    }
    return static_cast<View*>(known.get());
  }
};
