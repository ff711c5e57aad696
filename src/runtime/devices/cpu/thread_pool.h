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

}  // namespace bromide::rt
