// Compares random pipelines, under random schedules, with the reference evaluator.
#include <bromide/device.h>
#include <bromide/error.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "random/supervisor.h"
#include "standin/setup.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

constexpr const char* kUsage =
    R"(usage: bromide-random --target T --seeds A:B [OPTION...]
  --target T      cpu, cuda, opencl, a target string, standin (the stand-in CUDA driver) or oclgrind
  --seeds A:B     from A to before B, or one seed; a seed that 4 divides is scheduled automatically
  --automatic     schedules every seed automatically, for large estimates
  --written       schedules every seed at random
  --jobs N        how many processes run at once, or `all` for one a core; 0 runs in this one
  --seconds N     the time limit for each seed (default 120)
  --stop-after N  starts no seed after that many seconds
  --report FILE   writes a line for each seed
  --save FOLDER   where failing cases go (default random-failures)
  --pipe FILE     runs a saved, perhaps shortened, case on the seed's buffers
  --refusals      prints why each schedule that was drawn again was refused
)";

constexpr int kSkipped = 77;

struct Settings : Campaign {
  std::string target = "cpu", folder = "random-failures", pipe, marks;
  bool prints_refusals = false, is_automatic = false, is_written = false;
};

std::optional<Settings> parse(const std::vector<std::string>& words) {
  Settings settings;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto takes = [&](const char* flag) { return words[i] == flag && ++i < words.size(); };
    if (words[i] == "--refusals") {
      settings.prints_refusals = true;
    } else if (words[i] == "--automatic") {
      settings.is_automatic = true;
    } else if (words[i] == "--written") {
      settings.is_written = true;
    } else if (i + 1 == words.size()) {
      return std::nullopt;
    } else if (takes("--target")) {
      settings.target = words[i];
    } else if (takes("--save")) {
      settings.folder = words[i];
    } else if (takes("--pipe")) {
      settings.pipe = words[i];
    } else if (takes("--jobs")) {
      settings.jobs = words[i] == "all" ? usable_cores() : std::atoi(words[i].c_str());
    } else if (takes("--seconds")) {
      settings.seconds_for_seed = std::atoi(words[i].c_str());
    } else if (takes("--stop-after")) {
      settings.seconds_in_all = std::atoi(words[i].c_str());
    } else if (takes("--report")) {
      settings.report = words[i];
    } else if (takes("--worker")) {
      settings.marks = words[i];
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
                                        settings.is_automatic ? " --automatic" : "",
                                        settings.is_written ? " --written" : "", " --seeds "),
                      .pipe = settings.pipe,
                      .prints_refusals = settings.prints_refusals,
                      .is_automatic = settings.is_automatic,
                      .is_written = settings.is_written};
  std::string target = settings.target;
  setenv("BROMIDE_CACHE", "off", 1);
  if (target == "standin") {
    standin::enable();
    target = "cuda";
  } else if (target == "oclgrind") {
    trial.driver_log = scratch.file("oclgrind.log");
    setenv("OCL_ICD_VENDORS", OCLGRIND_DRIVER, 1);
    setenv("OCLGRIND_DATA_RACES", "1", 1);
    // Oclgrind miscomputes the narrow integers, such as of two bits, that its optimiser makes.
    setenv("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable", 1);
    setenv("OCLGRIND_LOG", trial.driver_log.c_str(), 1);
    target = "opencl";
  }
  trial.target = Target(target);
  return trial;
}

int run(std::vector<std::string> words) {
  const std::optional<Settings> settings = parse({words.begin() + 1, words.end()});
  if (!settings) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  const TemporaryFolder scratch;
  const TrialSettings trial = prepare(*settings, scratch);
  make_folders(settings->folder);
  if (!settings->marks.empty() || settings->jobs <= 0)
    return work(*settings, trial, settings->marks) ? 0 : 1;
  const BackendStatus& status = backend_status(backend_of(trial.target));
  if (!status.available()) {
    std::puts(concat("[  SKIPPED ] random.", settings->target, "\n", status.unavailable).c_str());
    return kSkipped;
  }
  std::puts(concat("device: ", status.devices[status.selected].name).c_str());
  words[0] = real_path("/proc/self/exe");
  return supervise(*settings, trial, words) ? 0 : 1;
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
