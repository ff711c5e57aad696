// The rings of pinned memory through which ordinary memory reaches a device at the speed of its
// bus.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/memory_pool.h"

namespace bromide::rt {

class Staging {
 public:
  static constexpr int64_t kChunkBytes = 4 << 20;

  /// Drivers stage smaller copies as well as threads can.
  static constexpr int64_t kLeastBytes = 128 << 10;

  struct Chunk {
    MemoryPool::Block memory;
    std::shared_ptr<Marker> upload;  // its latest, which may still be reading it
    bool uploading = false;
    std::atomic<bool> taken{false};

    char* host() const { return static_cast<char*>(memory->host); }
    void give_back() { taken.store(false, std::memory_order_release); }
  };

  explicit Staging(Context& context) : context_(context) {}

  /// Whether to stage a copy of ordinary memory. Pinning the rings takes as long as several plain
  /// copies of a photograph, so that is done only once as much time has gone into plain copies.
  bool pays_for(int64_t bytes);
  /// Whether staging would serve `bytes` in all. It does not count them.
  bool would_pay_for(int64_t bytes) const;
  /// Pins the rings now, if that can be done.
  bool open();

  /// Null if all of that direction's chunks are busy.
  Chunk* take(bool for_upload);

 private:
  static constexpr int kChunks = 3;
  enum class State : uint8_t { Closed, Open, Refused };

  Context& context_;
  std::mutex mutex_;
  std::atomic<State> state_{State::Closed};
  std::atomic<int64_t> plain_bytes_{0};
  Chunk chunks_[2][kChunks];
};

}  // namespace bromide::rt
