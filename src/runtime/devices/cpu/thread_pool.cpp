#include "runtime/devices/cpu/thread_pool.h"

#include <bromide/error.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>

#include "runtime/host_memory.h"
#include "runtime/stopwatch.h"
#include "support/process.h"

namespace bromide::rt {
namespace {

/// Waking a sleeper takes tens of microseconds, so workers stay up between a call's kernels.
constexpr int64_t kAwakeNs = 200'000;
constexpr int kChunksPerThread = 8;

/// One round of a spinning wait. Now and then it gives way, for when threads outnumber cores.
void relax(int round) {
  if (round % 64 == 63) return std::this_thread::yield();
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void* thread_scratch(size_t bytes) {
  if (bytes == 0) return nullptr;
  thread_local HostMemory scratch;
  scratch.reserve(bytes);
  return scratch.data();
}

/// A worker announces itself in `helpers` and only then trusts `open`; the owner clears `open` and
/// then waits for `helpers` to drain. So the plain fields never change under a reader.
struct Job {
  alignas(64) std::atomic<bool> taken{false};
  std::atomic<bool> open{false};
  TaskFunction function = nullptr;
  void* const* args = nullptr;
  int64_t count = 0, chunk = 1;
  size_t scratch_bytes = 0;
  alignas(64) std::atomic<int> helpers{0};
  alignas(64) std::atomic<int64_t> next{0};

  void work(void* scratch) {
    for (;;) {
      const int64_t begin = next.fetch_add(chunk, std::memory_order_relaxed);
      if (begin >= count) return;
      function(args, begin, std::min(begin + chunk, count), scratch);
    }
  }

  void help() {
    if (!open.load()) return;
    ++helpers;
    try {
      if (open.load()) work(thread_scratch(scratch_bytes));
    } catch (const OutOfMemory&) {
      // The owner has its scratch, and finishes the job without this worker.
    }
    --helpers;
  }
};

class ThreadPool {
 public:
  /// Never destroyed, so that calls work during exit. A forked child starts its own.
  static ThreadPool& instance() {
    static std::atomic<ThreadPool*> current{nullptr};
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
    ThreadPool* pool = current.load();
    if (pool != nullptr) return *pool;
    auto fresh = std::make_unique<ThreadPool>();
    if (!current.compare_exchange_strong(pool, fresh.get())) return *pool;
    fresh->start_workers();
    return *fresh.release();
  }

  /// Null when more threads are calling than there are jobs; the cores are busy then anyway.
  Job* take_job() {
    for (Job& job : jobs_) {
      if (!job.taken.exchange(true)) return &job;
    }
    return nullptr;
  }

  void run(Job& job, void* scratch) {
    job.next.store(0, std::memory_order_relaxed);
    job.open = true;
    ++posted_;
    if (sleepers_ > 0) {
      {
        const std::lock_guard lock(mutex_);
      }
      wake_.notify_all();
    }
    job.work(scratch);
    job.open = false;
    for (int round = 0; job.helpers > 0; round = (round + 1) % 64) relax(round);
    job.taken = false;
  }

 private:
  void start_workers() {
    try {
      for (int i = 1; i < cpu_thread_count(); ++i) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // Fewer workers are only slower.
    }
  }

  void serve() {
    for (;;) {
      const uint64_t seen = posted_;
      for (Job& job : jobs_) job.help();
      await_job(seen);
    }
  }

  void await_job(uint64_t seen) {
    const int64_t deadline = now_ns() + kAwakeNs;
    for (int round = 0; round % 64 != 0 || now_ns() < deadline; ++round) {
      if (posted_ != seen) return;
      relax(round);
    }
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, [&] { return posted_ != seen; });
    --sleepers_;
  }

  std::array<Job, 8> jobs_;
  alignas(64) std::atomic<uint64_t> posted_{0};
  alignas(64) std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wake_;
};

}  // namespace

int cpu_thread_count() {
  static const int count = [] {
    const long asked = std::strtol(environment("BROMIDE_NUM_THREADS").c_str(), nullptr, 10);
    return asked > 0 ? static_cast<int>(std::min(asked, 1024L)) : usable_cores();
  }();
  return count;
}

void run_tasks(TaskFunction function, void* const* args, int64_t count, size_t scratch_bytes) {
  void* scratch = thread_scratch(scratch_bytes);
  const int threads = cpu_thread_count();
  Job* job = count > 1 && threads > 1 ? ThreadPool::instance().take_job() : nullptr;
  if (job == nullptr) return function(args, 0, count, scratch);

  job->function = function;
  job->args = args;
  job->count = count;
  job->chunk = std::max<int64_t>(1, count / (int64_t{threads} * kChunksPerThread));
  job->scratch_bytes = scratch_bytes;
  ThreadPool::instance().run(*job, scratch);
}

}  // namespace bromide::rt
