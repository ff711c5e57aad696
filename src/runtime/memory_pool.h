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
/// comes later in the same queue, or else heeds the block's ticket.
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

  /// `capacity` applies while there is no limit. A limit on device memory can only lower it.
  MemoryPool(Device& device, Queue& queue, MemoryKind kind, int64_t capacity)
      : device_(device),
        queue_(queue),
        kind_(kind),
        usual_capacity_(capacity),
        capacity_(capacity) {}

  /// Whether unused blocks may be freed to make room, which waits for the whole device.
  enum class Trimming : uint8_t { Allowed, Forbidden };

  /// The contents are arbitrary. Throws OutOfMemory.
  Block take(int64_t bytes, Trimming trimming = Trimming::Allowed);
  /// Hands all unused blocks back to the driver.
  void trim();
  /// 0 for none.
  void set_limit(int64_t bytes);

  bool is_limited() const { return capacity_ != usual_capacity_; }
  /// What can be taken, unless the driver refuses.
  int64_t available() const { return capacity_ - used_bytes_; }
  int64_t peak_bytes() const;
  double allocate_ms() const { return allocate_time_.ms(); }

 private:
  void give_back(Memory* memory);
  std::unique_ptr<Memory> reuse(int64_t bytes);
  std::unique_ptr<Memory> allocate(int64_t bytes, Trimming trimming);
  void keep_at_most(int64_t bytes);

  Device& device_;
  Queue& queue_;
  MemoryKind kind_;
  int64_t usual_capacity_;
  std::atomic<int64_t> capacity_, used_bytes_{0};
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Memory>> unused_;  // oldest first
  size_t blocks_ = 0;
  int64_t unused_bytes_ = 0, peak_bytes_ = 0;
  TimeTotal allocate_time_;
};

}  // namespace bromide::rt
