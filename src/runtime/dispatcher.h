// The threads that take turns at jobs. They start with the first job that needs them.
#pragma once

#include <memory>

#include "runtime/job.h"

namespace bromide::rt {

/// Keeps the job, and gives it turns until it is done.
void dispatch(std::shared_ptr<Job> job);
/// Something that a blocked job may wait for has happened.
void wake_dispatcher();
/// If this thread is the one that polls, another takes over.
void hand_over_polling();

/// Sleeps until `holds`, which is tested again after each `wake_waiters`.
void sleep_until(FunctionRef<bool()> holds);
void wake_waiters();

/// While it lives this thread, if it is a worker, does not count as one, since it waits for others.
class Waiting {
 public:
  Waiting();
  Waiting(const Waiting&) = delete;
  ~Waiting();
};

/// Paces a polling loop: it spins at first, and later sleeps for a small part of the time so far.
class Backoff {
 public:
  explicit Backoff(int64_t spin_ns) : spin_ns_(spin_ns) {}
  void reset() { since_ns_ = 0; }
  /// How long to sleep now; 0 means only to give way.
  int64_t next_ns();
  void pause();

 private:
  int64_t spin_ns_, since_ns_ = 0;
};

/// Waits for every job that can still end, as the process is exiting.
void drain_jobs();

}  // namespace bromide::rt
