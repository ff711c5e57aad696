// What copies of a Program share: the bundle, and the choice of where it runs.
#pragma once

#include <bromide/program.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/executor.h"

namespace bromide::rt {

class LoadedProgram : public std::enable_shared_from_this<LoadedProgram> {
 public:
  LoadedProgram(std::shared_ptr<const Bundle> bundle, ProgramOptions options, double read_ms);
  /// Starts waking the device.
  void start();
  /// The last Program is gone, so the caller's `notify` must no longer be called. Work in the
  /// background may still hold this object.
  void silence();

  const Bundle& bundle() const { return *bundle_; }
  const std::vector<ProgramParameter>& parameters() const { return parameters_; }

  /// Of the best target. Waits for its device.
  Executor& executor();
  bool ready();
  void note_prepared() { warm_ = true; }
  /// Without options, it blocks.
  Event call(CallArguments arguments, const CallOptions* options);
  /// For calls that bypass `call`.
  Executor& executor_in_use() { return *(latest_ = &executor()); }
  ProgramStatistics statistics();

 private:
  const BundleTarget& choose_target();
  const BundleTarget* best_target(Backend backend, std::string& problems);
  void load_stand_in();
  void tell(const std::string& message);
  std::unique_ptr<Executor> make_executor(const BundleTarget& target);

  std::shared_ptr<const Bundle> bundle_;
  ProgramOptions options_;
  std::vector<ProgramParameter> parameters_;
  double read_ms_;
  Constants constants_;

  std::mutex mutex_, notify_mutex_;
  std::unique_ptr<Executor> chosen_;
  std::unique_ptr<Executor> stand_in_;  // the CPU's, with `cpu_first`
  std::atomic<Executor*> awake_{nullptr}, latest_{nullptr};
  std::atomic<bool> debug_{false}, debug_told_{false}, warming_{false}, warm_{false};
};

std::string format_profile(const ProgramStatistics& statistics);

}  // namespace bromide::rt
