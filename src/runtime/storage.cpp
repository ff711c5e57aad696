#include "runtime/storage.h"

#include <bromide/error.h>

#include "runtime/strided.h"

namespace bromide {
namespace rt {

Storage::Storage(Backend, uint64_t, std::shared_ptr<void>) {
  throw RuntimeError("device memory cannot be lent");
}

uint64_t Storage::next_id() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

bool Storage::may_overlap(const RawBuffer& a, const RawBuffer& b) {
  const auto distance = reinterpret_cast<intptr_t>(b.host_) - reinterpret_cast<intptr_t>(a.host_);
  return rt::may_overlap(a.shape(), a.type().bytes(), b.shape(), b.type().bytes(), distance);
}

void Storage::copy(RawBuffer& to, const RawBuffer& from) {
  const CopyLoops loops(to.shape(), strides_of(to.shape()), strides_of(from.shape()),
                        to.type().bytes());
  copy_on_host(loops, static_cast<char*>(to.mutable_host()), static_cast<const char*>(from.host()));
}

}  // namespace rt

void RawBuffer::acquire(rt::HostAccess) const {}
int RawBuffer::copy_to_host() const { return 0; }
int RawBuffer::copy_to_device(Backend) const { return 0; }
int RawBuffer::device_sync() const { return 0; }
int RawBuffer::device_free() const { return 0; }
void RawBuffer::set_host_dirty(bool) const {}
bool RawBuffer::host_dirty() const { return true; }
bool RawBuffer::device_dirty() const { return false; }
bool RawBuffer::has_device_allocation() const { return false; }

}  // namespace bromide
