#include "runtime/storage.h"

#include <bromide/error.h>

#include <algorithm>

#include "runtime/claims.h"
#include "runtime/flow.h"

namespace bromide::rt {
namespace {

/// Enough for a few layouts or crops in turn, without holding a copy of every crop ever used.
constexpr size_t kKeptMirrors = 4;

size_t slot_of(const Context& context) { return static_cast<size_t>(context.info().backend); }

bool mirrors_view(const Mirror& mirror, Shape view, int64_t offset_bytes) {
  const auto same = [](const Dimension& a, const Dimension& b) {
    return a.extent == b.extent && a.stride == b.stride;
  };
  return mirror.offset_bytes == offset_bytes &&
         std::equal(mirror.shape.begin(), mirror.shape.end(), view.begin(), view.end(), same);
}

bool overlap(const Mirror& a, const Mirror& b) {
  return may_overlap(a.shape, a.element_bytes, b.shape, b.element_bytes,
                     b.offset_bytes - a.offset_bytes);
}

}  // namespace

Storage::Storage(size_t bytes) : kind_(Kind::Owned), owned_(bytes), host_(owned_.data()) {}

Storage::Storage(char* lent, std::shared_ptr<void> keep_alive)
    : kind_(Kind::LentHost), host_(lent), keep_alive_(std::move(keep_alive)) {}

Storage::Storage(Backend backend, uint64_t address, std::shared_ptr<void> keep_alive, size_t bytes)
    : kind_(Kind::LentDevice),
      backend_(backend),
      keep_alive_(std::move(keep_alive)),
      access_(HostAccess::None) {
  lent_device_.handle = address;
  lent_device_.bytes = bytes;
  lent_device_.lent = true;
}

Storage::Storage(Backend backend, const std::shared_ptr<Memory>& memory)
    : Storage(backend, memory->handle, memory, memory->bytes) {
  memory->lent = true;
  device_memory_ = memory.get();
}

Storage::Storage(std::shared_ptr<CopyDevice> device, uint64_t address)
    : Storage(Backend::Cpu, address, nullptr) {
  kind_ = Kind::Remote;
  remote_ = std::move(device);
}

Storage::~Storage() {
  wait_for_claims(*this, true);
  for (size_t slot = 0; slot < kBackends; ++slot) {
    Context* context = Context::if_open(static_cast<Backend>(slot));
    if (context != nullptr && in_flight(*context)) context->finish_quietly();
  }
}

uint64_t Storage::next_id() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

void Storage::keep_view(RawBuffer& kept, const RawBuffer& view, bool borrow) {
  kept = view;
  Storage& storage = view.storage();
  if (borrow && storage.owned_.data() == nullptr && !storage.keep_alive_) {
    kept.storage_ = std::shared_ptr<Storage>(std::shared_ptr<void>(), &storage);
  }
}

Placement Storage::home(const RawBuffer& view) {
  const Storage& storage = view.storage();
  const Address address = !storage.is_on_host()
                              ? Address{storage.device_memory_, view.offset_bytes_}
                              : Address::of_host(view.host_);
  return {address, strides_of(view.shape())};
}

uint64_t Storage::address_bits(const RawBuffer& view) {
  const Storage& storage = view.storage();
  if (storage.is_on_host()) return reinterpret_cast<uintptr_t>(view.host_);
  const uint64_t base = storage.backend_ == Backend::OpenCL ? 0 : storage.lent_device_.handle;
  return base + static_cast<uint64_t>(view.offset_bytes_);
}

bool Storage::may_overlap(const RawBuffer& a, const RawBuffer& b) {
  const Storage &first = a.storage(), &second = b.storage();
  if (first.backend_ != second.backend_ || first.remote_ != second.remote_) return false;
  if (first.backend_ == Backend::OpenCL &&
      first.lent_device_.handle != second.lent_device_.handle) {
    return false;
  }
  if (&first != &second && first.kind_ == Kind::Owned && second.kind_ == Kind::Owned) return false;
  return rt::may_overlap(a.shape(), a.type().bytes(), b.shape(), b.type().bytes(),
                         static_cast<int64_t>(address_bits(b) - address_bits(a)));
}

void Storage::copy(RawBuffer& to, const RawBuffer& from) {
  Storage &target = to.storage(), &source = from.storage();
  const bool is_remote = target.remote_ || source.remote_;
  if (!target.is_on_host() && !source.is_on_host() &&
      (is_remote || target.backend_ != source.backend_)) {
    return copy(to, from.copy(to.storage_order()));
  }
  source.is_on_host() ? source.acquire_host(HostAccess::Read) : wait_for_claims(source, false);
  target.is_on_host() ? target.acquire_host(HostAccess::Write) : wait_for_claims(target, true);
  Context& context = Context::of(target.is_on_host() ? source.backend_ : target.backend_);
  if (is_remote) {
    Flow flow(context);
    flow.add_copy(target.remote_ ? *target.remote_ : *source.remote_, home(to), home(from),
                  to.shape(), to.type().bytes(), {});
    return flow.run();
  }
  transfer(context, home(to), home(from), to.shape(), to.type().bytes());
  context.finish();
}

void Storage::restrict_host(HostAccess most) {
  if (access_.load(std::memory_order_relaxed) > most) access_ = most;
}

void Storage::wait_for(std::array<uint64_t, kBackends>& tickets) {
  for (size_t slot = 0; slot < kBackends; ++slot) {
    if (tickets[slot] != 0) Context::of(static_cast<Backend>(slot)).wait(tickets[slot]);
    tickets[slot] = 0;
  }
}

void Storage::write_back(const Mirror* except) {
  for (const std::shared_ptr<Mirror>& mirror : mirrors_) {
    if (mirror->state != Mirror::State::Newest || mirror.get() == except) continue;
    Context& context = *mirror->context;
    wait_for(reading_);
    context.finish();  // Only so that the kernels' time is not counted as the copy's.
    const Placement host{Address::of_host(host_ + mirror->offset_bytes), strides_of(mirror->shape)};
    transfer(context, host, mirror->placement(), mirror->shape, mirror->element_bytes);
    const TimeTotal::Scope timing(context.copy_time);
    context.finish();
    mirror->state = Mirror::State::Current;
  }
}

void Storage::acquire_host(HostAccess access) {
  if (!is_on_host()) {
    throw RuntimeError(
        "this buffer is lent device memory, which the host cannot reach; use copy()");
  }
  if (access_.load(std::memory_order_acquire) >= access) return;
  wait_for_claims(*this, access == HostAccess::Write);
  const std::lock_guard lock(mutex_);
  if (failure_ && !WithinCall::is_active()) {
    has_failure_ = false;
    const std::shared_ptr<Failure> failure = std::move(failure_);
    if (!failure->reported.exchange(true)) failure->raise();
  }
  wait_for(writing_);
  write_back(nullptr);
  if (access == HostAccess::Write) {
    wait_for(reading_);
    for (const std::shared_ptr<Mirror>& mirror : mirrors_) mirror->state = Mirror::State::Stale;
    passed_unchanged_ = false;
  }
  access = std::min(access, failure_ ? HostAccess::None : access_left_by_claims(*this));
  if (access_ < access) access_ = access;
}

void Storage::expose_host() {
  acquire_host(HostAccess::Write);
  const std::lock_guard lock(mutex_);
  mirrors_.clear();
  kind_ = Kind::LentHost;
}

void Storage::keep(const std::shared_ptr<Mirror>& mirror) {
  if (std::find(mirrors_.begin(), mirrors_.end(), mirror) != mirrors_.end()) return;
  mirrors_.push_back(mirror);
}

std::shared_ptr<Mirror> Storage::mirror(const RawBuffer& view, Context& context,
                                        const Strides& strides, bool filled) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Mirror> mirror;
  for (const std::shared_ptr<Mirror>& known : mirrors_) {
    if (known->context == &context && known->strides == strides &&
        mirrors_view(*known, view.shape(), view.offset_bytes_)) {
      mirror = known;
    }
  }
  if (!mirror) {
    // Calls in progress hold the mirrors that they use, so any may go once it is written back.
    std::erase_if(mirrors_, [](const auto& old) {
      return old->state == Mirror::State::Stale && old.use_count() == 1;
    });
    if (mirrors_.size() >= kKeptMirrors) {
      if (mirrors_.front()->state == Mirror::State::Newest) write_back(nullptr);
      mirrors_.front()->state = Mirror::State::Stale;
      mirrors_.erase(mirrors_.begin());
    }
    mirror = std::make_shared<Mirror>();
    mirror->context = &context;
    mirror->strides = strides;
    mirror->shape = view.shape();
    mirror->element_bytes = view.type().bytes();
    mirror->offset_bytes = view.offset_bytes_;
    mirror->memory =
        context.pool().take(byte_range(view.shape(), strides, mirror->element_bytes).size());
    keep(mirror);
  }
  if (filled && mirror->state == Mirror::State::Stale) fill(*mirror, view);
  return mirror;
}

