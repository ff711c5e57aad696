// Asynchronous work that needs the host: to wait for other work, to stage copies, or to compute.
// A few threads share all jobs. One of them polls the devices, and none waits for a single job.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "support/function_ref.h"

namespace bromide::rt {

/// An error in flight. Jobs that fail because of it share it.
struct Failure {
  enum class Kind : uint8_t { Runtime, Memory, File, Compile, Internal };

  /// Of the exception that is being handled.
  static std::shared_ptr<Failure> current();
  /// Each thread gets an exception of its own.
  [[noreturn]] void raise() const;

  Kind kind = Kind::Runtime;
  std::string message;
  std::atomic<bool> reported{false};  // the application has been told
};

enum class Progress : uint8_t {
  Blocked,  // until a thread of the host does something, and then calls `wake_dispatcher`
  Polling,  // until a device does something
  Moved,
  Done,
};

/// One thread's go at a job or a flow.
class Turn {
 public:
  enum class Role : uint8_t {
    Owner,      // a blocking call, which nobody helps
    Submitter,  // it must return at once
    Worker,
  };
  explicit Turn(Role role, std::unique_lock<std::mutex>* lock = nullptr)
      : role(role), lock_(lock) {}

  /// Leaves the polling to another thread, before something that may take long.
  void expect_delay();
  /// The same, and other threads may take turns at the job while `action` runs.
  void work(FunctionRef<void()> action);

  const Role role;

 private:
  std::unique_lock<std::mutex>* lock_;
};

class Job : public Marker, public std::enable_shared_from_this<Job> {
 public:
  enum class Stage : uint8_t {
    Pending,
    Queued,  // all that is left is on a device's main queue, so its buffers can be used again
    Done,
  };
  /// Why a job waits for earlier work.
  enum class Need : uint8_t {
    Turn,    // it overwrites what that uses
    Data,    // it reads what that writes
    Result,  // the application asked for it
  };

  void wait() final;
  bool reached() final;
  Job* as_job() final { return this; }

  bool has_reached(Stage stage) const { return stage_.load(std::memory_order_acquire) >= stage; }
  /// Throws no failure of the job.
  void wait_until(Stage stage);
  /// Once it is done; null after success.
  const std::shared_ptr<Failure>& failure() const { return failure_; }

  /// Before `submit`.
  void follow(std::shared_ptr<Marker> earlier, Need need);
  /// Gives it a first turn here, and the rest in the background.
  void submit();
  Progress take_turn(Turn::Role role);

 protected:
  /// Called with the job locked, once the earlier work is done. It throws only if nothing of the
  /// job is still running.
  virtual Progress advance(Turn& turn) = 0;
  /// The last step, even after a failure.
  virtual void let_go() noexcept {}
  /// Whether `advance` is called although earlier work failed.
  virtual bool runs_after_failure() const { return false; }

  void reach(Stage stage);
  void fail(std::shared_ptr<Failure> failure);
  /// For another use, by its only holder.
  void reset();

 private:
  struct Earlier {
    std::shared_ptr<Marker> marker;
    Need need;
  };
  Progress check_earlier();
  Progress advance_or_fail(Turn& turn);

  std::mutex mutex_;
  std::atomic<Stage> stage_{Stage::Pending};
  std::vector<Earlier> earlier_;
  std::shared_ptr<Failure> failure_;
  bool started_ = false;
};

/// A job that the application completes.
class SignalJob final : public Job {
 public:
  /// Only the first call counts. Null means success.
  void complete(std::shared_ptr<Failure> failure);

 private:
  Progress advance(Turn& /*turn*/) override { return Progress::Blocked; }
  std::atomic<bool> completed_{false};
};

}  // namespace bromide::rt
