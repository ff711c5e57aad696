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

class Executor {
 public:
  /// The bundle and its constants outlive it. It opens the target's device.
  Executor(const Bundle& bundle, const BundleTarget& target, Constants& constants, Notify notify);
  ~Executor();

  enum class Mode : uint8_t {
    Blocking,  // waits for whatever touches the caller's own memory
    Asynchronous,
    Profiled,  // waits for each step, and times it
  };
  Event call(CallArguments arguments, Mode mode);
  BenchmarkResult benchmark(CallArguments arguments, double seconds);

  const Bundle& bundle() const { return bundle_; }
  const BundleTarget& target() const { return target_; }
  Context& context(Place place) { return place == Place::Host ? host_ : device_; }
  KernelLibrary& library() { return library_; }

  Address constant(int index, Place place);

  int launches() const { return launches_; }
  std::vector<KernelTime> kernel_times();

 private:
  /// Lends one of the idle calls, or a new one.
  class Lease;

  const Bundle& bundle_;
  const BundleTarget& target_;
  Constants& constants_;
  Context &host_, &device_;
  KernelLibrary library_;
  std::atomic<int> launches_{0};

  std::mutex mutex_;
  std::vector<std::unique_ptr<Call>> idle_;
  std::vector<KernelTime> kernel_times_;
};

}  // namespace bromide::rt
