// The untyped array that the runtime works on. Buffer<T> in buffer.h is the typed view of it.
#pragma once

#include <bromide/type.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace bromide {

namespace rt {
class Storage;
}

/// One axis of a buffer. The stride counts elements and may be zero or negative.
struct Dimension {
  int32_t min = 0;
  int32_t extent = 0;
  int64_t stride = 0;
};

/// A shape over shared storage: copies and crops see the same elements.
///
/// Storage that the buffer owns knows where its newest copy is, so host access is always current.
/// Lent host memory is uploaded on every call and written back before the call completes.
class RawBuffer {
 public:
  RawBuffer() = default;

  /// Zeroed and dense, with mins of 0. `order` lists the dimensions from innermost to outermost;
  /// by default the first is innermost. Throws RuntimeError for impossible sizes.
  RawBuffer(Type type, const std::vector<int>& extents, const std::vector<int>& order = {});

  /// Lends host memory. `data` is the element at the mins; `keep_alive` is held while it is in use.
  RawBuffer(Type type, void* data, std::vector<Dimension> shape,
            std::shared_ptr<void> keep_alive = nullptr);

  bool defined() const { return storage_ != nullptr; }
  Type type() const { return type_; }
  int dimensions() const { return static_cast<int>(shape_.size()); }
  const std::vector<Dimension>& shape() const { return shape_; }
  size_t number_of_elements() const;

  /// The element at the mins. Both wait for work in flight and fetch newer data from the device;
  /// `mutable_host` also marks the host as holding the newest copy.
  const void* host() const;
  void* mutable_host();

  /// Views of the same storage.
  RawBuffer cropped(int dimension, int min, int extent) const;
  RawBuffer translated(int dimension, int offset) const;
  RawBuffer sliced(int dimension, int position) const;
  RawBuffer permuted(const std::vector<int>& old_dimensions) const;

  /// A dense copy with the same mins, laid out in `order`.
  RawBuffer copy(const std::vector<int>& order = {}) const;
  /// Copies the elements whose coordinates both buffers have.
  void copy_from(const RawBuffer& source);

 private:
  friend class rt::Storage;

  Type type_;
  std::vector<Dimension> shape_;
  std::shared_ptr<rt::Storage> storage_;
  int64_t offset_bytes_ = 0;
};

}  // namespace bromide
