#include "runtime/strips.h"

#include <bromide/error.h>

#include <algorithm>

#include "runtime/memory_pool.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

/// Up and down together. A strip of this size takes a GPU's bus several times as long as the host
/// takes to queue it. On the CPU, its windows stay in the cache.
constexpr int64_t kDeviceStripBytes = 6000 << 10, kHostStripBytes = 256 << 10;
/// The bus moves about this much while the host queues a launch.
constexpr int64_t kBytesPerLaunch = 512 << 10;
constexpr int kMostDeviceStrips = 32, kMostHostStrips = 256;
/// One strip on its way in, one being computed, one on its way out, and one to spare.
constexpr int kLongestRing = 4;

Place pool_place(const Executor& executor) {
  return executor.target().backend == Backend::Cpu ? Place::Host : Place::Device;
}

void bind_strip(Binders binders, const Strip& strip, Binding& binding) {
  ByPlace<int64_t> limits;
  for (const Place place : kPlaces)
    limits[place] = binders.executor.context(place).info().max_allocation_bytes;
  const auto bind_with = [&](const Plan* plan) {
    bind(binders.executor.bundle(), binders.executor.target(), binders.arguments, limits,
         binders.scratch, binding, {strip.index, strip.count, plan});
  };
  bind_with(strip.plan);
  if (strip.plan != nullptr) return;
  KernelLibrary& kernels = binders.executor.kernels();
  if (const Plan* other = kernels.replacement_for(*binding.plan, binding.kernels, binding.launches))
    bind_with(other);
}

/// Sizes the arenas so that each holds any part.
void add_up(Place pool, BoundCall& call) {
  for (const Place place : kPlaces) {
    std::vector<int64_t>& blocks = call.blocks[place];
    blocks.clear();
    for (const Part& part : call.parts) {
      const std::vector<int64_t>& own = part.binding.blocks[place];
      if (blocks.size() < own.size()) blocks.resize(own.size());
      for (size_t i = 0; i < own.size(); ++i) blocks[i] = std::max(blocks[i], own[i]);
    }
  }
  call.device_bytes = 0;
  for (const int64_t bytes : call.blocks[pool]) call.device_bytes += call.ring * bytes;
  for (size_t i = 0; i < call.parts[0].binding.windows.size(); ++i) {
    int64_t bytes = 0;
    for (const Part& part : call.parts) {
      const Residence& residence = part.binding.resources[i].at[pool];
      const bool is_whole =
          residence.kind == Residence::Kind::Mirror || residence.kind == Residence::Kind::Kept;
      if (residence.used && is_whole) bytes = MemoryPool::rounded(residence.bytes);
    }
    call.device_bytes += bytes;
  }
}

/// The bytes that its kernels are given, which stand for their work.
double work_of(const Binding& binding, const CheckedArguments& arguments) {
  double work = 0;
  for (const Access& access : binding.accesses) {
    if (access.resource < 0) continue;
    auto bytes = static_cast<double>(binding.resources[access.resource].at[Place::Host].bytes);
    if (access.resource < std::ssize(arguments.buffers)) {
      const RawBuffer& buffer = *arguments.buffers[access.resource];
      bytes = buffer.type().bytes();
      for (const Dimension& dimension : binding.window(access.resource, buffer))
        bytes *= dimension.extent;
    }
    work += bytes;
  }
  return work;
}

class Cutter {
 public:
  Cutter(Binders binders, BoundCall& strips) : binders_(binders), strips_(strips) {
    strips.valid = strips.has_kernels = false;
    strips.refusal.clear();
    const std::vector<ArgumentInfo>& infos = binders.executor.bundle().arguments;
    for (const Plan& plan : binders.executor.target().plans) {
      if (!plan.why_whole.empty()) strips.refusal = plan.why_whole;
      for (size_t i = 0; i < plan.cuts.size(); ++i) {
        if (infos[i].kind != ArgumentInfo::Kind::Output) continue;
        most_ = std::max(most_,
                         binders.arguments.buffers[i]->shape(plan.cuts[i]).extent / kStripGranule);
      }
    }
    if (!binders.executor.can_cut()) {
      if (strips.refusal.empty()) strips.refusal = "it was not compiled for strips";
    } else if (most_ < 2) {
      strips.refusal = concat("its outputs have fewer than ", 2 * kStripGranule,
                              " rows in the dimension that is cut");
    }
  }

  int most() const { return most_; }

  /// Inputs of which a strip needs most are copied once for all.
  void choose_housing(int count) {
    if (!bind_some(count, {count / 2})) return;
    const Binding& binding = strips_.parts[0].binding;
    CheckedArguments& arguments = binders_.arguments;
    for (size_t i = 0; i < arguments.buffers.size(); ++i) {
      if (arguments.buffers[i] == nullptr || arguments.housing[i] == Housing::Usual ||
          binders_.executor.bundle().arguments[i].kind == ArgumentInfo::Kind::Output) {
        continue;
      }
      double elements = 1;
      for (const Dimension& dimension : binding.window(static_cast<int>(i), *arguments.buffers[i]))
        elements *= dimension.extent;
      if (4 * elements >= 3 * static_cast<double>(arguments.buffers[i]->number_of_elements())) {
        arguments.housing[i] = Housing::Kept;
      }
    }
  }

