// Compares random pipelines, under random schedules, with the reference evaluator.
#include <bromide/device.h>
#include <bromide/error.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "random/trial.h"
#include "schedule/invocation.h"
#include "standin/setup.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

constexpr const char* kUsage =
    R"(usage: bromide-random --target T --seeds A:B [--jobs N] [--save FOLDER] [--pipe FILE]
                      [--refusals] [--automatic]
  --target    cpu, cuda, opencl, a target string, standin (the stand-in CUDA driver) or oclgrind
  --seeds     from A to before B, or one seed; a seed that 4 divides is scheduled automatically
  --jobs      how many processes run at once; 0 runs in this one, for a debugger
  --save      where failing cases go (default random-failures)
  --pipe      runs a saved, perhaps shortened, case on the seed's buffers
  --refusals  prints why each schedule that was drawn again was refused
  --automatic schedules every seed automatically, for large estimates
)";

constexpr int kSkipped = 77;
constexpr uint64_t kSeedsPerProcess = 8;
constexpr double kSecondsPerProcess = 240;

struct Settings {
  std::string target = "cpu", folder = "random-failures", pipe;
  uint64_t first = 0, end = 0;
  int jobs = 1;
  bool prints_refusals = false, is_automatic = false, is_worker = false;
};

std::optional<Settings> parse(const std::vector<std::string>& words) {
  Settings settings;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto takes = [&](const char* flag) { return words[i] == flag && ++i < words.size(); };
    if (words[i] == "--refusals") {
      settings.prints_refusals = true;
    } else if (words[i] == "--automatic") {
      settings.is_automatic = true;
    } else if (words[i] == "--worker") {
      settings.is_worker = true;
    } else if (i + 1 == words.size()) {
      return std::nullopt;
    } else if (takes("--target")) {
      settings.target = words[i];
    } else if (takes("--save")) {
      settings.folder = words[i];
    } else if (takes("--pipe")) {
      settings.pipe = words[i];
    } else if (takes("--jobs")) {
      settings.jobs = std::atoi(words[i].c_str());
    } else if (takes("--seeds")) {
      const int given =
          std::sscanf(words[i].c_str(), "%" SCNu64 ":%" SCNu64, &settings.first, &settings.end);
      if (given == 1) settings.end = settings.first + 1;
    } else {
      return std::nullopt;
    }
  }
  if (settings.first >= settings.end) return std::nullopt;
  return settings;
}

// It must come before the first use of a driver.
TrialSettings prepare(const Settings& settings, const TemporaryFolder& scratch) {
  TrialSettings trial{.folder = settings.folder,
                      .command = concat("bromide-random --target ", settings.target,
                                        settings.is_automatic ? " --automatic" : "", " --seeds "),
                      .pipe = settings.pipe,
                      .prints_refusals = settings.prints_refusals,
                      .is_automatic = settings.is_automatic};
  std::string target = settings.target;
  setenv("BROMIDE_CACHE", "off", 1);
  if (target == "standin") {
    standin::enable();
    target = "cuda";
  } else if (target == "oclgrind") {
    trial.driver_log = scratch.file("oclgrind.log");
    setenv("OCL_ICD_VENDORS", OCLGRIND_DRIVER, 1);
    setenv("OCLGRIND_DATA_RACES", "1", 1);
    setenv("OCLGRIND_LOG", trial.driver_log.c_str(), 1);
    target = "opencl";
  }
  trial.target = Target(target);
  return trial;
}

// A worker prints a line for each seed, and stops after a failure, which may have harmed the
// device.
int work(const Settings& settings, const TrialSettings& trial) {
  for (uint64_t seed = settings.first; seed < settings.end; ++seed) {
    const Outcome outcome = run_trial(trial, seed);
    if (!outcome.failure.empty()) {
      std::fprintf(stderr, "%s\n", outcome.failure.c_str());
      return 1;
    }
    std::printf("passed %d %d %s \n", outcome.refusals, outcome.is_automatic ? 1 : 0,
                join(outcome.directives, " ").c_str());
    std::fflush(stdout);
  }
  return 0;
}

std::set<std::string_view> every_directive() {
  std::set<std::string_view> names{"when", "otherwise"};
  for (const auto& group :
       {schedule::loop_methods(), schedule::placement_methods(), schedule::rewrite_methods()}) {
    for (const schedule::Method& method : group) names.insert(method.name);
  }
  return names;
}

