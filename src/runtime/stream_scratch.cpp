#include "runtime/stream_scratch.h"

#include <bromide/error.h>

#include <algorithm>

#include "runtime/context.h"

namespace bromide::rt {
namespace {

bool suffice(const StreamScratch::Blocks& blocks, std::span<const int64_t> sizes) {
  const auto holds = [](int64_t bytes, const MemoryPool::Block& block) {
    return static_cast<int64_t>(block->bytes) >= bytes;
  };
  return blocks.size() >= sizes.size() &&
         std::equal(sizes.begin(), sizes.end(), blocks.begin(), holds);
}

}  // namespace

struct StreamScratch::GraphHold {
  StreamScratch& scratch;
  std::shared_ptr<void> program;
  std::shared_ptr<const Blocks> blocks;
  GraphHold* next = nullptr;

  /// On a thread of the driver, which may not call the driver, as freeing would.
  static void note_death(void* self) {
    auto* hold = static_cast<GraphHold*>(self);
    std::atomic<GraphHold*>& dead = hold->scratch.dead_holds_;
    hold->next = dead;
    while (!dead.compare_exchange_weak(hold->next, hold)) {
    }
  }
};

StreamScratch::Blocks StreamScratch::take_idle_blocks(std::span<const int64_t> sizes,
                                                      MemoryPool::Trimming trimming) {
  Blocks blocks;
  for (const int64_t bytes : sizes) {
    blocks.push_back(context_.pool().take(bytes, trimming));
    context_.wait(blocks.back()->ticket);
  }
  return blocks;
}

std::unique_ptr<StreamScratch::Share> StreamScratch::take(void* stream, Queue& queue,
                                                          std::span<const int64_t> sizes) {
  std::unique_ptr<Share> share;
  {
    const std::lock_guard lock(mutex_);
    auto found = std::ranges::find(shares_, stream, [](const auto& old) { return old->stream; });
    if (found == shares_.end())
      found = std::ranges::find_if(shares_, [](const auto& old) { return old->end->reached(); });
    if (found == shares_.end()) {
      share = std::make_unique<Share>();
    } else {
      share = std::move(*found);
      shares_.erase(found);
    }
  }
  share->stream = stream;
  if (suffice(share->blocks, sizes)) {
    try {
      // A new stream may have the handle of one that was destroyed with work in it.
      if (share->end) queue.wait_for(*share->end);
    } catch (const Error&) {
      share->end->wait();
      throw;
    }
    return share;
  }
  if (share->end) share->end->wait();
  share->blocks.clear();
  share->blocks = take_idle_blocks(sizes, MemoryPool::Trimming::Allowed);
  return share;
}

void StreamScratch::give_back(std::unique_ptr<Share> share, Queue& queue) {
  try {
    queue.mark_again(share->end);
  } catch (const Error&) {
    queue.finish();
    throw;
  }
  const std::lock_guard lock(mutex_);
  shares_.push_back(std::move(share));
}

std::shared_ptr<const StreamScratch::Blocks> StreamScratch::take_for_graph(
    void* stream, Queue& queue, std::span<const int64_t> sizes, std::shared_ptr<void> program) {
  std::shared_ptr<const Blocks> blocks;
  const uint64_t capture = queue.capture().value_or(0);
  {
    const std::lock_guard lock(mutex_);
    if (latest_graph_.capture == capture && latest_graph_.stream == stream)
      blocks = latest_graph_.blocks.lock();
  }
  if (!blocks || !suffice(*blocks, sizes)) {
    blocks = std::make_shared<Blocks>(take_idle_blocks(sizes, MemoryPool::Trimming::Forbidden));
    const std::lock_guard lock(mutex_);
    latest_graph_ = {capture, stream, blocks};
  }
  queue.tie_to_graph(new GraphHold{*this, std::move(program), blocks}, GraphHold::note_death);
  return blocks;
}

void StreamScratch::forget_dead_graphs() {
  if (dead_holds_.load(std::memory_order_relaxed) == nullptr) return;
  for (GraphHold* hold = dead_holds_.exchange(nullptr); hold != nullptr;)
    delete std::exchange(hold, hold->next);
}

bool StreamScratch::release() noexcept {
  std::vector<std::unique_ptr<Share>> shares;
  {
    const std::lock_guard lock(gate_);
    shares.swap(shares_);
  }
  for (const std::unique_ptr<Share>& share : shares) {
    try {
      share->end->wait();
    } catch (const Error&) {
      // A device that has failed runs nothing more.
    }
  }
  return !shares.empty();
}

}  // namespace bromide::rt
