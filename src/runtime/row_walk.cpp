#include <bromide/buffer_visit.h>
#include <bromide/error.h>

#include "support/text.h"

namespace bromide::detail {

RowWalk::RowWalk(const RawBuffer& buffer, int rank)
    : shape_(buffer.shape().begin(), buffer.shape().begin() + rank) {
  for (const int dimension : buffer.storage_order()) {
    if (dimension < rank) order_.push_back(dimension);
  }
  for (const Dimension& dimension : shape_) {
    position_.push_back(dimension.min);
    done_ = done_ || dimension.extent == 0;
  }
  done_ = done_ || !buffer.defined();
  if (rank == 0) {
    position_.push_back(0);
  } else {
    inner_ = static_cast<size_t>(order_[0]);
    row_length_ = shape_[inner_].extent;
  }
}

void RowWalk::next() {
  for (size_t level = 1; level < order_.size(); ++level) {
    const Dimension& dimension = shape_[order_[level]];
    int& coordinate = position_[order_[level]];
    if (coordinate - dimension.min < dimension.extent - 1) {
      ++coordinate;
      return;
    }
    coordinate = dimension.min;
  }
  done_ = true;
}

ptrdiff_t RowWalk::start_in(const RawBuffer& buffer) const {
  int64_t start = 0;
  for (size_t d = 0; d < shape_.size(); ++d) {
    start += (int64_t{position_[d]} - shape_[d].min) * buffer.shape()[d].stride;
  }
  return static_cast<ptrdiff_t>(start);
}

ptrdiff_t RowWalk::step_in(const RawBuffer& buffer) const {
  return shape_.empty() ? 1 : static_cast<ptrdiff_t>(buffer.shape()[inner_].stride);
}

void RowWalk::require_region(const RawBuffer& other) const {
  bool same = other.shape().size() == shape_.size();
  for (size_t d = 0; same && d < shape_.size(); ++d) {
    same = other.shape()[d].min == shape_[d].min && other.shape()[d].extent == shape_[d].extent;
  }
  if (!same) {
    throw RuntimeError(concat("for_each_value needs buffers of one region, but that of '",
                              other.name(), "' differs from the first's; crop them alike"));
  }
}

}  // namespace bromide::detail
