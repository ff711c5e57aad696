// The untyped array that the runtime works on. Buffer<T> in buffer.h is the typed view of it.
#pragma once

#include <bromide/device.h>
#include <bromide/type.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace bromide {

namespace rt {
class Storage;

/// What the host may do with a storage's memory without waiting or copying.
enum class HostAccess : uint8_t { None, Read, Write };
}  // namespace rt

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

  /// Lends memory of the selected CUDA device. The host reaches it only by `copy` and `copy_from`.
  static RawBuffer from_cuda(Type type, uint64_t address, std::vector<Dimension> shape,
                             std::shared_ptr<void> keep_alive = nullptr);

  /// The shape that the first constructor would give.
  static std::vector<Dimension> dense_shape(const std::vector<int>& extents,
                                            const std::vector<int>& order = {});

  bool defined() const { return storage_ != nullptr; }
  Type type() const { return type_; }
  int dimensions() const { return static_cast<int>(shape_.size()); }
  const std::vector<Dimension>& shape() const { return shape_; }
  /// Throws RuntimeError if there is no such dimension.
  const Dimension& shape(int dimension) const {
    if (dimension < 0 || dimension >= dimensions()) refuse_dimension(dimension);
    return shape_[static_cast<size_t>(dimension)];
  }
  size_t number_of_elements() const;
  /// From the lowest element's first byte to the highest element's last.
  size_t size_in_bytes() const;
  /// The dimensions from the smallest stride to the largest.
  std::vector<int> storage_order() const;

  /// All views of one storage share a name. Until it is set it is "buffer" and a serial number.
  std::string name() const;
  bool has_name() const;
  void set_name(const std::string& name);
  /// Equal for the views of one storage, and never reused within a process.
  uint64_t storage_id() const;
  /// Whether both are the same view of the same storage.
  bool same_as(const RawBuffer& other) const;

  /// The element at the mins. Both wait for work in flight and fetch newer data from the device;
  /// `mutable_host` also marks the host as holding the newest copy.
  const void* host() const {
    if (!allows(rt::HostAccess::Read)) acquire(rt::HostAccess::Read);
    return host_;
  }
  void* mutable_host() {
    if (!allows(rt::HostAccess::Write)) acquire(rt::HostAccess::Write);
    return host_;
  }

  /// Views of the same storage.
  RawBuffer cropped(int dimension, int min, int extent) const;
  RawBuffer translated(int dimension, int offset) const;
  RawBuffer sliced(int dimension, int position) const;
  RawBuffer permuted(const std::vector<int>& old_dimensions) const;
  /// With a new dimension of extent 1.
  RawBuffer embedded(int dimension, int position) const;

  /// A dense copy with the same mins, laid out in `order`.
  RawBuffer copy(const std::vector<int>& order = {}) const;
  /// Copies the elements whose coordinates both buffers have.
  void copy_from(const RawBuffer& source);
  /// Sets every element to the `type().bytes()` bytes at `element`.
  void fill_bytes(const void* element);

  /// These move data early, or wait for it. None is needed for right results. They return 0.
  int copy_to_host() const;
  int copy_to_device(Backend backend) const;
  int device_sync() const;
  /// Fetches newer data, then releases the device's copy.
  int device_free() const;
  /// Needed only after writing through a pointer that was kept from before a call.
  void set_host_dirty(bool dirty = true) const;
  bool host_dirty() const;
  bool device_dirty() const;
  bool has_device_allocation() const;

 protected:
  /// Throws RuntimeError unless the elements are of `type` (if given) and the rank is `rank` (if
  /// not negative).
  void require(const Type* type, int rank) const;
  [[noreturn]] void refuse_coordinates(size_t count) const;

 private:
  friend class rt::Storage;

  bool allows(rt::HostAccess access) const {
    return access_ != nullptr && access_->load(std::memory_order_acquire) >= access;
  }
  void acquire(rt::HostAccess access) const;
  void attach(std::shared_ptr<rt::Storage> storage, int64_t offset_bytes);
  rt::Storage& storage() const;
  [[noreturn]] void refuse_dimension(int dimension) const;

  Type type_;
  std::vector<Dimension> shape_;
  std::shared_ptr<rt::Storage> storage_;
  int64_t offset_bytes_ = 0;
  // Both lie in the storage. They are kept here so that element access stays inline.
  const std::atomic<rt::HostAccess>* access_ = nullptr;
  void* host_ = nullptr;
};

}  // namespace bromide