  /// Binds those strips of `count`, or all. False if one cannot be bound.
  bool bind_some(int count, std::initializer_list<int> some = {}) {
    strips_.parts.resize(some.size() > 0 ? some.size() : static_cast<size_t>(count));
    try {
      for (size_t i = 0; i < strips_.parts.size(); ++i) {
        const Strip strip{some.size() > 0 ? some.begin()[i] : static_cast<int>(i), count,
                          i > 0 ? strips_.parts[0].binding.plan : nullptr};
        bind_strip(binders_, strip, strips_.parts[i].binding);
      }
    } catch (const RuntimeError& error) {
      strips_.refusal = concat("in a strip, ", error.what());
      return false;
    }
    add_up(pool_place(binders_.executor), strips_);
    return true;
  }

  void finish(bool served) {
    if (!served) strips_.parts.clear();
    strips_.valid = true;
  }

 private:
  Binders binders_;
  BoundCall& strips_;
  int most_ = 0;
};

std::string largest_need(const Binding& binding, Place place) {
  const Resource* largest = nullptr;
  for (const Resource& resource : binding.resources) {
    if (!resource.at[place].used || resource.at[place].kind == Residence::Kind::Home ||
        resource.name == nullptr)
      continue;
    if (largest == nullptr || resource.at[place].bytes > largest->at[place].bytes)
      largest = &resource;
  }
  return largest == nullptr
             ? ""
             : concat(", of which '", *largest->name, "' takes ", largest->at[place].bytes);
}

}  // namespace

void bind_whole(Binders binders, BoundCall& call) {
  call.has_kernels = false;
  call.parts.resize(1);
  try {
    bind_strip(binders, {}, call.parts[0].binding);
    add_up(pool_place(binders.executor), call);
  } catch (const OutOfMemory& error) {
    call.parts.clear();
    call.refusal = error.what();
  }
}

int strips_asked_for() {
  static const long asked = std::strtol(environment("BROMIDE_STRIPS").c_str(), nullptr, 10);
  return static_cast<int>(std::clamp(asked, 0L, 1L << 20));
}

int strips_for_speed(const Executor& executor, const Binding& whole) {
  if (strips_asked_for() > 0) return strips_asked_for();
  if (pool_place(executor) == Place::Host) {
    return static_cast<int>(
        std::min<int64_t>(whole.moved_bytes / kHostStripBytes, kMostHostStrips));
  }
  const int64_t least = std::max(kDeviceStripBytes, kBytesPerLaunch * std::ssize(whole.launches));
  return static_cast<int>(std::min<int64_t>(whole.moved_bytes / least, kMostDeviceStrips));
}

void cut_for_speed(Binders binders, const Binding& whole, BoundCall& strips) {
  // Halos are copied and computed twice. Beyond this they cost more than the overlap saves.
  constexpr double kMostWork = 1.25;
  Cutter cutter(binders, strips);
  int count = std::min(strips_for_speed(binders.executor, whole), cutter.most());
  if (count >= 2) cutter.choose_housing(count);
  for (; count >= 2; count /= 2) {
    strips.ring = std::min(count, kLongestRing);
    if (!cutter.bind_some(count)) continue;
    if (strips_asked_for() > 0) break;
    double work = 0, moved = 0;
    for (const Part& part : strips.parts) {
      work += work_of(part.binding, binders.arguments);
      moved += static_cast<double>(part.binding.moved_bytes);
    }
    if (work <= kMostWork * work_of(whole, binders.arguments) &&
        moved <= 2 * kMostWork * static_cast<double>(whole.moved_bytes)) {
      break;
    }
  }
  cutter.finish(count >= 2);
}

void cut_to_fit(Binders binders, int64_t room, BoundCall& strips) {
  Cutter cutter(binders, strips);
  const int most = cutter.most();
  if (most < 2) return cutter.finish(false);
  cutter.choose_housing(most);
  const auto fits = [&](int count) {
    return cutter.bind_some(count, {0, count / 2, count - 1}) && strips.device_bytes <= room &&
           cutter.bind_some(count) && strips.device_bytes <= room;
  };
  // Without copies there is nothing to overlap.
  const bool copies = pool_place(binders.executor) == Place::Device ||
                      (cutter.bind_some(most, {0}) && strips.parts[0].binding.moved_bytes > 0);
  for (strips.ring = copies ? kLongestRing - 1 : 1;; --strips.ring) {
    for (int count = std::min(strips.ring + 1, most);;
         count = std::min(count + count / 8 + 1, most)) {
      if (fits(count)) return cutter.finish(true);
      if (count == most) break;
    }
    if (strips.ring == 1) break;
  }
  if (cutter.bind_some(most, {most / 2, most - 1})) {
    strips.refusal = concat("even its thinnest strips need ", strips.device_bytes, " bytes",
                            largest_need(strips.parts[0].binding, pool_place(binders.executor)));
  }
  cutter.finish(false);
}

std::string explain_misfit(Executor& executor, const BoundCall& whole, int64_t room,
                           const std::string& refusal) {
  Context& device = executor.context(Place::Device);
  const std::string need = whole.parts.empty()
                               ? whole.refusal
                               : concat("it needs ", whole.device_bytes, " bytes",
                                        largest_need(whole.parts[0].binding, pool_place(executor)),
                                        ", and there is room for ", std::max<int64_t>(room, 0));
  return concat("'", executor.bundle().name, "' does not fit in the memory of ", device.info().name,
                ": ", need, ". Strips do not help: ", refusal, refusal.ends_with('.') ? "" : ".",
                device.pool().is_limited() ? " Raise the limit, free buffers" : " Free buffers",
                " or use smaller ones");
}

}  // namespace bromide::rt
