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
#include <utility>

#include "runtime/host_memory.h"
#include "runtime/stopwatch.h"
#include "support/process.h"

namespace bromide::rt {
namespace {

/// Waking a sleeper takes tens of microseconds, so workers stay up between a call's kernels.
constexpr int64_t kAwakeNs = 200'000;
constexpr int kChunksPerThread = 8;
/// For kernels, and as many again for posted tasks, which must not crowd them out.
constexpr int kJobs = 8;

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

}  // namespace

/// A worker announces itself in `helpers` and only then trusts `open`; the owner clears `open` and
/// then waits for `helpers` to drain. So the plain fields never change under a reader.
struct PoolJob {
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

namespace {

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
  PoolJob* take_job(bool posted) {
    for (int i = 0; i < kJobs; ++i) {
      // Posted ones come first for the workers, as they are short and a device waits for them.
      PoolJob& job = jobs_[posted ? i : kJobs + i];
      if (!job.taken.exchange(true)) return &job;
    }
    return nullptr;
  }

  void open(PoolJob& job) {
    job.next.store(0, std::memory_order_relaxed);
    job.open = true;
    ++posted_;
    if (sleepers_ > 0) {
      {
        const std::lock_guard lock(mutex_);
      }
      wake_.notify_all();
    }
  }

  void run(PoolJob& job, void* scratch) {
    open(job);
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
      for (PoolJob& job : jobs_) job.help();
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

  std::array<PoolJob, 2 * kJobs> jobs_;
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
  PoolJob* job = count > 1 && threads > 1 ? ThreadPool::instance().take_job(false) : nullptr;
  if (job == nullptr) return function(args, 0, count, scratch);

  job->function = function;
  job->args = args;
  job->count = count;
  job->chunk = std::max<int64_t>(1, count / (int64_t{threads} * kChunksPerThread));
  job->scratch_bytes = scratch_bytes;
  ThreadPool::instance().run(*job, scratch);
}

void PostedTasks::post(TaskFunction function, void* const* args, int64_t count) {
  function_ = function;
  args_ = args;
  next_ = 0;
  count_ = count;
  job_ = count > 1 && cpu_thread_count() > 1 ? ThreadPool::instance().take_job(true) : nullptr;
  if (job_ == nullptr) return;
  job_->function = function;
  job_->args = args;
  job_->count = count;
  job_->chunk = 1;
  ThreadPool::instance().open(*job_);
}

bool PostedTasks::run_one() {
  if (next_ >= count_) return false;
  const int64_t task = job_ != nullptr ? job_->next.fetch_add(1, std::memory_order_relaxed) : next_;
  next_ = task + 1;
  if (task < count_) function_(args_, task, task + 1, nullptr);
  return task < count_;
}

bool PostedTasks::have_ended() {
  if (job_ == nullptr) return next_ >= count_;
  if (job_->next.load(std::memory_order_relaxed) < count_) return false;
  job_->open = false;
  if (job_->helpers > 0) return false;
  std::exchange(job_, nullptr)->taken = false;
  next_ = count_;
  return true;
}

}  // namespace bromide::rt
