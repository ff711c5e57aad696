// Finding the fastest schedule, or the best parameters of a hand-written kernel, by measuring:
//
//   const tune::Result result = tune::run({pipeline, {1920, 1080, 3}}, {.seconds = 10});
//
// What wins is kept in the database, where `realize` and the compilers find it. See docs/tuning.md.
#pragma once

#include <bromide/program.h>
#include <bromide/target.h>
#include <bromide/tune_records.h>
#include <bromide/tune_search.h>

#include <array>

namespace bromide {
class Func;
class Pipeline;
}  // namespace bromide

namespace bromide::tune {

/// A CUDA or OpenCL kernel whose source has a macro for each parameter of a space.
struct Kernel {
  struct Launch {
    std::array<int64_t, 3> blocks{1, 1, 1}, threads{1, 1, 1};  // work-groups, and the size of one
    /// CUDA's dynamic shared memory, or the size of an OpenCL kernel's last, `__local` parameter.
    int64_t shared_bytes = 0;
  };

  struct Argument {
    static Argument input(RawBuffer data) { return {std::move(data)}; }
    /// It starts out poisoned. Only the type and shape of `like` count.
    static Argument output(RawBuffer like) { return {std::move(like), true, false}; }
    /// An output that starts out with `data`.
    static Argument updated(RawBuffer data) { return {std::move(data), true, true}; }
    template <typename T>
    static Argument scalar(T value) {
      return {{}, false, false, {}, type_of<T>(), value};
    }

    RawBuffer buffer;  // passed densely, in its own storage order
    bool is_written = false, is_read = true;
    /// Of an output. Without it, the result of the first configuration is taken as right.
    RawBuffer expected{};
    Type type{};
    CallArgument value{};
  };

  Backend backend = Backend::Cuda;
  std::string source;
  std::string name;  // in CUDA, of an `extern "C"` kernel
  Space space;
  /// Where to start, which must work. By default the space's first point.
  Configuration first;
  std::function<Launch(const Configuration&)> launch;
  std::vector<Argument> arguments;
  /// Floats may differ by this share of their value, or near zero of their buffer's typical one.
  double tolerance = 1e-3;
};

class Subject;

/// What to tune. It takes a copy of the data.
class Task {
 public:
  /// With the present values of its inputs and parameters. `sizes` are as for `realize`.
  Task(const Pipeline& pipeline, const std::vector<int>& sizes = {});
  Task(const Func& output, const std::vector<int>& sizes = {});
  Task(const Kernel& kernel);
  explicit Task(std::shared_ptr<const Subject> subject) : subject_(std::move(subject)) {}

  const std::shared_ptr<const Subject>& subject() const { return subject_; }

 private:
  std::shared_ptr<const Subject> subject_;
};

struct Status {
  double seconds = 0, budget_seconds = 0;
  /// Trials so far. Those that were `slow` were dropped early; those that `failed` did not build or
  /// start; those that `crashed` include lost devices and connections.
  int trials = 0, slow = 0, wrong = 0, failed = 0, crashed = 0, hung = 0;
  /// Earlier measurements on this device that need not be repeated.
  int resumed = 0;
  double untuned_us = 0, best_us = 0;  // 0 until they are known
};

struct KernelResult {
  std::string label;
  double us = 0;
  double untuned_us = 0;  // 0 if the untuned schedule has no such kernel
  int tried = 0;          // configurations of it that have been measured
  Configuration configuration;
};

struct Result {
  std::string device;
  Status status;
  /// From one final comparison: with no records, with the records from before this run, and now.
  double untuned_us = 0, before_us = 0, tuned_us = 0;
  /// False if time or the workers ran out before that comparison, so that nothing changes.
  bool is_confirmed = false;
  std::vector<KernelResult> kernels;
  std::string schedule;         // of a pipeline, as a `.sched` file
  Configuration configuration;  // of a hand-written kernel
  /// The first few reasons why candidates or workers were lost.
  std::vector<std::string> problems;
};

struct Options {
  double seconds = 30;
  Strategy strategy = Strategy::Default;
  uint64_t seed = 0;
  /// By default BROMIDE_TARGET, or else the worker's best device.
  Target target{};
  /// By default the one that `realize` uses.
  std::string database{};
  /// Commands that run `bromide-run --serve` on equal devices. With none, it is run here.
  std::vector<std::string> remotes{};
  /// A candidate that takes longer counts as hung. By default it follows from the first one's time.
  double trial_seconds = 0;
  /// The search ends after this many trials, if time is left.
  int max_trials = INT32_MAX;
  /// Called several times a second, on the caller's thread. Returning false ends the search early.
  std::function<bool(const Status&)> progress{};
};

/// Returns within `seconds` plus a tenth or 5 s. Throws Error if the untuned form cannot be built
/// and run in that time.
Result run(const Task& task, const Options& options = {});

// What `run` is made of, for those who share out the measuring themselves. All that passes between
// a Session and its Workers is plain data.

struct Trial {
  int64_t id = 0;
  std::string request;
  double seconds = 0;       // until it counts as hung
  double seconds_left = 0;  // for everything, a restart of the worker included
};

/// One process of `bromide-run --serve`, which is started again whenever it is lost. It is for one
/// thread at a time.
class Worker {
 public:
  /// The command is split as a shell would, but nothing is expanded. By default it is the
  /// `bromide-run` beside this program or library, or in PATH.
  explicit Worker(const std::string& command = "");
  ~Worker();

  /// The device that the target means there. Throws RuntimeError if there is none, or no answer.
  std::string describe(const Target& target = {}, double seconds = 30);
  /// A crash or hang of the candidate is a reply like any other. Throws RuntimeError if the worker
  /// cannot be started and set up; the trial should then be given back.
  std::string measure(std::string_view setup, const Trial& trial);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Chooses and compiles candidates in the background from the moment that it is made, and stores
/// what it is told. Any number of threads may use it at once. It ignores `remotes` and `progress`.
class Session {
 public:
  /// `device` is from `Worker::describe`. If the device is the processor that compiles, say so with
  /// `shares_cores`: compiling then pauses while a trial is out. `seconds_spent` of the budget are
  /// gone.
  Session(const Task& task, const std::string& device, const Options& options = {},
          bool shares_cores = false, double seconds_spent = 0);
  ~Session();

  /// Waits for a candidate, and gives nothing when the run is over. Throws as `run` does.
  std::optional<Trial> ask();
  /// For `Worker::measure`, once `ask` has given a trial.
  const std::string& setup() const;
  /// A trial that has been told or given back already is ignored.
  void tell(int64_t id, const std::string& reply);
  /// For a trial whose worker was lost. It will be given out again.
  void give_back(int64_t id);

  Status status() const;
  /// Goes on to the final comparison.
  void stop_searching();
  /// Ends the run, if it is not over.
  Result finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace bromide::tune
