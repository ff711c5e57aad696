// Shapes and views. What involves a device is in buffer_on_device.cpp.
#include <bromide/error.h>
#include <bromide/raw_buffer.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "runtime/storage.h"
#include "runtime/strided.h"
#include "support/text.h"

namespace bromide {
namespace {

void check_type(Type type) {
  const int bits = type.bits();
  const bool whole_bytes = bits == 8 || bits == 16 || bits == 32 || bits == 64;
  if (!type.is_scalar() || !(whole_bytes || type.is_bool())) {
    throw RuntimeError(concat("a buffer cannot hold elements of type ", type));
  }
}

void check_shape(const std::vector<Dimension>& shape) {
  if (shape.size() > rt::kMaxRank) {
    throw RuntimeError(
        concat("a buffer has at most ", rt::kMaxRank, " dimensions, not ", shape.size()));
  }
  for (size_t d = 0; d < shape.size(); ++d) {
    const int64_t end = int64_t{shape[d].min} + shape[d].extent;
    if (shape[d].extent < 0 || end - 1 > std::numeric_limits<int32_t>::max()) {
      throw RuntimeError(concat("dimension ", d, " of a buffer cannot have the min ", shape[d].min,
                                " and the extent ", shape[d].extent,
                                ": extents are not negative, and coordinates have 32 bits"));
    }
  }
}

void check_permutation(const std::vector<int>& order, size_t rank) {
  bool valid = order.size() == rank;
  for (size_t d = 0; valid && d < rank; ++d) {
    valid = std::count(order.begin(), order.end(), static_cast<int>(d)) == 1;
  }
  if (!valid) {
    throw RuntimeError(concat("the order {", join(order, ", "), "} must name each of a buffer's ",
                              rank, " dimensions once"));
  }
}

rt::ByteRange checked_range(Type type, const std::vector<Dimension>& shape) {
  check_type(type);
  check_shape(shape);
  return rt::byte_range(shape, rt::strides_of(shape), type.bytes());
}

}  // namespace

std::vector<Dimension> RawBuffer::dense_shape(const std::vector<int>& extents,
                                              const std::vector<int>& order) {
  if (!order.empty()) check_permutation(order, extents.size());
  std::vector<Dimension> shape(extents.size());
  int64_t stride = 1;
  for (size_t level = 0; level < extents.size(); ++level) {
    const size_t d = order.empty() ? level : static_cast<size_t>(order[level]);
    shape[d] = {0, extents[d], stride};
    if (__builtin_mul_overflow(stride, std::max(extents[d], 1), &stride)) {
      throw RuntimeError(concat("a buffer of ", join(extents, " x "), " elements is too large"));
    }
  }
  return shape;
}

RawBuffer::RawBuffer(Type type, const std::vector<int>& extents, const std::vector<int>& order)
    : type_(type), shape_(dense_shape(extents, order)) {
  const rt::ByteRange range = checked_range(type, shape_);
  attach(std::make_shared<rt::Storage>(static_cast<size_t>(range.size())), 0);
}

RawBuffer::RawBuffer(Type type, void* data, std::vector<Dimension> shape,
                     std::shared_ptr<void> keep_alive)
    : type_(type), shape_(std::move(shape)) {
  if (checked_range(type, shape_).size() > 0 && data == nullptr) {
    throw RuntimeError("a buffer that has elements cannot be made from a null pointer");
  }
  attach(std::make_shared<rt::Storage>(static_cast<char*>(data), std::move(keep_alive)), 0);
}

RawBuffer RawBuffer::from_cuda(Type type, uint64_t address, std::vector<Dimension> shape,
                               std::shared_ptr<void> keep_alive) {
  if (checked_range(type, shape).size() > 0 && address == 0) {
    throw RuntimeError("a buffer that has elements cannot be made from a null address");
  }
  return rt::Storage::make_view(
      std::make_shared<rt::Storage>(Backend::Cuda, address, std::move(keep_alive)), type,
      std::move(shape), 0);
}

RawBuffer rt::Storage::make_view(std::shared_ptr<Storage> storage, Type type,
                                 std::vector<Dimension> shape, int64_t offset_bytes) {
  checked_range(type, shape);
  RawBuffer buffer;
  buffer.type_ = type;
  buffer.shape_ = std::move(shape);
  if (storage) buffer.attach(std::move(storage), offset_bytes);
  return buffer;
}

void RawBuffer::attach(std::shared_ptr<rt::Storage> storage, int64_t offset_bytes) {
  storage_ = std::move(storage);
  offset_bytes_ = offset_bytes;
  access_ = &storage_->host_access();
  host_ = storage_->host() != nullptr ? storage_->host() + offset_bytes : nullptr;
}

rt::Storage& RawBuffer::storage() const {
  if (!defined()) throw RuntimeError("the buffer is undefined; give it a size or memory first");
  return *storage_;
}

size_t RawBuffer::number_of_elements() const {
  size_t count = defined() ? 1 : 0;
  for (const Dimension& dimension : shape_) count *= static_cast<size_t>(dimension.extent);
  return count;
}

size_t RawBuffer::size_in_bytes() const {
  return static_cast<size_t>(rt::byte_range(shape_, rt::strides_of(shape_), type_.bytes()).size());
}

std::vector<int> RawBuffer::storage_order() const {
  // Of two equal strides, the inner one has a single element.
  const auto rank = [this](int d) {
    return std::pair(std::abs(shape_[d].stride), shape_[d].extent > 1);
  };
  std::vector<int> order;
  for (int d = 0; d < dimensions(); ++d) {
    auto at = order.end();
    while (at != order.begin() && rank(*(at - 1)) > rank(d)) --at;
    order.insert(at, d);
  }
  return order;
}

std::string RawBuffer::name() const {
  if (!defined()) return "undefined";
  return has_name() ? storage_->name() : concat("buffer", storage_->id());
}

bool RawBuffer::has_name() const { return defined() && !storage_->name().empty(); }

void RawBuffer::set_name(const std::string& name) { storage().set_name(name); }

uint64_t RawBuffer::storage_id() const { return defined() ? storage_->id() : 0; }

bool RawBuffer::same_as(const RawBuffer& other) const {
  const auto same = [](const Dimension& a, const Dimension& b) {
    return a.min == b.min && a.extent == b.extent && a.stride == b.stride;
  };
  return storage_ == other.storage_ && offset_bytes_ == other.offset_bytes_ &&
         std::equal(shape_.begin(), shape_.end(), other.shape_.begin(), other.shape_.end(), same);
}

RawBuffer RawBuffer::cropped(int dimension, int min, int extent) const {
  const Dimension old = shape(dimension);
  if (extent < 0 || min < old.min || int64_t{min} + extent > int64_t{old.min} + old.extent) {
    throw RuntimeError(concat("cannot take ", extent, " elements from ", min, " in dimension ",
                              dimension, " of '", name(), "', which has ", old.extent, " from ",
                              old.min));
  }
  RawBuffer view = *this;
  view.shape_[dimension] = {min, extent, old.stride};
  if (!rt::is_empty(view.shape_)) {
    view.attach(storage_, offset_bytes_ + (int64_t{min} - old.min) * old.stride * type_.bytes());
  }
  return view;
}

RawBuffer RawBuffer::translated(int dimension, int offset) const {
  RawBuffer view = *this;
  if (__builtin_add_overflow(shape(dimension).min, offset, &view.shape_[dimension].min)) {
    throw RuntimeError(concat("moving '", name(), "' by ", offset, " overflows its coordinates"));
  }
  check_shape(view.shape_);
  return view;
}

RawBuffer RawBuffer::sliced(int dimension, int position) const {
  RawBuffer view = cropped(dimension, position, 1);
  view.shape_.erase(view.shape_.begin() + dimension);
  return view;
}

RawBuffer RawBuffer::permuted(const std::vector<int>& old_dimensions) const {
  check_permutation(old_dimensions, shape_.size());
  RawBuffer view = *this;
  for (size_t d = 0; d < shape_.size(); ++d) view.shape_[d] = shape_[old_dimensions[d]];
  return view;
}

RawBuffer RawBuffer::embedded(int dimension, int position) const {
  int64_t stride = 1;
  if (dimension != dimensions()) {
    stride = shape(dimension).stride;
  } else if (dimension > 0) {
    stride = shape_.back().stride * shape_.back().extent;
  }
  RawBuffer view = *this;
  view.shape_.insert(view.shape_.begin() + dimension, {position, 1, stride});
  check_shape(view.shape_);
  return view;
}

RawBuffer RawBuffer::copy(const std::vector<int>& order) const {
  if (!defined()) return {};
  std::vector<int> extents;
  for (const Dimension& dimension : shape_) extents.push_back(dimension.extent);
  RawBuffer result(type_, extents, order);
  for (size_t d = 0; d < shape_.size(); ++d) result.shape_[d].min = shape_[d].min;
  result.copy_from(*this);
  return result;
}

void RawBuffer::copy_from(const RawBuffer& source) {
  if (!defined() || !source.defined()) throw RuntimeError("copy_from needs two defined buffers");
  source.require(&type_, dimensions());
  RawBuffer to = *this, from = source;
  for (int d = 0; d < dimensions(); ++d) {
    const Dimension &a = shape_[d], &b = source.shape_[d];
    const int32_t min = std::max(a.min, b.min);
    const int64_t end = std::min(int64_t{a.min} + a.extent, int64_t{b.min} + b.extent);
    if (end <= min) return;
    to = to.cropped(d, min, static_cast<int>(end - min));
    from = from.cropped(d, min, static_cast<int>(end - min));
  }
  rt::Storage::copy(to, rt::Storage::may_overlap(to, from) ? from.copy() : from);
}

void RawBuffer::fill_bytes(const void* element) {
  std::vector<Dimension> everywhere = shape_;
  for (Dimension& dimension : everywhere) dimension.stride = 0;
  copy_from(RawBuffer(type_, const_cast<void*>(element), std::move(everywhere)));
}

void RawBuffer::require(const Type* type, int rank) const {
  if (type != nullptr && *type != type_) {
    throw RuntimeError(
        concat("the buffer '", name(), "' holds ", type_, ", but ", *type, " is needed"));
  }
  if (rank >= 0 && rank != dimensions()) {
    throw RuntimeError(concat("the buffer '", name(), "' has ", dimensions(), " dimensions, but ",
                              rank, " are needed"));
  }
}

void RawBuffer::refuse_coordinates(size_t count) const {
  throw RuntimeError(concat("the buffer '", name(), "' has ", dimensions(),
                            " dimensions, but was given ", count, " coordinates"));
}

void RawBuffer::refuse_dimension(int dimension) const {
  throw RuntimeError(concat("the buffer '", name(), "' has ", dimensions(),
                            " dimensions, so it has no dimension ", dimension));
}

}  // namespace bromide
