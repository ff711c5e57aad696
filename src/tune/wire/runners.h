// A loaded candidate of either kind.
#pragma once

#include <bromide/program.h>

#include "runtime/bundle.h"
#include "tune/wire/messages.h"

namespace bromide::tune::wire {

class Runner {
 public:
  virtual ~Runner() = default;
  /// Returns when the device has finished.
  virtual void call(CallArguments arguments) = 0;
  /// Of the latest call, by the host's clock.
  virtual std::vector<KernelTime> latest_times() const = 0;
  /// After a call with the same arguments.
  virtual BenchmarkResult benchmark(CallArguments arguments, double seconds) = 0;
  virtual bool has_intermediates() const { return false; }
};

/// The first bundle sets `constants`, and the later ones take them.
std::unique_ptr<Runner> bundle_runner(const Candidate& candidate, Backend backend,
                                      std::optional<std::vector<rt::ConstantData>>& constants);

/// It keeps a reference to `signature`.
std::unique_ptr<Runner> kernel_runner(const Candidate& candidate, Backend backend,
                                      const std::vector<Argument>& signature);

}  // namespace bromide::tune::wire
