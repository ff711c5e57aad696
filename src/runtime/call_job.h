// A call in the background.
#pragma once

#include "runtime/call.h"
#include "runtime/claims.h"

namespace bromide::rt {

/// While it lives, a call waits for the memory that flows hold.
class Starvation {
 public:
  explicit Starvation(Context& device) : device_(device) { ++device.starving; }
  Starvation(const Starvation&) = delete;
  ~Starvation();

  /// Whether an attempt that began after `ended` flows had failed for good.
  static bool is_hopeless(const Context& device, uint64_t ended) {
    return device.flows == 0 && device.flows_ended == ended;
  }
  bool may_try_again() const { return device_.flows == 0 || device_.flows_ended != tried_at; }

  uint64_t tried_at = 0;

 private:
  Context& device_;
};

/// One of a stream keeps its Call, and so its bindings, and can be started again.
class CallJob final : public ClaimingJob {
 public:
  CallJob(Executor& executor, const Manner& manner)
      : owner_(executor.owner()), executor_(executor), manner_(manner) {}

  /// Throws, and starts nothing, if the arguments are unsuitable.
  void start(CallArguments arguments, const std::vector<Event>& after);

 private:
  enum class Phase : uint8_t { Waiting, Flowing, Queued };

  Progress advance(Turn& turn) override;
  void let_go() noexcept override;
  bool begin(Turn& turn);
  void end_call();

  std::shared_ptr<void> owner_;
  Executor& executor_;
  Manner manner_;
  std::vector<CallArgument> arguments_;
  Executor::Lease call_;
  Phase phase_ = Phase::Waiting;
  std::optional<Starvation> starvation_;
  std::shared_ptr<Marker> end_;
  uint64_t ticket_ = 0;
};

}  // namespace bromide::rt
