#include "runtime/memory_pool.h"

#include <bromide/error.h>

#include <algorithm>

#include "support/text.h"

namespace bromide::rt {
namespace {

/// Unused memory is cut back to these only when a request misses, so steady calls never free.
constexpr int64_t kKeptBytes = int64_t{256} << 20;
constexpr size_t kKeptBlocks = 256;

int64_t size_of(const Memory& memory) { return static_cast<int64_t>(memory.bytes); }

}  // namespace

MemoryPool::Block MemoryPool::take(int64_t bytes, Trimming trimming) {
  const DeviceInfo& info = device_.info();
  if (bytes > info.max_allocation_bytes / kGranule * kGranule) {
    throw OutOfMemory(concat("a buffer of ", bytes, " bytes is more than ", info.name,
                             " allows in one allocation (", info.max_allocation_bytes,
                             "); use smaller buffers"));
  }
  bytes = rounded(bytes);
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Memory> memory = reuse(bytes);
  if (!memory) memory = allocate(bytes, trimming);
  used_bytes_ += size_of(*memory);
  peak_bytes_ = std::max<int64_t>(peak_bytes_, used_bytes_);
  return Block(memory.release(), {this});
}

std::unique_ptr<Memory> MemoryPool::reuse(int64_t bytes) {
  // The latest of equals, so that a repeated call sees the same addresses.
  auto best = unused_.end();
  int64_t most = is_limited() ? bytes : bytes + bytes / 4;  // Strips count on every byte.
  for (auto at = unused_.begin(); at != unused_.end(); ++at) {
    if (size_of(**at) < bytes || size_of(**at) > most) continue;
    best = at;
    most = size_of(**at);
  }
  if (best == unused_.end()) return nullptr;
  std::unique_ptr<Memory> memory = std::move(*best);
  unused_.erase(best);
  unused_bytes_ -= size_of(*memory);
  return memory;
}

std::unique_ptr<Memory> MemoryPool::allocate(int64_t bytes, Trimming trimming) {
  const TimeTotal::Scope timing(allocate_time_);
  const DeviceInfo& info = device_.info();
  const int64_t capacity = capacity_, used = used_bytes_, left = capacity - used - bytes;
  if (left < 0 && kind_ == MemoryKind::Pinned) {
    throw OutOfMemory(concat("pinning ", bytes, " more bytes would pass the limit of ", capacity,
                             "; free pinned buffers or call set_pinned_memory_limit()"));
  }
  if (left < 0) {
    throw OutOfMemory(concat(info.name, " has no room for ", bytes, " more bytes: ", used, " of ",
                             is_limited() ? "the limit of " : "its ", capacity,
                             " are in use; free buffers or use smaller ones"));
  }
  const bool trims = trimming == Trimming::Allowed;
  if (trims) keep_at_most(std::min({left, kKeptBytes, capacity / 8}));
  // Giving back must not fail, so there is a place for every block.
  if (unused_.capacity() <= blocks_) unused_.reserve(2 * blocks_ + 16);

  std::unique_ptr<Memory> memory;
  try {
    memory = device_.allocate(static_cast<size_t>(bytes), kind_);
  } catch (const OutOfMemory&) {
    if (unused_.empty() || !trims) throw;
    keep_at_most(0);
    memory = device_.allocate(static_cast<size_t>(bytes), kind_);
  }
  ++blocks_;
  return memory;
}

void MemoryPool::keep_at_most(int64_t bytes) {
  if (unused_bytes_ <= bytes && unused_.size() <= kKeptBlocks) return;
  queue_.finish();
  size_t dropped = 0;
  while (unused_bytes_ > bytes || unused_.size() - dropped > kKeptBlocks / 2) {
    unused_bytes_ -= size_of(*unused_[dropped++]);
  }
  unused_.erase(unused_.begin(), unused_.begin() + static_cast<ptrdiff_t>(dropped));
  blocks_ -= dropped;
}

void MemoryPool::give_back(Memory* memory) {
  const std::lock_guard lock(mutex_);
  used_bytes_ -= size_of(*memory);
  unused_bytes_ += size_of(*memory);
  unused_.emplace_back(memory);
}

void MemoryPool::trim() {
  const std::lock_guard lock(mutex_);
  keep_at_most(0);
}

void MemoryPool::set_limit(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const int64_t most = kind_ == MemoryKind::Pinned ? INT64_MAX : usual_capacity_;
  capacity_ = bytes > 0 ? std::min(bytes, most) : usual_capacity_;
  if (bytes > 0) keep_at_most(0);
}

int64_t MemoryPool::peak_bytes() const {
  const std::lock_guard lock(mutex_);
  return peak_bytes_;
}

}  // namespace bromide::rt
