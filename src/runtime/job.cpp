#include "runtime/job.h"

#include <bromide/error.h>

#include "runtime/dispatcher.h"

namespace bromide::rt {
namespace {

template <typename T>
bool is(const std::exception& error) {
  return dynamic_cast<const T*>(&error) != nullptr;
}

}  // namespace

std::shared_ptr<Failure> Failure::current() {
  auto failure = std::make_shared<Failure>();
  try {
    throw;
  } catch (const std::exception& error) {
    failure->message = error.what();
    if (is<OutOfMemory>(error) || is<std::bad_alloc>(error)) failure->kind = Kind::Memory;
    if (is<FileError>(error)) failure->kind = Kind::File;
    if (is<CompileError>(error)) failure->kind = Kind::Compile;
    if (is<InternalError>(error)) failure->kind = Kind::Internal;
  } catch (...) {
    failure->message = "a callback threw something that is not a std::exception";
  }
  return failure;
}

void Failure::raise() const {
  switch (kind) {
    case Kind::Memory: throw OutOfMemory(message);
    case Kind::File: throw FileError(message);
    case Kind::Compile: throw CompileError(message);
    case Kind::Internal: throw InternalError(message);
    default: throw RuntimeError(message);
  }
}

void Turn::expect_delay() {
  if (role == Role::Worker) hand_over_polling();
}

void Turn::work(FunctionRef<void()> action) {
  if (lock_ == nullptr) return action();
  struct Unlocked {
    std::unique_lock<std::mutex>& lock;
    ~Unlocked() { lock.lock(); }
  } const unlocked{*lock_};
  lock_->unlock();
  hand_over_polling();
  wake_dispatcher();
  action();
}

void Job::wait_until(Stage stage) {
  sleep_until([&] { return has_reached(stage); });
}

void Job::wait() {
  wait_until(Stage::Done);
  reached();
}

bool Job::reached() {
  if (!has_reached(Stage::Done)) return false;
  if (!failure_) return true;
  failure_->reported = true;
  failure_->raise();
}

void Job::follow(std::shared_ptr<Marker> earlier, Need need) {
  if (earlier) earlier_.push_back({std::move(earlier), need});
}

void Job::submit() {
  if (take_turn(Turn::Role::Submitter) == Progress::Done) return;
  try {
    dispatch(shared_from_this());
  } catch (const RuntimeError&) {
    // Without threads, the caller's has to do.
    for (Backoff backoff(0); take_turn(Turn::Role::Owner) != Progress::Done;) backoff.pause();
  }
}

void Job::reach(Stage stage) {
  stage_.store(stage, std::memory_order_release);
  wake_waiters();
}

void Job::fail(std::shared_ptr<Failure> failure) {
  if (!failure_) failure_ = std::move(failure);
}

void Job::reset() {
  const std::lock_guard lock(mutex_);
  stage_ = Stage::Pending;
  failure_.reset();
  started_ = false;
}

/// Even a job that is bound to fail waits for all, since later ones count on that.
Progress Job::check_earlier() {
  Progress progress = Progress::Blocked;
  std::erase_if(earlier_, [&](const Earlier& earlier) {
    if (const Job* job = earlier.marker->as_job()) {
      if (!job->has_reached(earlier.need == Need::Result ? Stage::Done : Stage::Queued))
        return false;
      if (earlier.need != Need::Turn && job->has_reached(Stage::Done)) fail(job->failure_);
      return true;
    }
    try {
      if (earlier.marker->reached()) return true;
      progress = Progress::Polling;
      return false;
    } catch (const Error&) {
      fail(Failure::current());
      return true;
    }
  });
  return earlier_.empty() ? Progress::Done : progress;
}

Progress Job::advance_or_fail(Turn& turn) {
  if (!started_) {
    const Progress progress = check_earlier();
    if (progress != Progress::Done) return progress;
    if (failure_ && !runs_after_failure()) return Progress::Done;
    started_ = true;
  }
  try {
    return advance(turn);
  } catch (...) {
    fail(Failure::current());
    return Progress::Done;
  }
}

Progress Job::take_turn(Turn::Role role) {
  std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return Progress::Polling;
  if (has_reached(Stage::Done)) return Progress::Done;
  Turn turn(role, &lock);
  const Progress progress = advance_or_fail(turn);
  if (progress == Progress::Done) {
    let_go();
    reach(Stage::Done);
  }
  return progress;
}

void SignalJob::complete(std::shared_ptr<Failure> failure) {
  if (completed_.exchange(true)) return;
  fail(std::move(failure));
  reach(Stage::Done);
}

}  // namespace bromide::rt