void Storage::fill(Mirror& mirror, const RawBuffer& view) {
  Context& context = *mirror.context;
  const Mirror* twin = nullptr;
  bool host_is_current = true;
  for (const std::shared_ptr<Mirror>& other : mirrors_) {
    if (other->state == Mirror::State::Stale) continue;
    if (other->context == &context && mirrors_view(*other, view.shape(), mirror.offset_bytes)) {
      twin = other.get();
    }
    if (other->state == Mirror::State::Newest && overlap(*other, mirror)) host_is_current = false;
  }
  if (twin == nullptr) {
    if (!host_is_current) write_back(nullptr);
    wait_for(writing_);
  }
  restrict_host(HostAccess::Read);
  transfer(context, mirror.placement(), twin != nullptr ? twin->placement() : home(view),
           mirror.shape, mirror.element_bytes, context.reached(mirror.memory->ticket));
  mirror.memory->ticket = context.ticket();
  if (twin != nullptr) twin->memory->ticket = mirror.memory->ticket.load();
  if (twin == nullptr) reading_[slot_of(context)] = mirror.memory->ticket;
  mirror.state = Mirror::State::Current;
}

std::shared_ptr<Mirror> Storage::find_mirror(const RawBuffer& view, const Context& context,
                                             Mirror::State least) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Mirror>& mirror : mirrors_) {
    if (mirror->context == &context && mirror->state >= least &&
        mirrors_view(*mirror, view.shape(), view.offset_bytes_)) {
      return mirror;
    }
  }
  return nullptr;
}

