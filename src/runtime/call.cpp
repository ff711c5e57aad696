#include "runtime/call.h"

#include <bromide/error.h>

#include "runtime/dispatcher.h"

namespace bromide::rt {
namespace {

/// Beyond this, graphs for each strip would take longer to build than they can save.
constexpr size_t kMostPartsToReplay = 32;

}  // namespace

Placement Call::placement(int resource, Place place) const {
  return {addresses_[resource][place], binding().resources[resource].at[place].strides};
}

MemoryPool::Block Call::take_host_block(int64_t bytes, bool is_copied) {
  if (is_copied) {
    try {
      return device().pinned_pool().take(bytes);
    } catch (const OutOfMemory&) {
      // Ordinary memory is only slower.
    }
  }
  return executor_.context(Place::Host).pool().take(bytes);
}

void Call::take_arenas() {
  const bool pins = binding().is_mixed() && binding().moved_bytes > 0 &&
                    !device().info().shares_host_memory && executor_.pinning_pays(manner_);
  for (int turn = 0; turn < bound_->ring; ++turn) {
    for (const int64_t bytes : bound_->blocks[Place::Host])
      arena_[Place::Host].push_back(take_host_block(bytes, pins));
    for (const int64_t bytes : bound_->blocks[Place::Device])
      arena_[Place::Device].push_back(device().pool().take(bytes));
  }
}

void Call::lodge(const Binding& binding) {
  for (int i = 0; i < argument_count(); ++i) {
    const Resource& resource = binding.resources[i];
    lodgings_[i].written = lodgings_[i].written || resource.written;
    for (const Place place : kPlaces) {
      if (resource.at[place].used && !std::exchange(lodgings_[i].found[place], true))
        lodge_argument(i, place, resource);
    }
  }
}

void Call::lodge_argument(int index, Place place, const Resource& resource) {
  const RawBuffer& buffer = *arguments_.buffers[index];
  Storage& storage = Storage::of(buffer);
  const Residence& residence = resource.at[place];
  Lodging& lodging = lodgings_[index];
  Address& address = lodging.address[place];
  if (residence.kind == Residence::Kind::Mirror) {
    lodging.mirror = storage.mirror(buffer, device(), residence.strides, residence.filled);
    address = lodging.mirror->placement().address;
    argument_copies_ = argument_copies_ || (residence.filled && storage.in_flight(device()));
    return;
  }
  const bool written = is_output(index);
  if (storage.is_on_host()) storage.acquire_host(written ? HostAccess::Write : HostAccess::Read);
  if (place == Place::Device && !written && storage.kind() == Storage::Kind::Owned)
    storage.note_passing();
  address = Storage::home(buffer).address;
  if (residence.kind == Residence::Kind::Wrapped) {
    lodging.wrapped = device().device().wrap(address.pointer(), buffer.size_in_bytes(), written);
    address = {lodging.wrapped.get(), 0};
  } else if (residence.kind == Residence::Kind::Kept) {
    lodging.kept[place] = executor_.context(place).pool().take(residence.bytes);
    address = place == Place::Host ? Address::of_host(lodging.kept[place]->host)
                                   : Address{lodging.kept[place].get(), 0};
    router_.add_kept(index, place, {address, residence.strides});
  }
}

/// Gives each resource its address, and each launch those of its buffers.
void Call::locate(Binding& binding, int turn, const StreamScratch::Blocks& device_arena) {
  addresses_.resize(binding.resources.size());
  for (const Place place : kPlaces) {
    const StreamScratch::Blocks& arena = place == Place::Host ? arena_[place] : device_arena;
    for (int i = 0; i < static_cast<int>(binding.resources.size()); ++i) {
      const Residence& residence = binding.resources[i].at[place];
      if (!residence.used) continue;
      Address& address = addresses_[i][place];
      if (residence.kind == Residence::Kind::Arena) {
        const Memory& block = *arena[turn * bound_->blocks[place].size() + residence.block];
        address = (place == Place::Host ? Address::of_host(block.host) : Address{&block, 0}) +
                  residence.offset;
      } else if (i >= argument_count()) {
        address = executor_.constant(i - argument_count(), place);
      } else {
        const RawBuffer& buffer = *arguments_.buffers[i];
        address = lodgings_[i].address[place] +
                  window_offset(buffer, binding.window(i, buffer), residence.strides);
      }
    }
  }
  for (const Command& command : binding.commands) {
    for (int i = command.first; i < command.first + command.count; ++i) {
      const std::span<const Access> accesses = binding.accesses_of(binding.launches[i]);
      LaunchArg* arg = binding.args.data() + (accesses.data() - binding.accesses.data());
      for (const Access& access : accesses) {
        if (access.resource >= 0) arg->buffer = addresses_[access.resource][command.place];
        ++arg;
      }
    }
  }
}

void Call::bring_in() {
  Binding& binding = this->binding();
  under_way_ = true;
  lodgings_.resize(arguments_.buffers.size());
  take_arenas();
  lodge(binding);
  locate(binding, 0, arena_[Place::Device]);
  started_ = true;
  for (int i = 0; i < argument_count(); ++i) {
    const Resource& resource = binding.resources[i];
    // Host kernels must not overwrite what is still being uploaded.
    if (resource.written && resource.at[Place::Host].used && resource.at[Place::Device].filled)
      host_copies_ = true;
    for (const Place place : kPlaces) {
      if (resource.at[place].kind != Residence::Kind::Arena || !resource.at[place].filled) continue;
      const RawBuffer& buffer = *arguments_.buffers[i];
      const Shape window = binding.window(i, buffer);
      transfer(device(), placement(i, place), home_of_window(buffer, window), window,
               buffer.type().bytes());
      if (place == Place::Host && !Storage::of(buffer).is_on_host()) host_copies_ = true;
    }
  }
}

void Call::wait_for_host_memory() {
  if (std::exchange(host_copies_, false)) device().finish();
}

void Call::run(Queue& queue) {
  Part& part = bound_->parts[0];
  Binding& binding = part.binding;
  for (size_t i = 0; i < binding.commands.size(); ++i) {
    const Command& command = binding.commands[i];
    if (command.kind == Command::Kind::Transfer) {
      run_transfer(command);
    } else if (command.place == Place::Device) {
      issue_launches(device().device(), queue, binding, command, &part.replayers[i]);
      queue.flush();
    } else {
      wait_for_host_memory();
      Queue& host = executor_.context(Place::Host).queue();
      for (int at = 0; at < command.count; ++at) host.launch(binding.launches[command.first + at]);
    }
  }
}

void Call::run_transfer(const Command& command) {
  const int index = command.first;
  const Placement to = placement(index, command.place);
  const Placement from = placement(index, other_place(command.place));
  host_copies_ = true;
  if (index < argument_count()) {
    const RawBuffer& buffer = *arguments_.buffers[index];
    return transfer(device(), to, from, binding().window(index, buffer), buffer.type().bytes());
  }
  const TimeTotal::Scope timing(device().copy_time);
  const int64_t bytes = binding().resources[index].at[command.place].bytes;
  device().queue().copy({to.address, from.address, static_cast<size_t>(bytes)});
}

void Call::bring_out(bool blocking) {
  // The host's arena goes back to a pool that knows nothing of the device's queue.
  wait_for_host_memory();
  for (int i = 0; i < argument_count(); ++i) {
    if (arguments_.buffers[i] != nullptr) bring_out_argument(i);
  }
  wait_for_host_memory();
  if (executor_.target().backend != Backend::Cpu) {
    const uint64_t ticket = device().ticket();
    for (const MemoryPool::Block& block : arena_[Place::Device]) block->ticket = ticket;
    for (const Lodging& lodging : lodgings_) {
      if (lodging.mirror) lodging.mirror->memory->ticket = ticket;
    }
  }
  if (argument_copies_) blocking ? device().finish() : device().queue().flush();
  under_way_ = false;
}

void Call::bring_out_argument(int index) {
  const RawBuffer& buffer = *arguments_.buffers[index];
  Storage& storage = Storage::of(buffer);
  const Resource& resource = binding().resources[index];
  const Lodging& lodging = lodgings_[index];
  const bool lent_device = storage.kind() == Storage::Kind::LentDevice;
  const Residence& on_device = resource.at[Place::Device];

  if (resource.written) {
    const Place newest = resource.newest();
    const Residence::Kind kind = resource.at[newest].kind;
    storage.note_outcome(buffer, nullptr);
    if (kind == Residence::Kind::Mirror) return storage.commit(lodging.mirror);
    if (lodging.mirror) storage.acquire_host(HostAccess::Write);
    if (kind == Residence::Kind::Wrapped) device().queue().publish(*lodging.wrapped);
    if (kind == Residence::Kind::Arena) {
      const Shape window = binding().window(index, buffer);
      transfer(device(), home_of_window(buffer, window), placement(index, newest), window,
               buffer.type().bytes());
      if (newest == Place::Host && lent_device) host_copies_ = true;
    }
  }
  if (lent_device || (on_device.used && on_device.kind != Residence::Kind::Mirror)) {
    storage.hold(device(), resource.written);
    argument_copies_ = true;
  }
}

Flow& Call::start_flow() {
  under_way_ = true;
  lodgings_.resize(arguments_.buffers.size());
  take_arenas();
  router_.start(arguments_, bound_->ring);
  for (size_t i = 0; i < bound_->parts.size(); ++i) {
    Part& part = bound_->parts[i];
    const auto turn = static_cast<int>(i % bound_->ring);
    lodge(part.binding);
    locate(part.binding, turn, arena_[Place::Device]);
    router_.add_part(part, turn, addresses_, bound_->parts.size() <= kMostPartsToReplay);
  }
  for (const Lodging& lodging : lodgings_) {
    if (lodging.wrapped && lodging.written) flow_.add_publication(*lodging.wrapped);
  }
  started_ = true;
  return flow_;
}

void Call::end_flow() {
  for (int i = 0; i < argument_count(); ++i) {
    if (!lodgings_[i].written) continue;
    Storage& storage = Storage::of(*arguments_.buffers[i]);
    storage.note_outcome(*arguments_.buffers[i], nullptr);
    if (!lodgings_[i].mirror) continue;
    if (binding().resources[i].newest() == Place::Device) {
      storage.commit(lodgings_[i].mirror);
    } else {
      storage.acquire_host(HostAccess::Write);
    }
  }
  under_way_ = false;
}

void Call::release() {
  if (under_way_) {
    device().finish_quietly();
    for (size_t i = 0; i < lodgings_.size(); ++i) {
      if (lodgings_[i].mirror && lodgings_[i].written)
        Storage::of(*arguments_.buffers[i]).abandon(*lodgings_[i].mirror);
    }
  }
  under_way_ = host_copies_ = argument_copies_ = false;
  lodgings_.clear();
  // Last first, so that the next call gets the same blocks in the same order.
  for (const Place place : kPlaces) {
    while (!arena_[place].empty()) arena_[place].pop_back();
  }
  arguments_.release();
  const bool started = std::exchange(started_, false);
  if (!std::exchange(counted_, false)) return;
  if (started) ++device().flows_ended;
  --device().flows;
  wake_waiters();
}

}  // namespace bromide::rt
