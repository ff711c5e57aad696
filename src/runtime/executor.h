// Runs the plans of one target of a bundle.
#pragma once

#include <bromide/program.h>

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/bundle.h"
#include "runtime/constants.h"
#include "runtime/context.h"
#include "runtime/kernel_library.h"

namespace bromide::rt {

class Call;

/// What is asked of a call, beyond its result.
struct Manner {
  bool profiles = false;  // it waits for each step, and times it
  bool asynchronous = false;
  bool delivers = false;  // even outputs that own their memory end up on the host
  bool in_stream = false;
};

class Executor {
 public:
  /// One of the idle calls, or a new one. It is released and goes back when the lease ends.
  struct Return {
    void operator()(Call* call) const;
  };
  using Lease = std::unique_ptr<Call, Return>;

  /// `owner` keeps it, the bundle and the constants alive. It opens the target's device.
  Executor(const Bundle& bundle, const BundleTarget& target, Constants& constants,
           std::weak_ptr<void> owner, Notify notify);
  ~Executor();

  /// Waits for whatever touches the caller's own memory.
  void call(CallArguments arguments, const Manner& manner);
  /// With `profiles`, it does wait.
  Event call_async(CallArguments arguments, const CallOptions& options, bool profiles);
  /// See Program::enqueue.
  void enqueue(CallArguments arguments, void* stream);
  /// Runs in each way that later calls with such buffers may.
  void prepare(CallArguments arguments);
  BenchmarkResult benchmark(CallArguments arguments, double seconds);

  const Bundle& bundle() const { return bundle_; }
  const BundleTarget& target() const { return target_; }
  Context& context(Place place) { return place == Place::Host ? host_ : device_; }
  KernelLibrary& kernels() { return library_; }
  Constants& constants() { return constants_; }
  std::shared_ptr<void> owner() const { return owner_.lock(); }
  bool can_cut() const { return can_cut_; }

  Lease lease();
  Address constant(int index, Place place);
  /// Asked once by each call whose host kernels exchange data with the device's.
  bool pinning_pays(const Manner& manner);
  /// After a call, as some drivers finish compiling only when kernels run.
  void save_binaries();

  void note_launches(int launches, int strips) {
    launches_.store(launches, std::memory_order_relaxed);
    strips_.store(strips, std::memory_order_relaxed);
  }
  void note_use_of_scratch() { uses_scratch_.store(true, std::memory_order_relaxed); }
  int launches() const { return launches_; }
  int strips() const { return strips_; }
  std::vector<KernelTime> kernel_times();

 private:
  void run_blocking(Call& call, const Manner& manner);
  bool is_claimed(CallArguments arguments) const;
  void wait_for_claims(CallArguments arguments) const;
  Event call_in_queue(CallArguments arguments, const CallOptions& options);

  const Bundle& bundle_;
  const BundleTarget& target_;
  Constants& constants_;
  std::weak_ptr<void> owner_;
  Context &host_, &device_;
  KernelLibrary library_;
  bool can_cut_ = false;
  std::atomic<int> launches_{0}, strips_{0}, mixed_calls_{0};
  std::atomic<bool> uses_scratch_{false};

  std::mutex mutex_;
  std::vector<std::unique_ptr<Call>> idle_;
  size_t calls_ = 0;
  std::vector<KernelTime> kernel_times_;
};

}  // namespace bromide::rt
