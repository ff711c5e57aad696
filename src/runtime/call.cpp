#include "runtime/call.h"

#include <bromide/error.h>

#include "support/text.h"

namespace bromide::rt {

void Call::bind(CallArguments arguments) {
  arguments_.assign(executor_.bundle().arguments, arguments);
  bound_ = &cache_.find(arguments_);
  if (bound_->valid) return;

  ByPlace<int64_t> limits;
  for (const Place place : kPlaces) {
    limits[place] = executor_.context(place).info().max_allocation_bytes;
  }
  Binding& binding = bound_->binding;
  rt::bind(executor_.bundle(), executor_.target(), arguments_, limits, scratch_, binding);
  executor_.library().resolve(*binding.plan, binding.kernels, binding.launches);
  bound_->replayers.resize(binding.commands.size());
  for (Replayer& replayer : bound_->replayers) replayer.note_new_binding();
  bound_->valid = true;
}

Placement Call::placement(int resource, Place place) const {
  return {addresses_[resource][place], bound_->binding.resources[resource].at[place].strides};
}

void Call::bring_in() {
  Binding& binding = bound_->binding;
  const int arguments = static_cast<int>(arguments_.buffers.size());
  under_way_ = true;
  mirrors_.resize(arguments_.buffers.size());
  addresses_.resize(binding.resources.size());

  for (const Place place : kPlaces) {
    for (const int64_t bytes : binding.blocks[place]) {
      arena_[place].push_back(executor_.context(place).pool().take(bytes));
    }
    for (int i = 0; i < static_cast<int>(binding.resources.size()); ++i) {
      const Residence& residence = binding.resources[i].at[place];
      if (!residence.used) continue;
      if (residence.kind == Residence::Kind::Arena) {
        const Address address{arena_[place][residence.block].get(), residence.offset};
        addresses_[i][place] = place == Place::Host ? Address::of_host(address.pointer()) : address;
      } else if (i >= arguments) {
        addresses_[i][place] = executor_.constant(i - arguments, place);
      }
    }
  }
  for (int i = 0; i < arguments; ++i) {
    if (arguments_.buffers[i] != nullptr) bring_in_argument(i);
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

void Call::bring_in_argument(int index) {
  const RawBuffer& buffer = *arguments_.buffers[index];
  Storage& storage = Storage::of(buffer);
  const Resource& resource = bound_->binding.resources[index];
  Context& device = executor_.context(Place::Device);
  const bool lent_device = storage.kind() == Storage::Kind::LentDevice;
  if (lent_device && storage.backend() != executor_.target().backend) {
    throw RuntimeError(concat("'", *resource.name, "' is ", backend_name(storage.backend()),
                              " memory, but the program runs on ", device.info().name,
                              "; pass a copy() of it"));
  }

  for (const Place place : kPlaces) {
    const Residence& residence = resource.at[place];
    if (!residence.used) continue;
    if (residence.kind == Residence::Kind::Mirror) {
      mirrors_[index] = storage.mirror(buffer, device, residence.strides, residence.filled);
      addresses_[index][place] = mirrors_[index]->placement().address;
      argument_copies_ = argument_copies_ || (residence.filled && storage.in_flight(device));
    } else {
      bring_in_from_home(index, place);
    }
  }
  // Host kernels must not overwrite what is still being uploaded.
  if (resource.written && resource.at[Place::Host].used && resource.at[Place::Device].filled) {
    host_copies_ = true;
  }
}

void Call::bring_in_from_home(int index, Place place) {
  const RawBuffer& buffer = *arguments_.buffers[index];
  Storage& storage = Storage::of(buffer);
  const Resource& resource = bound_->binding.resources[index];
  const Residence& residence = resource.at[place];
  const bool lent_device = storage.kind() == Storage::Kind::LentDevice;
  if (!lent_device) storage.acquire_host(resource.written ? HostAccess::Write : HostAccess::Read);
  if (residence.kind == Residence::Kind::Home) {
    addresses_[index][place] = Storage::home(buffer).address;
  } else if (residence.filled) {
    transfer(executor_.context(Place::Device), placement(index, place), Storage::home(buffer),
             buffer.shape(), buffer.type().bytes());
    if (place == Place::Host && lent_device) host_copies_ = true;
  }
}

void Call::wait_for_host_memory() {
  if (std::exchange(host_copies_, false)) executor_.context(Place::Device).finish();
}

void Call::run(Queue& queue) {
  Binding& binding = bound_->binding;
  Context& device = executor_.context(Place::Device);
  for (size_t i = 0; i < binding.commands.size(); ++i) {
    const Command& command = binding.commands[i];
    if (command.kind == Command::Kind::Transfer) {
      run_transfer(command);
    } else if (command.place == Place::Device) {
      bound_->replayers[i].issue(device.device(), queue, binding, command);
      queue.flush();
    } else {
      wait_for_host_memory();
      Queue& host = executor_.context(Place::Host).queue();
      for (int at = 0; at < command.count; ++at) host.launch(binding.launches[command.first + at]);
    }
  }
}

void Call::run_transfer(const Command& command) {
  Context& device = executor_.context(Place::Device);
  const int index = command.first;
  const Placement to = placement(index, command.place);
  const Placement from = placement(index, other_place(command.place));
  host_copies_ = true;
  if (index < static_cast<int>(arguments_.buffers.size())) {
    const RawBuffer& buffer = *arguments_.buffers[index];
    return transfer(device, to, from, buffer.shape(), buffer.type().bytes());
  }
  const TimeTotal::Scope timing(device.copy_time);
  const int64_t bytes = bound_->binding.resources[index].at[command.place].bytes;
  device.queue().copy({to.address, from.address, static_cast<size_t>(bytes)});
}

void Call::bring_out(bool blocking) {
  // The host's arena goes back to a pool that knows nothing of the device's queue.
  wait_for_host_memory();
  for (int i = 0; i < static_cast<int>(arguments_.buffers.size()); ++i) {
    if (arguments_.buffers[i] != nullptr) bring_out_argument(i);
  }
  wait_for_host_memory();
  Context& device = executor_.context(Place::Device);
  if (argument_copies_) blocking ? device.finish() : device.queue().flush();
  under_way_ = false;
}

void Call::bring_out_argument(int index) {
  const RawBuffer& buffer = *arguments_.buffers[index];
  Storage& storage = Storage::of(buffer);
  const Resource& resource = bound_->binding.resources[index];
  Context& device = executor_.context(Place::Device);
  const bool lent_device = storage.kind() == Storage::Kind::LentDevice;
  const Residence& on_device = resource.at[Place::Device];

  if (resource.written) {
    const Place newest = on_device.current ? Place::Device : Place::Host;
    const Residence::Kind kind = resource.at[newest].kind;
    if (kind == Residence::Kind::Mirror) return storage.commit(mirrors_[index]);
    if (mirrors_[index]) storage.acquire_host(HostAccess::Write);
    if (kind == Residence::Kind::Arena) {
      transfer(device, Storage::home(buffer), placement(index, newest), buffer.shape(),
               buffer.type().bytes());
      if (newest == Place::Host && lent_device) host_copies_ = true;
    }
  }
  if (lent_device || (on_device.used && on_device.kind != Residence::Kind::Mirror)) {
    storage.hold(device, resource.written);
    argument_copies_ = true;
  }
}

void Call::release() {
  if (under_way_) {
    executor_.context(Place::Device).finish_quietly();
    for (size_t i = 0; i < mirrors_.size(); ++i) {
      if (mirrors_[i] && bound_->binding.resources[i].written) {
        Storage::of(*arguments_.buffers[i]).abandon(*mirrors_[i]);
      }
    }
  }
  under_way_ = host_copies_ = argument_copies_ = false;
  mirrors_.clear();
  for (const Place place : kPlaces) arena_[place].clear();
  arguments_.release();
}

}  // namespace bromide::rt
