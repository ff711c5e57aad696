// How a call is to run: whole or in strips, and on the main queue or as a flow.
#include <bromide/error.h>

#include "runtime/call.h"
#include "runtime/jit.h"
#include "runtime/strips.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

/// Smaller buffers are copied in about the time that it takes to arrange anything cleverer.
constexpr size_t kLargeBytes = 64 << 10;

constexpr size_t kBulkBytes = 2 << 20;

bool has_remote_buffer(CallArguments arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const RawBuffer* buffer = arguments[i].buffer();
    if (buffer != nullptr && Storage::of(*buffer).remote() != nullptr) return true;
  }
  return false;
}

bool can_wrap(Device& device, const RawBuffer& buffer, bool written) {
  const ByteRange range =
      byte_range(buffer.shape(), strides_of(buffer.shape()), buffer.type().bytes());
  const auto bytes = static_cast<size_t>(range.size());
  // A driver may write all of it back, gaps included.
  const bool has_gaps = buffer.number_of_elements() * buffer.type().bytes() != bytes;
  return range.begin == 0 && bytes >= kLargeBytes && bytes % kWrapAlignment == 0 &&
         !(written && has_gaps) && device.can_wrap(Storage::home(buffer).address.pointer(), bytes);
}

}  // namespace

bool crosses_in_bulk(CallArguments arguments) {
  const RawBuffer* last = arguments.size() > 0 ? arguments[arguments.size() - 1].buffer() : nullptr;
  const bool is_lent = last != nullptr && Storage::of(*last).kind() == Storage::Kind::LentHost;
  return has_remote_buffer(arguments) || (is_lent && last->size_in_bytes() >= kBulkBytes);
}

bool may_need_strips(CallArguments arguments, Backend backend) {
  if (has_remote_buffer(arguments) || has_memory_limit(backend) || strips_asked_for() > 1)
    return true;
  return backend != Backend::Cpu && crosses_in_bulk(arguments);
}

bool Call::is_output(int index) const {
  return executor_.bundle().arguments[index].kind == ArgumentInfo::Kind::Output;
}

/// Whether an owned buffer had better stay on the host, in a call that leaves its results there.
bool Call::passes(int index) const {
  const RawBuffer& buffer = *arguments_.buffers[index];
  Storage& storage = Storage::of(buffer);
  return is_output(index) || (!storage.has_passed_unchanged() &&
                              !storage.find_mirror(buffer, device(), Mirror::State::Current));
}

void Call::choose_housing() {
  const bool wraps = device().info().shares_host_memory && !device().pool().is_limited();
  if (executor_.target().backend == Backend::Cpu || (!wraps && !manner_.delivers)) return;
  for (int i = 0; i < argument_count(); ++i) {
    const RawBuffer* buffer = arguments_.buffers[i];
    if (buffer == nullptr || !Storage::of(*buffer).is_on_host()) continue;
    if (Storage::of(*buffer).kind() == Storage::Kind::Owned) {
      if (!manner_.delivers || !passes(i)) continue;
      arguments_.housing[i] = Housing::Passing;
    }
    if (wraps && can_wrap(device().device(), *buffer, is_output(i)))
      arguments_.housing[i] = Housing::Wrapped;
  }
}

void Call::bind(CallArguments arguments, const Manner& manner, bool only_checks) {
  using Outputs = CheckedArguments::Outputs;
  manner_ = manner;
  arguments_.assign(executor_.bundle().arguments, arguments,
                    only_checks ? Outputs::OnlyChecked : Outputs::Given);
  choose_housing();
  bound_ = &cache_.find(arguments_, Cutting::None);
  if (!bound_->valid) bind_whole();
}

void Call::bind_whole() {
  Binders binders{executor_, arguments_, scratch_};
  rt::bind_whole(binders, *bound_);
  for (int i = 0; i < argument_count() && !bound_->parts.empty(); ++i) {
    if (arguments_.buffers[i] == nullptr) continue;
    const Storage& storage = Storage::of(*arguments_.buffers[i]);
    const Resource& resource = binding().resources[i];
    if (storage.remote() != nullptr && resource.at[Place::Device].used) {
      throw RuntimeError(concat("'", *resource.name,
                                "' lies behind a device that only copies, which can feed only "
                                "stages on the CPU; pass a copy() of it"));
    }
    if (storage.kind() == Storage::Kind::LentDevice &&
        storage.backend() != executor_.target().backend) {
      throw RuntimeError(concat("'", *resource.name, "' is ", backend_name(storage.backend()),
                                " memory, but the program runs on ", device().info().name,
                                "; pass a copy() of it"));
    }
  }
  bound_->valid = true;
}

/// What the device's pool has left once the constants are there.
int64_t Call::room() const {
  int64_t room = device().pool().available();
  Constants& constants = executor_.constants();
  for (int i = 0; i < constants.count() && executor_.target().backend != Backend::Cpu; ++i) {
    if (bound_->parts.empty() || binding().resources[argument_count() + i].at[Place::Device].used)
      room -= constants.bytes_to_upload(i);
  }
  return room;
}

bool Call::fits() const {
  if (bound_->parts.empty()) return false;
  const int64_t room = this->room();
  int64_t needed = bound_->device_bytes;
  for (int i = 0; i < argument_count() && needed > room; ++i) {
    const Residence& residence = binding().resources[i].at[Place::Device];
    if (!residence.used || residence.kind != Residence::Kind::Mirror) continue;
    const RawBuffer& buffer = *arguments_.buffers[i];
    const auto mirror = Storage::of(buffer).find_mirror(buffer, device(), Mirror::State::Stale);
    if (mirror && mirror->strides == residence.strides)
      needed -= MemoryPool::rounded(residence.bytes);
  }
  return needed <= 0 || needed <= room;
}

