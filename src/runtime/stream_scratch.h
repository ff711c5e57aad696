// Memory for the intermediates of calls that run in a caller's stream. The pool cannot serve them
// directly, as it reuses blocks in the order of the main queue.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <vector>

#include "runtime/memory_pool.h"

namespace bromide::rt {

class Context;

class StreamScratch {
 public:
  using Blocks = std::vector<MemoryPool::Block>;
  struct Share {
    Blocks blocks;
    void* stream = nullptr;       // that used it last
    std::shared_ptr<Marker> end;  // of that use
  };

  explicit StreamScratch(Context& context) : context_(context) {}

  /// To be held from `take` to `give_back`, so that `release` misses no call.
  std::shared_lock<std::shared_mutex> enter() { return std::shared_lock(gate_); }
  /// Blocks of at least these sizes, which work that `queue` is given from now on may use.
  std::unique_ptr<Share> take(void* stream, Queue& queue, std::span<const int64_t> sizes);
  void give_back(std::unique_ptr<Share> share, Queue& queue);

  /// For a queue under capture. Its graph keeps the blocks, and `program`, as long as it lives.
  std::shared_ptr<const Blocks> take_for_graph(void* stream, Queue& queue,
                                               std::span<const int64_t> sizes,
                                               std::shared_ptr<void> program);
  /// Frees what graphs that have been destroyed kept. Not for a thread that is capturing.
  void forget_dead_graphs();

  /// Waits for the calls so far, and gives their blocks to the pool. Returns whether there were
  /// any.
  bool release() noexcept;

 private:
  struct GraphHold;
  Blocks take_idle_blocks(std::span<const int64_t> sizes, MemoryPool::Trimming trimming);

  Context& context_;
  std::shared_mutex gate_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Share>> shares_;
  // The calls that one stream adds to one graph follow each other, so they need only one set.
  struct {
    uint64_t capture = 0;
    void* stream = nullptr;
    std::weak_ptr<const Blocks> blocks;
  } latest_graph_;
  std::atomic<GraphHold*> dead_holds_{nullptr};
};

}  // namespace bromide::rt
