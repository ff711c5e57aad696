#include "support/large_stack.h"

#include <pthread.h>

#include <exception>

namespace bromide {
namespace {

// Only the pages that are touched cost memory.
constexpr size_t kStackBytes = size_t{sizeof(void*) == 8 ? 512 : 64} << 20;

thread_local bool has_large_stack = false;

struct Job {
  FunctionRef<void()> work;
  std::exception_ptr failure;
};

void* run(void* address) {
  Job& job = *static_cast<Job*>(address);
  has_large_stack = true;
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void on_large_stack(FunctionRef<void()> work) {
  if (has_large_stack) return work();
  Job job{work, nullptr};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  const bool started = pthread_create(&thread, &attributes, run, &job) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) return work();
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace bromide
