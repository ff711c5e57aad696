#include "runtime/dispatcher.h"

#include <bromide/error.h>
#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <system_error>
#include <thread>

#include "runtime/background.h"
#include "runtime/stopwatch.h"

namespace bromide::rt {
namespace {

/// Enough for a CPU kernel, a copy each way, a few lanes or callbacks, and polling.
constexpr int kMostWorkers = 8;
constexpr int64_t kSpinNs = 50'000, kShortestSleepNs = 10'000, kLongestSleepNs = 1'000'000;

thread_local bool is_worker = false, is_poller = false;

class Dispatcher {
 public:
  /// Never destroyed. A forked child has none of its parent's threads, and starts afresh.
  static Dispatcher& instance() {
    static auto* current = new Dispatcher;
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
      const bool had_jobs = !current->jobs_.empty();
      new (current) Dispatcher;
      current->orphans_ = had_jobs;
    });
    return *current;
  }

  void add(std::shared_ptr<Job> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back({++last_serial_, std::move(job)});
    note_change();
    if (workers_ > 0) return;
    jobs_.pop_back();
    throw RuntimeError("no thread could be started for asynchronous work; use a blocking call");
  }

  void wake() {
    const std::lock_guard lock(mutex_);
    if (!jobs_.empty()) note_change();
  }

  void hand_over() {
    if (!std::exchange(is_poller, false)) return;
    const std::lock_guard lock(mutex_);
    has_poller_ = false;
    note_change();
  }

  void count_waiting(int change) {
    const std::lock_guard lock(mutex_);
    waiting_ += change;
    if (change > 0) note_change();
  }

  void sleep_until(FunctionRef<bool()> holds) {
    std::unique_lock lock(mutex_);
    if (orphans_ && !holds() && jobs_.empty()) {
      throw RuntimeError("this work began before the process forked, so it cannot end here");
    }
    finished_.wait(lock, holds);
  }

  void wake_waiters() {
    const std::lock_guard lock(mutex_);
    finished_.notify_all();
    if (!jobs_.empty()) note_change();
  }

  /// Jobs that are left wait for a signal which nobody will give any more.
  void drain() {
    if (is_worker) return;
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [this] { return turns_ == 0 && (jobs_.empty() || settled_ == changes_); });
  }

 private:
  struct Entry {
    uint64_t serial;
    std::shared_ptr<Job> job;
  };

  /// Sees to it that a thread looks at all jobs again.
  void note_change() {
    ++changes_;
    if (has_poller_) return changed_.notify_one();
    if (idle_ > 0) return vacancy_.notify_one();
    if (workers_ - waiting_ >= kMostWorkers) return;
    try {
      std::thread([this] { serve(); }).detach();
      ++workers_;
      ++idle_;
    } catch (const std::system_error&) {
      // Fewer workers are only slower.
    }
  }

  void serve() {
    is_worker = true;
    std::unique_lock lock(mutex_);
    for (;;) {
      vacancy_.wait(lock, [this] { return !has_poller_; });
      --idle_;
      has_poller_ = is_poller = true;
      for (Backoff backoff(kSpinNs); is_poller;) poll(lock, backoff);
      ++idle_;
      note_change();
    }
  }

  void poll(std::unique_lock<std::mutex>& lock, Backoff& backoff) {
    const uint64_t seen = changes_;
    const Progress progress = visit_jobs(lock);
    if (!is_poller) return;
    if (progress >= Progress::Moved || changes_ != seen) return backoff.reset();
    const int64_t ns = backoff.next_ns();
    if (progress == Progress::Blocked) {
      settled_ = seen;
      finished_.notify_all();
    }
    if (ns == 0) {
      lock.unlock();
      std::this_thread::yield();
      lock.lock();
    } else if (progress == Progress::Polling) {
      changed_.wait_for(lock, std::chrono::nanoseconds(ns));
    } else {
      changed_.wait(lock);
    }
    if (changes_ != seen) backoff.reset();
  }

  /// Oldest first, until this thread stops being the poller.
  Progress visit_jobs(std::unique_lock<std::mutex>& lock) {
    Progress most = Progress::Blocked;
    for (uint64_t next = 0; is_poller;) {
      const auto entry = find(next);
      if (entry == jobs_.end()) break;
      const uint64_t serial = entry->serial;
      std::shared_ptr<Job> job = entry->job;
      ++turns_;
      lock.unlock();
      const Progress progress = job->take_turn(Turn::Role::Worker);
      if (progress == Progress::Done) remove(serial);
      job.reset();
      lock.lock();
      --turns_;
      most = std::max(most, progress);
      next = serial + 1;
    }
    return most;
  }

  std::vector<Entry>::iterator find(uint64_t serial) {
    return std::partition_point(jobs_.begin(), jobs_.end(),
                                [serial](const Entry& entry) { return entry.serial < serial; });
  }

  void remove(uint64_t serial) {
    const std::lock_guard lock(mutex_);
    const auto entry = find(serial);
    if (entry != jobs_.end() && entry->serial == serial) jobs_.erase(entry);
  }

  std::mutex mutex_;
  std::condition_variable changed_, vacancy_, finished_;
  std::vector<Entry> jobs_;
  uint64_t last_serial_ = 0, changes_ = 0;
  uint64_t settled_ = 0;  // the value of `changes_` at which every job was last blocked
  int workers_ = 0, idle_ = 0, waiting_ = 0, turns_ = 0;
  bool has_poller_ = false, orphans_ = false;
};

}  // namespace

void dispatch(std::shared_ptr<Job> job) {
  drain_before_exit();
  Dispatcher::instance().add(std::move(job));
}

void wake_dispatcher() { Dispatcher::instance().wake(); }

void hand_over_polling() {
  if (is_poller) Dispatcher::instance().hand_over();
}

void sleep_until(FunctionRef<bool()> holds) {
  if (holds()) return;
  const Waiting waiting;
  Dispatcher::instance().sleep_until(holds);
}

void wake_waiters() { Dispatcher::instance().wake_waiters(); }

Waiting::Waiting() {
  hand_over_polling();
  if (is_worker) Dispatcher::instance().count_waiting(1);
}

Waiting::~Waiting() {
  if (is_worker) Dispatcher::instance().count_waiting(-1);
}

int64_t Backoff::next_ns() {
  const int64_t now = now_ns();
  if (since_ns_ == 0) since_ns_ = now;
  if (now - since_ns_ < spin_ns_) return 0;
  return std::clamp((now - since_ns_) / 16, kShortestSleepNs, kLongestSleepNs);
}

void Backoff::pause() {
  const int64_t ns = next_ns();
  if (ns == 0) return std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::nanoseconds(ns));
}

void drain_jobs() { Dispatcher::instance().drain(); }

}  // namespace bromide::rt
