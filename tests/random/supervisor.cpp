#include "random/supervisor.h"

#include <bromide/device.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>

#include "random/generators.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using Clock = std::chrono::steady_clock;

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

/// Its time of modification is when the campaign began.
std::string start_mark(const std::string& folder) { return join_path(folder, "start"); }

bool is_late(const Campaign& campaign, const std::string& folder) {
  if (campaign.seconds_in_all <= 0 || folder.empty()) return false;
  const std::chrono::nanoseconds start(file_status(start_mark(folder))->modified_ns);
  return std::chrono::system_clock::now().time_since_epoch() - start >
         std::chrono::seconds(campaign.seconds_in_all);
}

/// Processes that this thread starts then see those cores alone, and start no more compilers.
void keep_to_share_of_cores(int job, int jobs) {
  cpu_set_t all, share;
  if (::sched_getaffinity(0, sizeof all, &all) != 0 || CPU_COUNT(&all) < jobs) return;
  CPU_ZERO(&share);
  for (int core = 0, seen = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &all) && seen++ % jobs == job) CPU_SET(core, &share);
  }
  ::sched_setaffinity(0, sizeof share, &share);
}

class Supervisor {
 public:
  Supervisor(const Campaign& campaign, const TrialSettings& trial, std::vector<std::string> command)
      : campaign_(campaign), trial_(trial), command_(std::move(command)) {
    command_.insert(command_.end(), {"--worker", marks_.path()});
    write_file_atomically(start_mark(marks_.path()), "", Durability::Unsynced);
  }

  bool run() {
    std::vector<std::thread> threads;
    for (int job = 0; job < campaign_.jobs; ++job)
      threads.emplace_back(&Supervisor::tend, this, job);
    for (std::thread& thread : threads) thread.join();
    const uint64_t missed = campaign_.end - campaign_.first - lines_.size();
    say(concat(lines_.size() - failed_.size(), " passed (", automatic_,
               " scheduled automatically), ", failed_.size(), " failed, ", missed, " not run, ",
               refusals_, " schedules refused and drawn again"));
    say(concat("directives that no passing case had: ",
               unused_.empty() ? "none" : join(unused_, " ")));
    if (!failed_.empty()) say(concat("failed seeds: ", join(failed_, " ")));
    std::string report;
    for (const auto& [seed, line] : lines_) report += concat(seed, ' ', line, '\n');
    if (!campaign_.report.empty()) write_file_atomically(campaign_.report, report);
    return failed_.empty() && missed == 0 && !is_broken_;
  }

 private:
  void tend(int job) {
    // CPU kernels keep all the cores, for their races to show.
    if (trial_.target.has_gpu_feature()) keep_to_share_of_cores(job, campaign_.jobs);
    while (record(run_process(command_))) {
    }
  }

  /// Returns whether a seed ended the worker early.
  bool record(const ProcessResult& result) {
    const std::lock_guard lock(mutex_);
    std::optional<uint64_t> running;
    std::istringstream output(result.output);
    for (std::string line; std::getline(output, line);) {
      if (line.starts_with("started ")) running = std::stoull(line.substr(line.find(' ')));
      if (line.starts_with("passed ")) record_pass(*std::exchange(running, {}), line);
    }
    if (result.succeeded()) {
      std::fputs(result.errors.c_str(), stdout);
      return false;
    }
    const std::string how = result.exit_code == 1      ? "failed"
                            : result.signal == SIGALRM ? "timed out"
                                                       : result.describe_end();
    constexpr size_t kShownBytes = 3000;
    const std::string& errors = result.errors;
    const std::string last_words =
        errors.substr(errors.size() - std::min(errors.size(), kShownBytes));
    if (!running) {
      say(concat("between seeds, a worker ", how, ":\n", last_words));
      is_broken_ = true;
      return false;
    }
    failed_.insert(*running);
    lines_[*running] = how;
    say(concat("seed ", *running, ' ', how, " (", saved_case(trial_, *running), "):\n",
               last_words));
    return true;
  }

  void record_pass(uint64_t seed, const std::string& line) {
    int refusals = 0, automatic = 0;
    std::sscanf(line.c_str(), "passed ms=%*d refusals=%d automatic=%d", &refusals, &automatic);
    refusals_ += refusals;
    automatic_ += automatic;
    std::istringstream words(line);
    for (std::string word; words >> word;) unused_.erase(word);
    lines_[seed] = line;
  }

  const Campaign& campaign_;
  const TrialSettings& trial_;
  const TemporaryFolder marks_;
  std::vector<std::string> command_;
  std::mutex mutex_;
  std::map<uint64_t, std::string> lines_;
  std::set<uint64_t> failed_;
  std::set<std::string> unused_ = every_directive();
  int automatic_ = 0, refusals_ = 0;
  bool is_broken_ = false;
};

}  // namespace

bool supervise(const Campaign& campaign, const TrialSettings& trial,
               const std::vector<std::string>& command) {
  return Supervisor(campaign, trial, command).run();
}

bool work(const Campaign& campaign, const TrialSettings& trial, const std::string& folder) {
  for (uint64_t seed = campaign.first; seed < campaign.end && !is_late(campaign, folder); ++seed) {
    if (!folder.empty()) {
      if (::mkdir(join_path(folder, concat(seed)).c_str(), S_IRWXU) != 0) continue;
      ::alarm(campaign.seconds_for_seed);
    }
    say(concat("started ", seed));
    const Clock::time_point start = Clock::now();
    const Outcome outcome = run_trial(trial, seed);
    if (!outcome.failure.empty()) {
      std::fprintf(stderr, "%s\n", outcome.failure.c_str());
      return false;
    }
    say(concat("passed ms=", (Clock::now() - start) / std::chrono::milliseconds(1),
               " refusals=", outcome.refusals, " automatic=", outcome.is_automatic ? 1 : 0,
               " compiler_setbacks=", outcome.compiler_setbacks, ' ',
               join(outcome.directives, " ")));
  }
  return true;
}

}  // namespace bromide::testing