std::vector<std::shared_ptr<Mirror>> Storage::newest_mirrors() {
  const std::lock_guard lock(mutex_);
  wait_for(reading_);
  std::vector<std::shared_ptr<Mirror>> newest = mirrors_;
  std::erase_if(newest, [](const auto& mirror) { return mirror->state != Mirror::State::Newest; });
  return newest;
}

void Storage::note_equal(Mirror& mirror) {
  const std::lock_guard lock(mutex_);
  restrict_host(HostAccess::Read);
  mirror.state = Mirror::State::Current;
}

void Storage::commit(const std::shared_ptr<Mirror>& mirror) {
  const std::lock_guard lock(mutex_);
  restrict_host(HostAccess::None);
  for (const std::shared_ptr<Mirror>& other : mirrors_) {
    if (other == mirror || other->state == Mirror::State::Stale || !overlap(*other, *mirror)) {
      continue;
    }
    // Its elements outside the new mirror must not be lost, nor land on top of it later.
    if (other->state == Mirror::State::Newest &&
        !mirrors_view(*other, mirror->shape, mirror->offset_bytes)) {
      write_back(mirror.get());
    }
    other->state = Mirror::State::Stale;
  }
  keep(mirror);
  mirror->state = Mirror::State::Newest;
}

void Storage::abandon(Mirror& mirror) {
  const std::lock_guard lock(mutex_);
  if (mirror.state == Mirror::State::Current) mirror.state = Mirror::State::Stale;
}

