// An open device, with the queue and the memory that all programs and buffers share.
#pragma once

#include <bromide/event.h>

#include <atomic>
#include <memory>

#include "runtime/device.h"
#include "runtime/memory_pool.h"
#include "runtime/stopwatch.h"

namespace bromide::rt {

inline constexpr int kBackends = 3;

/// All work goes through one queue, which orders every hazard on the device. Contexts are never
/// destroyed, so static buffers and programs may outlive `main`.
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
  /// Both throw in a process that was forked after the driver started.
  Queue& queue();
  MemoryPool& pool();

  /// Stands for all the work that has been queued so far. Tickets cost no call to the driver.
  uint64_t ticket() { return ++issued_; }
  bool reached(uint64_t ticket) const { return finished_ >= ticket; }
  void wait(uint64_t ticket) {
    if (!reached(ticket)) finish();
  }
  void finish();
  /// For destructors.
  void finish_quietly() noexcept;
  /// The end of the work that has been queued so far.
  Event event();

  TimeTotal copy_time;

 private:
  class TicketMarker;
  void note_finished(uint64_t ticket);

  std::unique_ptr<Device> device_;
  std::unique_ptr<Queue> queue_;
  MemoryPool pool_;
  std::atomic<uint64_t> issued_{0}, finished_{0};
};

struct StartTimes {
  TimeTotal driver, context;
};
StartTimes& start_times(Backend backend);

}  // namespace bromide::rt
