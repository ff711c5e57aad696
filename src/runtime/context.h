// An open device, with the queues and the memory that all programs and buffers share.
#pragma once

#include <bromide/event.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/device.h"
#include "runtime/memory_pool.h"
#include "runtime/staging.h"
#include "runtime/stopwatch.h"
#include "runtime/stream_scratch.h"

namespace bromide::rt {

inline constexpr int kBackends = 3;

enum class QueueRole : uint8_t { Upload, Main, Download };

/// Kernels go through the main queue, which orders every hazard among them. The other two carry
/// only the copies of flows. Contexts are never destroyed, so static buffers and programs may
/// outlive `main`.
class Context {
 public:
  /// Opens the back end's selected device on first use. Throws RuntimeError if there is none.
  static Context& of(Backend backend);
  /// Null until it has been opened.
  static Context* if_open(Backend backend);
  /// Ignores failures.
  static void finish_all();

  explicit Context(std::unique_ptr<Device> device);

  Device& device() { return *device_; }
  const DeviceInfo& info() const { return device_->info(); }
  /// These throw in a process that was forked after the driver started.
  Queue& queue(QueueRole role = QueueRole::Main);
  MemoryPool& pool();
  MemoryPool& pinned_pool();
  Staging& staging() { return staging_; }
  StreamScratch& stream_scratch() { return stream_scratch_; }

  /// Stands for all the work on the main queue so far. Tickets cost no call to the driver.
  uint64_t ticket() { return ++issued_; }
  bool reached(uint64_t ticket) const { return finished_ >= ticket; }
  void wait(uint64_t ticket) {
    if (!reached(ticket)) finish();
  }
  void finish();
  /// For destructors.
  void finish_quietly() noexcept;
  /// The end of the work on the main queue so far.
  std::shared_ptr<Marker> end_of_queue();
  void note_finished(uint64_t ticket);

  TimeTotal copy_time;
  /// The calls that hold memory for a flow, and how many have stopped doing so.
  std::atomic<int> flows{0};
  std::atomic<uint64_t> flows_ended{0};
  /// The calls that wait for that memory. Jobs start no new flows meanwhile.
  std::atomic<int> starving{0};

 private:
  class TicketMarker;
  Queue& open_queue(QueueRole role);

  std::unique_ptr<Device> device_;
  std::mutex mutex_;
  std::unique_ptr<Queue> queues_[3], traced_[3];  // by role, made when first needed
  std::atomic<Queue*> open_[3] = {};
  MemoryPool pool_, pinned_pool_;
  Staging staging_{*this};
  StreamScratch stream_scratch_{*this};
  std::atomic<uint64_t> issued_{0}, finished_{0};
};

struct StartTimes {
  TimeTotal driver, context;
};
StartTimes& start_times(Backend backend);
/// It does not open the device.
bool has_memory_limit(Backend backend);

}  // namespace bromide::rt