void Storage::hold(Context& context, bool written) {
  const std::lock_guard lock(mutex_);
  (written ? writing_ : reading_)[slot_of(context)] = context.ticket();
  restrict_host(written ? HostAccess::None : HostAccess::Read);
}

void Storage::note_passing() {
  const std::lock_guard lock(mutex_);
  restrict_host(HostAccess::Read);
  passed_unchanged_ = true;
}

void Storage::note_claim(bool writes) {
  const std::lock_guard lock(mutex_);
  restrict_host(writes ? HostAccess::None : HostAccess::Read);
}

ByteRange Storage::bytes_of(const RawBuffer& view) {
  const ByteRange range = byte_range(view.shape(), strides_of(view.shape()), view.type().bytes());
  return {range.begin + view.offset_bytes_, range.end + view.offset_bytes_};
}

void Storage::note_outcome(const RawBuffer& view, const std::shared_ptr<Failure>& failure) {
  if (!failure && !has_failure_) return;
  const std::lock_guard lock(mutex_);
  const ByteRange range = bytes_of(view);
  if (!failure_ || failure_->reported ||
      (range.begin <= failed_bytes_.begin && failed_bytes_.end <= range.end)) {
    failure_ = failure;
    failed_bytes_ = range;
  } else if (failure) {
    failed_bytes_ = {std::min(failed_bytes_.begin, range.begin),
                     std::max(failed_bytes_.end, range.end)};
  }
  has_failure_ = failure_ != nullptr;
}

std::shared_ptr<Failure> Storage::failure_of(const RawBuffer& view) {
  if (!has_failure_) return nullptr;
  const std::lock_guard lock(mutex_);
  const ByteRange range = bytes_of(view);
  const bool overlaps = range.begin < failed_bytes_.end && failed_bytes_.begin < range.end;
  return failure_ && overlaps && !failure_->reported ? failure_ : nullptr;
}

bool Storage::in_flight(Context& context) {
  const std::lock_guard lock(mutex_);
  return !context.reached(std::max(reading_[slot_of(context)], writing_[slot_of(context)]));
}

void Storage::wait_for_devices() {
  wait_for_claims(*this, true);
  const std::lock_guard lock(mutex_);
  wait_for(writing_);
  wait_for(reading_);
  for (const std::shared_ptr<Mirror>& mirror : mirrors_) mirror->context->finish();
}

void Storage::drop_mirrors() {
  wait_for_claims(*this, true);
  const std::lock_guard lock(mutex_);
  write_back(nullptr);
  for (const std::shared_ptr<Mirror>& mirror : mirrors_) mirror->state = Mirror::State::Stale;
  mirrors_.clear();
}

void Storage::declare_host_newest(const RawBuffer& view) {
  wait_for_claims(*this, true);
  const std::lock_guard lock(mutex_);
  passed_unchanged_ = false;
  for (const std::shared_ptr<Mirror>& mirror : mirrors_) {
    if (rt::may_overlap(mirror->shape, mirror->element_bytes, view.shape(), view.type().bytes(),
                        view.offset_bytes_ - mirror->offset_bytes)) {
      mirror->state = Mirror::State::Stale;
    }
  }
}

bool Storage::has_mirror_in(Mirror::State least) {
  const std::lock_guard lock(mutex_);
  return std::any_of(mirrors_.begin(), mirrors_.end(),
                     [least](const auto& mirror) { return mirror->state >= least; });
}

}  // namespace bromide::rt
