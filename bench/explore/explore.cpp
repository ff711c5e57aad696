// Times the autoscheduler's choice beside its near misses and beside given schedules, to check the
// cost model. Writes a line of JSON for each schedule.
//
// Usage: bromide-explore TARGET VARIATIONS (FILE.pipe [FILE.sched...])...
#include <atomic>
#include <cstdio>
#include <future>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "autoschedule/autoschedule.h"
#include "call.h"
#include "compile/jit.h"
#include "compile/machine.h"
#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "reference/compare.h"
#include "schedule/variants.h"

namespace bromide {
namespace {

using Kind = ProgramParameter::Kind;

constexpr double kSecondsForEach = 0.01;
constexpr size_t kComparedAtOnce = 6;

struct Trial {
  std::string path;
  std::shared_ptr<const ir::Pipeline> pipeline;
  std::string schedule_file;
  uint64_t variation = 0;

  nlohmann::json record;
  std::unique_ptr<compile::Jit> jit;
  std::promise<void> compiled;
  std::future<std::string> difference;
};

class Explorer {
 public:
  explicit Explorer(const std::string& target)
      : target_(target), device_(compile::local_machine(target_).profile()) {}

  void compile(Trial& trial) {
    trial.record = {{"pipeline", trial.path}, {"variation", trial.variation}};
    ir::Schedule schedule;
    if (trial.schedule_file.empty()) {
      const autoschedule::Result chosen = autoschedule::schedule(
          *trial.pipeline, {}, {.device = device_, .variation = trial.variation});
      schedule = chosen.schedule;
      for (const autoschedule::KernelForecast& kernel : chosen.kernels)
        trial.record["forecast"].push_back(
            {kernel.root, kernel.microseconds, kernel.limit, kernel.measures});
    } else {
      trial.record["file"] = trial.schedule_file;
      schedule = text::load_schedule(trial.schedule_file, *trial.pipeline);
    }
    const std::string printed = text::print_schedule(schedule, *trial.pipeline);
    trial.record["schedule"] = printed;
    if (const std::scoped_lock lock(mutex_);
        !seen_.insert(trial.path + printed).second && trial.variation != 0) {
      return;
    }
    // Only the version for the parameters' usual values is run.
    const schedule::Variant usual = schedule::split_variants(*trial.pipeline, schedule).front();
    trial.jit = std::make_unique<compile::Jit>(
        schedule::with_parameters(*trial.pipeline, usual.parameters), usual.directives, target_);
    trial.jit->compile();
  }

  // The first schedule of a pipeline gives the answer that the others are compared with.
  void measure(Trial& trial) {
    if (!trial.jit) return;
    if (trial.path != measured_path_) start_pipeline(trial);
    const std::vector<RawBuffer> results = trial.jit->allocate_outputs(call_->list());
    for (size_t i = 0; i < results.size(); ++i) call_->all(Kind::Output)[i]->buffer = results[i];
    trial.jit->call(call_->list());
    const BenchmarkResult times =
        trial.jit->program_for(call_->list()).benchmark(call_->list(), kSecondsForEach);
    trial.record["us"] = times.us_per_run;
    trial.record["compile_ms"] = trial.jit->report().compile_ms;
    for (const KernelTime& kernel : times.kernels) {
      trial.record["kernels"].push_back(
          {kernel.label, kernel.us, kernel.blocks, kernel.threads, kernel.shared_bytes});
    }
    for (const RawBuffer& result : results) result.host();
    if (expected_.empty()) expected_ = results;
    trial.difference = std::async(std::launch::async, [results, expected = expected_] {
      std::string text;
      for (size_t i = 0; i < results.size(); ++i) {
        if (const auto wrong = reference::compare("output", expected[i], results[i], {1e-3, 1}))
          text += wrong->message();
      }
      return text;
    });
  }

 private:
  void start_pipeline(const Trial& trial) {
    measured_path_ = trial.path;
    expected_.clear();
    call_.emplace(trial.jit->parameters(), trial.pipeline.get());
    cli::make_up_inputs(*call_, {});
  }

  Target target_;
  ir::DeviceProfile device_;
  std::mutex mutex_;
  std::set<std::string> seen_;
  std::string measured_path_;
  std::optional<cli::Call> call_;
  std::vector<RawBuffer> expected_;
};

void attempt(Explorer& explorer, void (Explorer::*step)(Trial&), Trial& trial) {
  try {
    (explorer.*step)(trial);
  } catch (const std::exception& error) {
    trial.record["error"] = error.what();
    trial.jit.reset();
  }
}

void report(Trial& trial) {
  if (trial.difference.valid()) trial.record["differs"] = trial.difference.get();
  if (trial.record.contains("us") || trial.record.contains("error"))
    std::puts(trial.record.dump().c_str());
  std::fflush(stdout);
}

void explore(const std::vector<std::string>& arguments) {
  std::vector<Trial> trials;
  for (auto path = arguments.begin() + 2; path != arguments.end(); ++path) {
    if (path->ends_with(".sched") && !trials.empty()) {
      trials.push_back({trials.back().path, trials.back().pipeline, *path});
      continue;
    }
    const auto pipeline = std::make_shared<const ir::Pipeline>(text::load(*path).pipeline);
    for (uint64_t variation = 0; variation <= std::stoul(arguments[1]); ++variation)
      trials.push_back({*path, pipeline, "", variation});
  }
  Explorer explorer(arguments[0]);
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers(std::max(std::thread::hardware_concurrency(), 3U) - 2);
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (size_t i = next++; i < trials.size(); i = next++) {
        attempt(explorer, &Explorer::compile, trials[i]);
        trials[i].compiled.set_value();
      }
    });
  }
  for (size_t i = 0; i < trials.size() + kComparedAtOnce; ++i) {
    if (i >= kComparedAtOnce) report(trials[i - kComparedAtOnce]);
    if (i >= trials.size()) continue;
    trials[i].compiled.get_future().wait();
    attempt(explorer, &Explorer::measure, trials[i]);
    trials[i].jit.reset();
  }
}

}  // namespace
}  // namespace bromide

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("usage: bromide-explore TARGET VARIATIONS (FILE.pipe [FILE.sched...])...\n", stderr);
    return 2;
  }
  try {
    bromide::explore({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bromide-explore: %s\n", error.what());
    return 1;
  }
  return 0;
}
