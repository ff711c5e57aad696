#include "runtime/arena.h"

#include <bromide/error.h>

#include <algorithm>

#include "runtime/memory_pool.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

int64_t end_of(const Residence& residence) {
  return residence.offset + MemoryPool::rounded(residence.bytes);
}

/// The lowest offset in `block` that is clear of the `placed` residences for as long as it lives.
int64_t lowest_gap(const Residence& residence, int block, std::span<Residence* const> placed,
                   std::vector<Residence*>& neighbours) {
  neighbours.clear();
  for (Residence* other : placed) {
    if (other->block != block || other->last < residence.first || residence.last < other->first) {
      continue;
    }
    auto at = neighbours.end();
    while (at != neighbours.begin() && at[-1]->offset > other->offset) --at;
    neighbours.insert(at, other);
  }
  int64_t offset = 0;
  for (const Residence* other : neighbours) {
    if (offset + MemoryPool::rounded(residence.bytes) <= other->offset) break;
    offset = std::max(offset, end_of(*other));
  }
  return offset;
}

bool conflict(const Binding& binding, Place place, const Launch& first, const Launch& second) {
  for (const Access& a : binding.accesses_of(first)) {
    if (a.resource < 0) continue;
    for (const Access& b : binding.accesses_of(second)) {
      if (b.resource >= 0 && (a.writes || b.writes) &&
          share_memory(binding.resources[a.resource].at[place],
                       binding.resources[b.resource].at[place])) {
        return true;
      }
    }
  }
  return false;
}

/// An image shows a whole block, which must not be written while a kernel reads the image.
void keep_textures_apart(const Binding& binding, BindingScratch& scratch) {
  scratch.apart.clear();
  for (size_t i = 0; i < binding.launches.size(); ++i) {
    const KernelInfo& kernel = binding.plan->kernels[binding.kernels[i]];
    if (kernel.textures == 0) continue;
    const std::span<const Access> accesses = binding.accesses_of(binding.launches[i]);
    const auto residence = [&](size_t arg) {
      return &binding.resources[accesses[arg].resource].at[Place::Device];
    };
    for (size_t a = 0; a < accesses.size(); ++a) {
      for (size_t b = 0; b < accesses.size() && accesses[a].resource >= 0; ++b) {
        if (accesses[b].resource < 0 || kernel.is_texture(a) == kernel.is_texture(b)) continue;
        const std::pair pair(residence(a), residence(b));
        if (std::find(scratch.apart.begin(), scratch.apart.end(), pair) == scratch.apart.end())
          scratch.apart.push_back(pair);
      }
    }
  }
}

bool is_barred(const Residence& residence, std::span<Residence* const> placed,
               const BindingScratch& scratch) {
  return std::ranges::any_of(scratch.apart, [&](const auto& pair) {
    return pair.first == &residence && pair.second->block == residence.block &&
           std::find(placed.begin(), placed.end(), pair.second) != placed.end();
  });
}

}  // namespace

bool share_memory(const Residence& a, const Residence& b) {
  if (&a == &b) return true;
  return a.kind == Residence::Kind::Arena && b.kind == Residence::Kind::Arena &&
         a.block == b.block && a.offset < end_of(b) && b.offset < end_of(a);
}

void place_in_arenas(Binding& binding, ByPlace<int64_t> block_limit, BindingScratch& scratch) {
  keep_textures_apart(binding, scratch);
  for (const Place place : kPlaces) {
    const int64_t limit = block_limit[place] / MemoryPool::kGranule * MemoryPool::kGranule;
    std::vector<Residence*>& order = scratch.order;
    order.clear();
    for (Resource& resource : binding.resources) {
      Residence& residence = resource.at[place];
      if (!residence.used || residence.kind != Residence::Kind::Arena) continue;
      if (residence.bytes > limit) {
        throw OutOfMemory(concat("'", resource.name != nullptr ? *resource.name : "a temporary",
                                 "' needs ", residence.bytes, " bytes, but the ",
                                 place == Place::Host ? "host" : "device", " allows ", limit,
                                 " in one allocation; use smaller buffers"));
      }
      order.push_back(&residence);
    }
    // Large ones first: the small ones then fill the gaps.
    std::sort(order.begin(), order.end(), [](const Residence* a, const Residence* b) {
      return a->bytes != b->bytes ? a->bytes > b->bytes : a < b;
    });

    std::vector<int64_t>& blocks = binding.blocks[place];
    blocks.clear();
    for (size_t i = 0; i < order.size(); ++i) {
      Residence& residence = *order[i];
      for (residence.block = 0;; ++residence.block) {
        if (is_barred(residence, {order.data(), i}, scratch)) continue;
        residence.offset =
            lowest_gap(residence, residence.block, {order.data(), i}, scratch.neighbours);
        if (end_of(residence) <= limit) break;
      }
      if (residence.block == static_cast<int>(blocks.size())) blocks.push_back(0);
      blocks[residence.block] = std::max(blocks[residence.block], end_of(residence));
    }
  }
}

void Dependencies::compute(const Binding& binding, const Command& command) {
  const Launch* launches = binding.launches.data() + command.first;
  const size_t words = (static_cast<size_t>(command.count) + 63) / 64;
  ancestors_.assign(words * command.count, 0);
  edges_.clear();
  starts_.assign(1, 0);
  for (int later = 0; later < command.count; ++later) {
    uint64_t* known = &ancestors_[words * later];
    for (int earlier = later - 1; earlier >= 0; --earlier) {
      const uint64_t bit = uint64_t{1} << (earlier % 64);
      if ((known[earlier / 64] & bit) != 0 ||
          !conflict(binding, command.place, launches[earlier], launches[later])) {
        continue;
      }
      edges_.push_back(earlier);
      known[earlier / 64] |= bit;
      for (size_t word = 0; word < words; ++word) known[word] |= ancestors_[words * earlier + word];
    }
    starts_.push_back(static_cast<int>(edges_.size()));
  }
}

}  // namespace bromide::rt