class Supervisor {
 public:
  Supervisor(const Settings& settings, const TrialSettings& trial, std::vector<std::string> command)
      : settings_(settings), trial_(trial), command_(std::move(command)), next_(settings.first) {}

  int run() {
    std::vector<std::thread> threads;
    for (int i = 0; i < settings_.jobs; ++i) threads.emplace_back(&Supervisor::take_seeds, this);
    for (std::thread& thread : threads) thread.join();
    std::sort(failed_.begin(), failed_.end());
    std::puts(concat(settings_.target, ": ", passed_, " passed (", automatic_,
                     " scheduled automatically), ", failed_.size(), " failed, ", refusals_,
                     " schedules refused and drawn again")
                  .c_str());
    std::puts(concat("directives that no passing case had: ",
                     unused_.empty() ? "none" : join(unused_, " "))
                  .c_str());
    if (!failed_.empty()) std::puts(concat("failed seeds: ", join(failed_, " ")).c_str());
    return failed_.empty() ? 0 : 1;
  }

 private:
  void take_seeds() {
    std::unique_lock lock(mutex_);
    while (next_ < settings_.end) {
      uint64_t seed = next_;
      const uint64_t end = next_ = std::min(next_ + kSeedsPerProcess, settings_.end);
      while (seed < end) {
        std::vector<std::string> command = command_;
        command.insert(command.end(), {"--worker", "--seeds", concat(seed, ':', end)});
        lock.unlock();
        const ProcessResult result = run_process(command, {.timeout_seconds = kSecondsPerProcess});
        lock.lock();
        seed = record(result, seed, end);
      }
    }
  }

  // Returns the next seed to run.
  uint64_t record(const ProcessResult& result, uint64_t seed, uint64_t end) {
    const std::string& lines = result.output;
    std::erase_if(unused_, [&](std::string_view name) {
      return lines.find(concat(' ', name, ' ')) != std::string::npos;
    });
    for (size_t at = 0; (at = lines.find("passed ", at)) != std::string::npos;
         ++at, ++seed, ++passed_) {
      int refusals = 0, automatic = 0;
      std::sscanf(lines.c_str() + at, "passed %d %d", &refusals, &automatic);
      refusals_ += refusals;
      automatic_ += automatic;
    }
    if (result.succeeded()) {
      if (settings_.prints_refusals) std::fputs(result.errors.c_str(), stdout);
      return end;
    }
    failed_.push_back(std::min(seed, end - 1));
    const std::string how = result.exit_code == 1 ? "failed" : result.describe_end();
    std::puts(concat("seed ", failed_.back(), ' ', how, " (", saved_case(trial_, failed_.back()),
                     "):\n", result.errors.substr(0, 3000))
                  .c_str());
    std::fflush(stdout);
    return seed + 1;
  }

  const Settings& settings_;
  const TrialSettings& trial_;
  std::vector<std::string> command_;
  std::mutex mutex_;
  uint64_t next_;
  int passed_ = 0, automatic_ = 0, refusals_ = 0;
  std::vector<uint64_t> failed_;
  std::set<std::string_view> unused_ = every_directive();
};

int run(std::vector<std::string> words) {
  const std::optional<Settings> settings = parse({words.begin() + 1, words.end()});
  if (!settings) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  const TemporaryFolder scratch;
  const TrialSettings trial = prepare(*settings, scratch);
  make_folders(settings->folder);
  if (settings->is_worker || settings->jobs <= 0) return work(*settings, trial);
  const BackendStatus& status = backend_status(backend_of(trial.target));
  if (!status.available()) {
    std::puts(concat("[  SKIPPED ] random.", settings->target, "\n", status.unavailable).c_str());
    return kSkipped;
  }
  std::puts(concat("device: ", status.devices[status.selected].name).c_str());
  words[0] = real_path("/proc/self/exe");
  return Supervisor(*settings, trial, words).run();
}

}  // namespace
}  // namespace bromide::testing

int main(int argc, char** argv) {
  try {
    return bromide::testing::run({argv, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bromide-random: %s\n", error.what());
    return 1;
  }
}
