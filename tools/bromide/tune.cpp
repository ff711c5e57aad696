// The command `tune`.
#include <bromide/tune.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "call.h"
#include "compile/jit.h"
#include "report.h"
#include "settings.h"
#include "support/text.h"
#include "tune/session/clock.h"
#include "tune/session/subject.h"

namespace bromide::cli {
namespace {

constexpr size_t kBarWidth = 20;

std::atomic<bool> is_interrupted{false};

// The first Ctrl-C ends the search, and the second the program.
void catch_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) { is_interrupted = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
}

std::string time_text(double us) { return fixed(us, us < 10 ? 2 : 1); }

std::string bar_of(const tune::Status& status) {
  if (status.best_us == 0) return "Building and timing the untuned schedule";
  const auto done =
      static_cast<size_t>(kBarWidth * std::min(status.seconds / status.budget_seconds, 1.0));
  return concat('[', std::string(done, '#'), std::string(kBarWidth - done, '.'), "] ",
                status.trials, " trials, best ", time_text(status.best_us), " us (",
                fixed(status.untuned_us / status.best_us, 2), "x)");
}

// Knobs at 0 or 1 mostly mean that something is not used.
std::string configuration_text(const tune::Configuration& configuration) {
  std::vector<std::string> words;
  for (const auto& [knob, value] : configuration) {
    const bool is_count = knob.starts_with("points") ||
                          (knob.starts_with("threads") && knob != "threads") || knob == "unroll";
    if (value != 0 && (value != 1 || !is_count)) words.push_back(concat(knob, '=', value));
  }
  return words.empty() ? "" : concat("  (", join(words, " "), ")");
}

std::string table_of(const tune::Result& result) {
  const auto row = [](double untuned, double tuned, const std::string& tried,
                      const std::string& what) {
    return concat(pad_left(untuned > 0 ? time_text(untuned) : "-", 12),
                  pad_left(time_text(tuned), 12), pad_left(tried, 8), "  ", what, '\n');
  };
  std::string text =
      concat("Device: ", result.device, "\n  untuned us    tuned us   tried  kernel\n");
  for (const tune::KernelResult& kernel : result.kernels)
    text += row(kernel.untuned_us, kernel.us, concat(kernel.tried),
                kernel.label + configuration_text(kernel.configuration));
  return text + row(result.untuned_us, result.tuned_us, "",
                    concat("in all (", fixed(result.untuned_us / result.tuned_us, 2), "x)"));
}

std::string summary_of(const tune::Result& result, const std::string& database) {
  const tune::Status& status = result.status;
  std::string text = concat(status.trials, " trials in ", fixed(status.seconds, 1), " s");
  const std::pair<int, const char*> counts[] = {{status.slow, "dropped as slow"},
                                                {status.wrong, "wrong"},
                                                {status.failed, "failed"},
                                                {status.crashed, "crashed"},
                                                {status.hung, "hung"}};
  for (const auto& [count, what] : counts) text += count > 0 ? concat(", ", count, ' ', what) : "";
  text += status.resumed > 0 ? concat(". Resumed from ", status.resumed, " earlier measurements.\n")
                             : ".\n";
  if (!result.is_confirmed) return text;
  if (result.tuned_us == result.before_us) text += "Nothing beat the schedule that was in use. ";
  return concat(text, "The records are in ", database, ".\n");
}

tune::Options options_of(const Request& request) {
  if (!(request.tuning_seconds > 0 && request.tuning_seconds <= 1e6))
    throw UsageError("--seconds must be above 0 and at most a million.");
  if (request.trials < 1) throw UsageError("--trials must be at least 1.");
  if (!(request.trial_seconds >= 0 && request.trial_seconds <= 1e6))
    throw UsageError("--trial-seconds must be from 0 to a million.");
  if (!request.dumps.empty())
    throw UsageError("--dump would print every candidate. Use it with `schedule`.");
  tune::Options options{.seconds = request.tuning_seconds,
                        .seed = request.seed,
                        .target = only_target(request),
                        .database = request.database,
                        .remotes = request.remotes,
                        .trial_seconds = request.trial_seconds,
                        .max_trials = request.trials};
  try {
    options.strategy = tune::strategy_named(request.strategy);
  } catch (const Error& error) {
    throw UsageError(concat("--strategy: ", error.what()));
  }
  return options;
}

tune::Task task_of(const Request& request, Progress& progress) {
  const compile::Options compiling = compiler_options(request, progress);
  const auto [pipeline, schedule] = read_algorithm(request);
  const compile::Jit signature(pipeline, schedule, get_host_target(), compiling);
  Call call(signature.parameters(), &pipeline);
  bind_inputs(call, request);
  const std::vector<int> size = use_estimates(call, request, size_of(request));
  call.require_arguments();
  return tune::Task(tune::pipeline_subject(pipeline, schedule, compiling, call.list(), size));
}

}  // namespace

void tune_pipeline(const Request& request) {
  const double start = tune::now_seconds();
  tune::Options options = options_of(request);
  // A path that cannot be written should not cost a whole run.
  for (const std::string& path : {request.output, request.report}) {
    if (!path.empty()) FileTransaction().stage(path);
  }
  Progress progress;
  progress.show("Reading the inputs");
  const tune::Task task = task_of(request, progress);
  options.seconds = std::max(options.seconds - (tune::now_seconds() - start), options.seconds / 2);
  options.progress = [&](const tune::Status& status) {
    progress.show(is_interrupted ? "Comparing the best so far; Ctrl-C again to quit"
                                 : bar_of(status));
    return !is_interrupted;
  };
  catch_interrupt();
#ifdef __GLIBC__
  // Threads that keep growing and trimming their heaps queue for the kernel's one lock.
  ::mallopt(M_TOP_PAD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 256 << 20);
#endif
  const tune::Result result = tune::run(task, options);
  progress.show("");
  for (const std::string& problem : result.problems) progress.say("bromide: note: " + problem);
  print(table_of(result) + summary_of(result, tune::Records(request.database).path()));
  if (!result.is_confirmed) {
    throw RuntimeError(
        "the best candidates could not be compared, so the schedule stays as it was. The trials "
        "are kept: tune again to go on from them.");
  }
  FileTransaction files;
  if (!request.output.empty()) files.write(request.output, result.schedule);
  if (!request.report.empty()) files.write(request.report, report_json(result));
  flush_output();
  files.commit();
}

}  // namespace bromide::cli
