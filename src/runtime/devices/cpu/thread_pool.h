#pragma once

#include <cstddef>
#include <cstdint>

namespace bromide::rt {

/// How CPU kernels are called; see KernelInfo.
using TaskFunction = void (*)(void* const* args, int64_t begin, int64_t end, void* scratch);

/// BROMIDE_NUM_THREADS, or else the cores that this process may use.
int cpu_thread_count();

/// Runs the tasks from 0 to before `count` on the calling thread, helped by whichever workers are
/// free. Any number of threads may call it at once.
void run_tasks(TaskFunction function, void* const* args, int64_t count, size_t scratch_bytes);

struct PoolJob;

/// Tasks that the workers run while their owner does something else. The workers may be busy, so
/// the owner calls `run_one` whenever it can, until they have ended.
class PostedTasks {
 public:
  void post(TaskFunction function, void* const* args, int64_t count);
  /// False if all have been started.
  bool run_one();
  bool have_ended();

 private:
  PoolJob* job_ = nullptr;
  // Without a job, the owner runs them all.
  TaskFunction function_ = nullptr;
  void* const* args_ = nullptr;
  int64_t next_ = 0, count_ = 0;
};

}  // namespace bromide::rt
