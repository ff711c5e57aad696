// One just-in-time run in a process of its own, for the tests of start-up and of the cache.
// Usage: compile_probe TARGET WEIGHT [leave]
// Prints the kernels compiled and the milliseconds of preparation, and fails on a wrong answer.
// With `leave` it exits while calls are in flight. PROBE_DISK makes the cache's disk misbehave.
#include <bromide/error.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "compile/jit.h"
#include "support/files.h"
#include "support/process.h"
#include "weighted.h"

/// Replaces the C library's, since a test cannot mount a disk that is full or read-only.
extern "C" ssize_t write(int file, const void* bytes, size_t count) {
  const std::string disk = bromide::environment("PROBE_DISK");
  if (disk.empty() || !bromide::real_path("/proc/self/fd/" + std::to_string(file))
                           .starts_with(bromide::environment("BROMIDE_CACHE_DIR"))) {
    return syscall(SYS_write, file, bytes, count);
  }
  if (disk != "read-only") syscall(SYS_write, file, bytes, count / 2);
  if (disk == "kill" && count > 1000) raise(SIGKILL);
  errno = disk == "read-only" ? EROFS : ENOSPC;
  return -1;
}

int main(int count, char** arguments) try {
  using namespace bromide;
  const int weight = std::atoi(arguments[2]);
  const text::Document document = compile::weighted(weight);
  const compile::Jit jit(document.pipeline, document.schedule, Target(arguments[1]));
  const Buffer<int> in = compile::numbered(Buffer<int>(67, 41, 3));
  const Buffer<int> out(67, 41, 3);
  const std::vector<CallArgument> call = {in, 1, out};
  if (count > 3) {
    for (int i = 0; i < 8; ++i) jit.call_async(call);
    std::exit(0);
  }
  jit.call(call);
  const compile::Report report = jit.report();
  std::printf("%d %f\n", report.compiled,
              report.schedule_ms + report.lower_ms + report.compile_ms + report.load_ms);
  return compile::is_weighted(in, out, weight) ? 0 : 1;
} catch (const bromide::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
