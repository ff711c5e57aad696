#include "runtime/router.h"

#include "runtime/storage.h"

namespace bromide::rt {

int64_t window_offset(const RawBuffer& buffer, Shape window, const Strides& strides) {
  int64_t elements = 0;
  for (size_t d = 0; d < window.size(); ++d)
    elements += (int64_t{window[d].min} - buffer.shape()[d].min) * strides[d];
  return elements * buffer.type().bytes();
}

Placement home_of_window(const RawBuffer& buffer, Shape window) {
  const Placement home = Storage::home(buffer);
  return {home.address + window_offset(buffer, window, home.strides), home.strides};
}

void Router::start(const CheckedArguments& arguments, int ring) {
  arguments_ = &arguments;
  flow_.clear();
  fence_ = flow_.add_fence();
  turns_.assign(static_cast<size_t>(ring), {});
  kept_.assign(arguments.buffers.size(), {});
  homes_.resize(arguments.buffers.size());
}

/// What must come before the first use of memory from a pool.
Clock Router::start_of(const Memory* memory) const {
  return memory != nullptr && !device_.reached(memory->ticket) ? fence_ : Clock();
}

void Router::reset(Usage& usage, const Clock& written) {
  usage.read = {};
  usage.written = written;
  usage.touched = true;
  usage.is_read = false;
  usage.earlier_reads.clear();
}

Router::Usage& Router::home_usage(int argument) {
  Usage& usage = homes_[argument];
  if (usage.touched) return usage;
  // The main queue may have work on lent device memory, or an upload of what is to be overwritten.
  const Resource& resource = binding_->resources[argument];
  const Residence& on_device = resource.at[Place::Device];
  const bool is_queued =
      Storage::of(*arguments_->buffers[argument]).kind() == Storage::Kind::LentDevice ||
      (resource.written && on_device.filled && on_device.kind == Residence::Kind::Mirror);
  reset(usage, is_queued ? fence_ : Clock());
  return usage;
}

Router::Usage& Router::usage(int resource, Place place) {
  const Residence& residence = binding_->resources[resource].at[place];
  if (residence.kind == Residence::Kind::Home && resource < std::ssize(homes_))
    return home_usage(resource);
  Usage& usage = usages_[resource][place];
  if (usage.touched) return usage;
  if (residence.kind != Residence::Kind::Arena) {
    reset(usage, residence.kind == Residence::Kind::Kept ? kept_[resource][place]
                 : place == Place::Device                ? fence_
                                                         : Clock());
    return usage;
  }
  Clock start = start_ | start_of(addresses_[resource][place].memory);
  // With one lane of kernels, their order already keeps apart what shares memory.
  for (size_t i = 0;
       (binding_->is_mixed() || binding_->has_lanes) && i < binding_->resources.size(); ++i) {
    const Usage& other = usages_[i][place];
    if (other.touched && share_memory(residence, binding_->resources[i].at[place]))
      start |= other.read | other.written;
  }
  reset(usage, start);
  return usage;
}

Clock Router::prerequisites(const Access& access, Place place) {
  Usage& memory = usage(access.resource, place);
  if (!access.writes) return memory.written;
  // A transfer moves all the elements, so it cannot be overtaken.
  const Resource& resource = binding_->resources[access.resource];
  const auto lead = static_cast<size_t>(resource.at[other_place(place)].used ? 0 : resource.lead);
  if (lead > 0 && std::exchange(memory.is_read, false)) memory.earlier_reads.push_back(memory.read);
  if (lead == 0 || !access.overtakes) return memory.written | memory.read;
  const size_t writes = memory.earlier_reads.size();
  return writes > lead ? memory.written | memory.earlier_reads[writes - 1 - lead] : memory.written;
}

void Router::note(const Access& access, Place place, const Clock& end) {
  Usage& memory = usage(access.resource, place);
  (access.writes ? memory.written : memory.read) |= end;
  memory.is_read = memory.is_read || !access.writes;
  end_ |= end;
}

Placement Router::placement(int resource, Place place) const {
  return {addresses_[resource][place], binding_->resources[resource].at[place].strides};
}

Placement Router::home_window(int argument) const {
  const RawBuffer& buffer = *arguments_->buffers[argument];
  return home_of_window(buffer, binding_->window(argument, buffer));
}

Clock Router::copy_argument(int argument, const Placement& to, const Placement& from, Shape shape,
                            const Clock& after) {
  const RawBuffer& buffer = *arguments_->buffers[argument];
  const int bytes = buffer.type().bytes();
  if (CopyDevice* remote = Storage::of(buffer).remote())
    return flow_.add_copy(*remote, to, from, shape, bytes, after);
  return flow_.add_copy(way_of_copy(device_, to, from, shape, bytes), to, from, shape, bytes,
                        after);
}

void Router::add_kept(int argument, Place place, const Placement& kept) {
  const RawBuffer& buffer = *arguments_->buffers[argument];
  const Clock after = Storage::of(buffer).kind() == Storage::Kind::LentDevice
                          ? fence_
                          : start_of(kept.address.memory);
  kept_[argument][place] =
      copy_argument(argument, kept, Storage::home(buffer), buffer.shape(), after);
}

void Router::copy(int resource, const Placement& to, Usage& target, const Placement& from,
                  Usage& source) {
  const Clock after = source.written | target.written | target.read;
  Clock end;
  if (resource < std::ssize(homes_)) {
    end = copy_argument(resource, to, from,
                        binding_->window(resource, *arguments_->buffers[resource]), after);
  } else {
    end = flow_.add_bytes(to.address, from.address,
                          binding_->resources[resource].at[Place::Host].bytes, after);
  }
  source.read |= end;
  target.written |= end;
  end_ |= end;
}

void Router::add_transfer(const Command& command) {
  const int resource = command.first;
  const Place to = command.place, from = other_place(to);
  Usage& source = usage(resource, from);
  copy(resource, placement(resource, to), usage(resource, to), placement(resource, from), source);
}

/// Those of a device go together, so that they can be a graph.
void Router::add_launches(const Command& command, Replayer* replayer) {
  const int together = command.place == Place::Device ? command.count : 1;
  for (int first = command.first; first < command.first + command.count; first += together) {
    const auto for_each_access = [&](FunctionRef<void(const Access&)> visit) {
      for (int i = first; i < first + together; ++i) {
        for (const Access& access : binding_->accesses_of(binding_->launches[i])) {
          if (access.resource >= 0) visit(access);
        }
      }
    };
    Clock after;
    for_each_access([&](const Access& access) { after |= prerequisites(access, command.place); });
    const Clock end =
        command.place == Place::Device
            ? flow_.add_launches(*binding_, command, replayer, after)
            : flow_.add_host_launch(binding_->launches[first],
                                    binding_->plan->kernels[binding_->kernels[first]].lane, after);
    for_each_access([&](const Access& access) { note(access, command.place, end); });
  }
}

void Router::add_part(Part& part, int turn, std::span<const ByPlace<Address>> addresses,
                      bool replays) {
  Binding& binding = *(binding_ = &part.binding);
  addresses_ = addresses;
  start_ = end_ = turns_[turn];
  if (usages_.size() < binding.resources.size()) usages_.resize(binding.resources.size());
  for (ByPlace<Usage>& usage : usages_)
    usage[Place::Host].touched = usage[Place::Device].touched = false;
  for (Usage& usage : homes_) usage.touched = false;

  for (int i = 0; i < std::ssize(homes_); ++i) {
    for (const Place place : kPlaces) {
      const Residence& residence = binding.resources[i].at[place];
      if (residence.kind != Residence::Kind::Arena || !residence.filled) continue;
      copy(i, placement(i, place), usage(i, place), home_window(i), home_usage(i));
    }
  }
  for (size_t i = 0; i < binding.commands.size(); ++i) {
    const Command& command = binding.commands[i];
    if (command.kind == Command::Kind::Transfer) {
      add_transfer(command);
    } else {
      add_launches(command, replays ? &part.replayers[i] : nullptr);
    }
  }
  for (int i = 0; i < std::ssize(homes_); ++i) {
    const Resource& resource = binding.resources[i];
    if (!resource.written) continue;
    const Place newest = resource.newest();
    if (resource.at[newest].kind != Residence::Kind::Arena) continue;
    copy(i, home_window(i), home_usage(i), placement(i, newest), usage(i, newest));
  }
  turns_[turn] = end_;
}

}  // namespace bromide::rt
