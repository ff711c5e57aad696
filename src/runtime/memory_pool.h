#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device.h"
#include "runtime/stopwatch.h"

namespace bromide::rt {

/// Keeps a device's memory for reuse, as drivers take far longer to allocate than to launch.
///
/// A block may be given back while work on `queue` still uses it, because its next user's work
/// comes later in the same queue.
class MemoryPool {
 public:
  struct GiveBack {
    MemoryPool* pool;
    void operator()(Memory* memory) const { pool->give_back(memory); }
  };
  using Block = std::unique_ptr<Memory, GiveBack>;

  /// Blocks are sized in multiples of this, so aligned reads around an element stay inside.
  static constexpr int64_t kGranule = 256;
  static int64_t rounded(int64_t bytes) {
    return bytes <= 0 ? kGranule : (bytes + kGranule - 1) / kGranule * kGranule;
  }

  MemoryPool(Device& device, Queue& queue) : device_(device), queue_(queue) {}

  /// The contents are arbitrary. Throws OutOfMemory.
  Block take(int64_t bytes);
  /// Hands all unused blocks back to the driver.
  void trim();
  /// 0 for none.
  void set_limit(int64_t bytes);

  int64_t peak_bytes() const;
  double allocate_ms() const { return allocate_time_.ms(); }

 private:
  void give_back(Memory* memory);
  std::unique_ptr<Memory> reuse(int64_t bytes);
  std::unique_ptr<Memory> allocate(int64_t bytes);
  void keep_at_most(int64_t bytes);

  Device& device_;
  Queue& queue_;
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Memory>> unused_;  // oldest first
  size_t blocks_ = 0;
  int64_t unused_bytes_ = 0, used_bytes_ = 0, peak_bytes_ = 0, limit_ = 0;
  TimeTotal allocate_time_;
};

}  // namespace bromide::rt
