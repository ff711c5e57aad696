#include "runtime/background.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "runtime/context.h"
#include "runtime/dispatcher.h"
#include "support/process.h"

namespace bromide::rt {
namespace {

struct Tasks {
  std::mutex mutex;
  std::condition_variable idle;
  int running = 0;

  void add(int change) {
    const std::lock_guard lock(mutex);
    running += change;
    if (running == 0) idle.notify_all();
  }
};

/// Never destroyed. A forked child has none of its parent's threads, and starts afresh.
Tasks& tasks() {
  static auto* current = new Tasks;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { new (current) Tasks; });
  return *current;
}

thread_local bool in_background = false;

void drain() {
  if (!in_background) {
    std::unique_lock lock(tasks().mutex);
    tasks().idle.wait(lock, [] { return tasks().running == 0; });
  }
  drain_jobs();
  Context::finish_all();
}

/// The exiting thread's objects are destroyed before any static one, even those that a driver makes
/// after our exit handler was registered.
struct MainThreadDrain {
  bool is_main = syscall(SYS_gettid) == getpid();
  ~MainThreadDrain() {
    if (is_main) drain();
  }
};

}  // namespace

void drain_before_exit() {
  [[maybe_unused]] thread_local const MainThreadDrain guard;
  [[maybe_unused]] static const int registered = std::atexit(drain);
}

void run_in_background(std::function<void()> task) {
  drain_before_exit();
  tasks().add(1);
  try {
    std::thread([task = std::move(task)]() mutable {
      in_background = true;
      try {
        task();
      } catch (const std::exception&) {
        // Whoever needs the result does the work again, and hears of the failure.
      }
      task = nullptr;
      tasks().add(-1);
    }).detach();
  } catch (const std::system_error&) {
    tasks().add(-1);
  }
}

void run_in_parallel(size_t count, FunctionRef<void(size_t)> task) {
  std::atomic<size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count && !failed; index = next++) task(index);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  };
  std::vector<std::thread> helpers;
  try {
    const size_t threads = count > 1 ? std::min<size_t>(count, usable_cores()) : 1;
    while (helpers.size() + 1 < threads) helpers.emplace_back(work);
  } catch (const std::system_error&) {
    // Fewer helpers are only slower.
  }
  work();
  for (std::thread& helper : helpers) helper.join();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace bromide::rt
