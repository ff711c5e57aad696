// What a new process finds in the cache, however the last one left it.
#include <sys/stat.h>

#include <thread>

#include "standin/targets.h"
#include "support/files.h"
#include "support/process.h"

namespace bromide {
namespace {

using Words = std::vector<std::string>;

class Startup : public OnEachTarget {
 protected:
  struct Run {
    int compiled = -1;
    double ms = 0;
  };

  ProcessResult start(Words arguments, Words variables) const {
    arguments.insert(arguments.begin(), folder_of(real_path("/proc/self/exe")) + "/compile_probe");
    variables.insert(variables.begin(), "BROMIDE_CACHE_DIR=" + real_path(cache.path()));
    return run_process(arguments, {.environment = variables, .timeout_seconds = 300});
  }

  /// Every run must give the right answer.
  Run run(const Words& variables = {}, const char* weight = "3", const char* on = nullptr) const {
    const ProcessResult result = start({on != nullptr ? on : target(), weight}, variables);
    EXPECT_TRUE(result.succeeded()) << result.describe_end() << ": " << result.errors;
    Run parsed;
    std::sscanf(result.output.c_str(), "%d %lf", &parsed.compiled, &parsed.ms);
    return parsed;
  }

  Words entries(std::string_view prefix = "") const {
    Words paths;
    for (const std::string& name : list_folder(cache.file("v1"))) {
      if (name.starts_with(prefix)) paths.push_back(cache.file("v1/" + name));
    }
    return paths;
  }

  TemporaryFolder cache;
};
BROMIDE_ON_EACH_TARGET(Startup);

TEST_P(Startup, ASecondRunCompilesNothing) {
  EXPECT_GT(run().compiled, 0);
  double best_ms = 1e9;
  // The best of several runs, since a busy machine adds its waits to each.
  for (int i = 0; i < 100 && best_ms >= 5; ++i) {
    const Run warm = run();
    ASSERT_EQ(warm.compiled, 0);
    best_ms = std::min(best_ms, warm.ms);
    // An OpenCL driver takes its own time even over its own binaries.
    if (SANITIZED || backend() == Backend::OpenCL) best_ms = 0;
  }
  EXPECT_LT(best_ms, 5);

  for (const std::string& bundle : entries("bundle-")) remove_tree(bundle);
  EXPECT_EQ(run().compiled, 0) << "the kernels' own entries should serve";
  EXPECT_GT(run({}, "5").compiled, 0) << "this is another pipeline of the same name";
}

TEST_P(Startup, CutAndFlippedEntriesAreBuiltAgain) {
  run();
  for (const bool cut : {true, false}) {
    for (const std::string& path : entries()) {
      std::string bytes = read_file(path);
      bytes[bytes.size() / 2] ^= 4;
      write_file_atomically(path, cut ? bytes.substr(0, bytes.size() / 2) : bytes);
    }
    EXPECT_GT(run().compiled, 0);
    EXPECT_EQ(run().compiled, 0);
  }
}

TEST_P(Startup, EightColdProcessesAtOnce) {
  std::vector<std::thread> threads;
  for (int i = 0; i < 8; ++i) threads.emplace_back([&] { run(); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(entries("partial-"), Words{});
  EXPECT_EQ(run().compiled, 0);
}

TEST_P(Startup, DiskTroubleIsOnlyAMiss) {
  EXPECT_GT(run({"BROMIDE_CACHE_DIR=/dev/null/cache"}).compiled, 0);
  EXPECT_GT(run({"PROBE_DISK=full"}).compiled, 0);
  EXPECT_EQ(entries("partial-"), Words{});
  EXPECT_EQ(start({target(), "3"}, {"PROBE_DISK=kill"}).signal, 9);
  ASSERT_EQ(chmod(cache.file("v1").c_str(), 0500), 0);
  EXPECT_GT(run({"PROBE_DISK=read-only"}).compiled, 0);
  ASSERT_EQ(chmod(cache.file("v1").c_str(), 0700), 0);
  EXPECT_GT(run().compiled, 0);
  EXPECT_EQ(run({"PROBE_DISK=read-only"}).compiled, 0);
}

TEST_P(Startup, AProcessMayExitWithWorkInFlight) {
  const ProcessResult result = start({target(), "3", "leave"}, {});
  EXPECT_TRUE(result.succeeded()) << result.describe_end() << ": " << result.errors;
  run();
}

/// For the stand-in only, since it can pretend to be other machines.
class ChangedMachine : public Startup {};
INSTANTIATE_TEST_SUITE_P(, ChangedMachine, testing::Values("standin"));

TEST_P(ChangedMachine, GetsItsOwnCode) {
  EXPECT_GT(run({}, "3", "auto").compiled, 0);
  EXPECT_GT(run({"STANDIN_CUDA_CAPABILITY=80"}, "3", "auto").compiled, 0);
  EXPECT_EQ(run({"STANDIN_CUDA_VERSION=12040"}, "3", "auto").compiled, 0);
  EXPECT_GT(run({"STANDIN_CUDA_FAIL=cuInit:100"}, "3", "auto").compiled, 0);
  const ProcessResult named = start({"cuda", "3"}, {"STANDIN_CUDA_FAIL=cuInit:100"});
  EXPECT_EQ(named.exit_code, 1);
  EXPECT_NE(named.errors.find("CUDA"), std::string::npos) << named.errors;
#if defined(__x86_64__)
  if (device_info(Backend::Cpu).identity != "x86-64") {
    EXPECT_GT(run({}, "3", "x86-64-linux").compiled, 0);
  }
#endif
}

}  // namespace
}  // namespace bromide
