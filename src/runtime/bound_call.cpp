#include "runtime/bound_call.h"

#include <algorithm>

#include "runtime/storage.h"
#include "runtime/trace.h"

namespace bromide::rt {
namespace {

constexpr size_t kKeptBindings = 8;

/// Everything about a buffer that binding looks at.
void append_key(const RawBuffer& buffer, Housing housing, std::vector<int64_t>& key) {
  const Storage::Kind kind = Storage::of(buffer).kind();
  const uint64_t address = Storage::address_bits(buffer);
  const uint64_t unit = kind == Storage::Kind::LentDevice ? 256
                        : housing == Housing::Wrapped     ? kWrapAlignment
                                                          : buffer.type().bytes();
  key.push_back(static_cast<int64_t>(address % unit) << 12 |
                static_cast<int>(Storage::of(buffer).backend()) << 8 |
                static_cast<int>(housing) << 4 | static_cast<int>(kind));
  for (const Dimension& dimension : buffer.shape()) {
    key.push_back(int64_t{dimension.min} << 32 | dimension.extent);
    key.push_back(dimension.stride);
  }
}

}  // namespace

void Replayer::issue(Device& device, Queue& queue, Binding& binding, const Command& command) {
  const std::span<const Launch> launches(&binding.launches[command.first], command.count);
  // A first call should not wait for a graph that there may be no second call to use.
  const bool recurs = std::exchange(issued_, true);
  if (!recurs || !device.has_graphs() || command.count == 1 || command.count > kMostLaunches) {
    for (const Launch& launch : launches) queue.launch(launch);
    return;
  }
  if (!checked_) check_structure(binding, command);
  if (graph_) {
    graph_->update(launches);
  } else {
    graph_ = device.record(launches);
  }
  queue.replay(*graph_);
}

void Replayer::check_structure(Binding& binding, const Command& command) {
  const std::span<Launch> launches(&binding.launches[command.first], command.count);
  candidate_.compute(binding, command);
  const auto same = [](const Kernel* kernel, const Launch& launch) {
    return kernel == launch.kernel;
  };
  if (!(candidate_ == dependencies_) ||
      !std::equal(kernels_.begin(), kernels_.end(), launches.begin(), launches.end(), same)) {
    graph_.reset();
    dependencies_ = candidate_;
    kernels_.clear();
    for (const Launch& launch : launches) kernels_.push_back(launch.kernel);
  }
  for (int i = 0; i < command.count; ++i) launches[i].after = dependencies_.of(i);
  checked_ = true;
}

void issue_launches(Device& device, Queue& queue, Binding& binding, const Command& command,
                    Replayer* replayer) {
  if (replayer != nullptr && !is_tracing()) return replayer->issue(device, queue, binding, command);
  for (int i = 0; i < command.count; ++i) queue.launch(binding.launches[command.first + i]);
}

BoundCall& BindingCache::find(const CheckedArguments& arguments, Cutting cutting) {
  shapes_.assign(1, static_cast<int64_t>(cutting));
  scalars_.clear();
  for (size_t i = 0; i < arguments.buffers.size(); ++i) {
    if (arguments.buffers[i] != nullptr) {
      append_key(*arguments.buffers[i], arguments.housing[i], shapes_);
    } else {
      scalars_.push_back(arguments.values[i].scalar);
    }
  }

  // New scalars replace the old ones, whose graphs will most likely still serve.
  auto found = std::find_if(entries_.begin(), entries_.end(),
                            [this](const auto& entry) { return entry->shapes == shapes_; });
  if (found == entries_.end()) {
    if (entries_.size() == kKeptBindings) entries_.pop_back();
    found = entries_.insert(entries_.end(), std::make_unique<BoundCall>());
    (*found)->shapes = shapes_;
  }
  std::rotate(entries_.begin(), found, found + 1);
  BoundCall& entry = *entries_.front();
  if (entry.scalars != scalars_) {
    entry.valid = false;
    entry.scalars = scalars_;
  }
  return entry;
}

}  // namespace bromide::rt