bool Call::is_resident() const {
  if (!fits() || executor_.target().backend == Backend::Cpu || binding().launches_at[Place::Host])
    return false;
  for (int i = 0; i < argument_count(); ++i) {
    const Residence& residence = binding().resources[i].at[Place::Device];
    if (residence.used && residence.kind != Residence::Kind::Mirror &&
        Storage::of(*arguments_.buffers[i]).is_on_host()) {
      return false;
    }
  }
  return true;
}

bool Call::starts_at_once() const {
  if (arguments_.in_place || !fits()) return false;
  for (int i = 0; i < argument_count(); ++i) {
    const RawBuffer* buffer = arguments_.buffers[i];
    if (buffer == nullptr || Storage::of(*buffer).kind() != Storage::Kind::Owned) continue;
    const ByPlace<Residence>& at = binding().resources[i].at;
    const bool mirrored =
        at[Place::Device].kind == Residence::Kind::Mirror && !at[Place::Host].used;
    if (mirrored && (!at[Place::Device].filled ||
                     Storage::of(*buffer).find_mirror(*buffer, device(), Mirror::State::Current))) {
      continue;
    }
    if (buffer->device_dirty() || (mirrored && buffer->size_in_bytes() >= kLargeBytes))
      return false;
  }
  return true;
}

bool Call::repacks_on_device() const {
  for (int i = 0; i < argument_count(); ++i) {
    const Residence& residence = binding().resources[i].at[Place::Device];
    if (residence.used && residence.kind == Residence::Kind::Arena) return true;
  }
  return false;
}

/// Strips overlap the copies of one call. Those of plain copies cannot overlap anything.
bool Call::strips_may_pay() const {
  if (strips_for_speed(executor_, binding()) < 2 || !executor_.can_cut()) return false;
  if (strips_asked_for() > 0) return true;
  int64_t unpinned = 0;
  for (int i = 0; i < argument_count(); ++i) {
    const Residence& residence = binding().resources[i].at[Place::Device];
    if (!residence.used) continue;
    if (residence.kind != Residence::Kind::Arena) {
      if (is_output(i) || residence.kind == Residence::Kind::Wrapped) return false;
      continue;
    }
    const Address home = Storage::home(*arguments_.buffers[i]).address;
    if (home.on_host() && !device().device().is_pinned(home.pointer(), 1))
      unpinned += residence.bytes;
  }
  return unpinned <= binding().moved_bytes / 8 ||
         (device().staging().would_pay_for(unpinned) && device().staging().open());
}

void Call::cut(Cutting cutting) {
  for (int i = 0; i < argument_count(); ++i) {
    const RawBuffer* buffer = arguments_.buffers[i];
    if (buffer == nullptr) continue;
    Storage& storage = Storage::of(*buffer);
    const bool owned = storage.kind() == Storage::Kind::Owned;
    if (owned && cutting == Cutting::ToFit) storage.drop_mirrors();
    arguments_.housing[i] =
        owned && cutting == Cutting::ForSpeed && !passes(i) ? Housing::Usual : Housing::Passing;
  }
  BoundCall& strips = cache_.find(arguments_, cutting);
  Binders binders{executor_, arguments_, scratch_};
  if (cutting == Cutting::ForSpeed) {
    if (!strips.valid) cut_for_speed(binders, binding(), strips);
    if (!strips.parts.empty() && strips.device_bytes <= room()) bound_ = &strips;
    return;
  }
  if (!strips.valid || strips.parts.empty() || strips.device_bytes > room() ||
      strips.device_bytes < room() / 4) {
    cut_to_fit(binders, room(), strips);
  }
  if (strips.parts.empty()) {
    const std::string message = explain_misfit(executor_, *bound_, room(), strips.refusal);
    if (!executor_.can_cut()) throw NeedsStrips(message);
    throw OutOfMemory(message);
  }
  bound_ = &strips;
}

void Call::load_kernels() {
  int launches = 0;
  for (Part& part : bound_->parts) {
    Binding& binding = part.binding;
    launches += static_cast<int>(binding.launches.size());
    if (bound_->has_kernels) continue;
    executor_.kernels().resolve(*binding.plan, binding.kernels, binding.launches);
    part.replayers.resize(binding.commands.size());
    for (Replayer& replayer : part.replayers) replayer.note_new_binding();
  }
  bound_->has_kernels = true;
  executor_.note_launches(launches, static_cast<int>(bound_->parts.size()));
}

bool Call::choose() {
  const bool fits = this->fits() || (device().stream_scratch().release() && this->fits());
  const auto is_remote = [](const RawBuffer* buffer) {
    return buffer != nullptr && Storage::of(*buffer).remote() != nullptr;
  };
  const bool remote = std::any_of(arguments_.buffers.begin(), arguments_.buffers.end(), is_remote);
  // The copies of frames overlap each other's, so strips would only add launches.
  const bool alone = !manner_.in_stream && (!manner_.asynchronous || device().flows == 0);
  if (fits && alone && !manner_.profiles && strips_may_pay()) cut(Cutting::ForSpeed);
  const bool flows =
      !fits || remote || bound_->parts.size() > 1 ||
      (manner_.asynchronous ? !is_resident() : binding().is_mixed() && !manner_.profiles);
  if (flows) {
    counted_ = true;
    if (device().flows++ > 0 && !fits)
      throw OutOfMemory("other calls in flight hold the device's memory");
    if (!fits) cut(Cutting::ToFit);
  }
  load_kernels();
  return flows;
}

}  // namespace bromide::rt
