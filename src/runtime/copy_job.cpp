// Copies in the background.
#include <bromide/error.h>
#include <bromide/memory.h>

#include "runtime/claims.h"
#include "runtime/flow.h"
#include "runtime/jit.h"
#include "runtime/layout.h"
#include "runtime/storage.h"
#include "support/text.h"

namespace bromide {
namespace {

using namespace rt;

class CopyJob final : public ClaimingJob {
 public:
  /// Without `from`, it moves the newest copy of `to` to `where`.
  static Event start(const RawBuffer& to, const RawBuffer* from, Backend where,
                     const std::vector<Event>& after) {
    const auto job = std::make_shared<CopyJob>();
    job->where_ = where;
    job->expect_views(2);
    job->to_ = &job->add_view(to, from != nullptr ? Claim::Write : Claim::Move);
    if (from != nullptr) job->from_ = &job->add_view(*from, Claim::Read);
    job->ClaimingJob::start(after);
    return Event(job);
  }

 private:
  Progress advance(Turn& turn) override {
    if (!planned_) {
      if (turn.role == Turn::Role::Submitter) return Progress::Blocked;
      turn.expect_delay();
      planned_ = true;
      const WithinCall within;
      from_ != nullptr ? plan_copy() : where_ == Backend::Cpu ? plan_download() : plan_upload();
    }
    const Progress progress = flow_ ? flow_->advance(turn) : Progress::Done;
    if (progress != Progress::Done) return progress;
    for (const std::shared_ptr<Mirror>& mirror : mirrors_) Storage::of(*to_).note_equal(*mirror);
    return progress;
  }

  void let_go() noexcept override {
    flow_.reset();
    mirrors_.clear();
    ClaimingJob::let_go();
  }

  void add(Context& context, const Placement& to, const Placement& from, Shape shape,
           bool is_idle) {
    if (!flow_) flow_.emplace(context);
    const int bytes = to_->type().bytes();
    flow_->add_copy(way_of_copy(context, to, from, shape, bytes), to, from, shape, bytes,
                    is_idle ? Clock() : flow_->add_fence());
  }

  void plan_copy() {
    Storage &target = Storage::of(*to_), &source = Storage::of(*from_);
    if (target.is_on_host() == source.is_on_host()) {
      RawBuffer to = *to_;
      return Storage::copy(to, Storage::may_overlap(to, *from_) ? from_->copy() : *from_);
    }
    target.is_on_host() ? target.acquire_host(HostAccess::Write)
                        : source.acquire_host(HostAccess::Read);
    const Storage& device = target.is_on_host() ? source : target;
    Context& context = Context::of(device.backend());
    if (device.remote() == nullptr)
      return add(context, Storage::home(*to_), Storage::home(*from_), to_->shape(), false);
    flow_.emplace(context).add_copy(*device.remote(), Storage::home(*to_), Storage::home(*from_),
                                    to_->shape(), to_->type().bytes(), {});
  }

  void plan_upload() {
    Storage& storage = Storage::of(*to_);
    Context& context = Context::of(where_);
    if (storage.kind() != Storage::Kind::Owned ||
        storage.find_mirror(*to_, context, Mirror::State::Current))
      return;
    storage.acquire_host(HostAccess::Read);
    const Layout layout = natural_layout(*to_, where_);
    const Strides strides =
        strides_for_copy(layout, layout.alignment, to_->shape(), to_->type().bytes());
    const Mirror& mirror = *mirrors_.emplace_back(storage.mirror(*to_, context, strides, false));
    add(context, mirror.placement(), Storage::home(*to_), mirror.shape,
        context.reached(mirror.memory->ticket));
  }

  void plan_download() {
    Storage& storage = Storage::of(*to_);
    mirrors_ = storage.newest_mirrors();
    const auto elsewhere = [this](const auto& mirror) {
      return mirror->context != mirrors_[0]->context;
    };
    if (std::any_of(mirrors_.begin(), mirrors_.end(), elsewhere)) {
      mirrors_.clear();
      return storage.acquire_host(HostAccess::Read);
    }
    for (const std::shared_ptr<Mirror>& mirror : mirrors_) {
      const Placement host{Address::of_host(storage.host() + mirror->offset_bytes),
                           strides_of(mirror->shape)};
      add(*mirror->context, host, mirror->placement(), mirror->shape,
          mirror->context->reached(mirror->memory->ticket));
    }
  }

  const RawBuffer *to_ = nullptr, *from_ = nullptr;
  Backend where_ = Backend::Cpu;
  bool planned_ = false;
  std::optional<Flow> flow_;
  std::vector<std::shared_ptr<Mirror>> mirrors_;
};

}  // namespace

Event copy_async(const RawBuffer& to, const RawBuffer& from, const std::vector<Event>& after) {
  const auto describe = [](const RawBuffer& buffer) {
    Storage::of(buffer);
    return concat(buffer.type(), "[",
                  join(buffer.shape(), ", ", [](const Dimension& d) { return d.extent; }), "]");
  };
  if (describe(to) != describe(from)) {
    throw RuntimeError(concat("a buffer of ", describe(from), " cannot be copied to one of ",
                              describe(to), "; crop or convert it first"));
  }
  return CopyJob::start(to, &from, Backend::Cpu, after);
}

Event copy_to_device_async(const RawBuffer& buffer, Backend backend,
                           const std::vector<Event>& after) {
  return CopyJob::start(buffer, nullptr, backend, after);
}

Event copy_to_host_async(const RawBuffer& buffer, const std::vector<Event>& after) {
  return CopyJob::start(buffer, nullptr, Backend::Cpu, after);
}

}  // namespace bromide
