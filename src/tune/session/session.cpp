// Threads build candidates in the background, and whoever asks measures them. One lock guards the
// planner and the queues; scheduling, compiling, training and storing happen outside it.
#include <bromide/error.h>

#include <csignal>
#include <cstdio>
#include <thread>

#include "support/cancellation.h"
#include "support/large_stack.h"
#include "support/process.h"
#include "support/text.h"
#include "tune/records/advice.h"
#include "tune/records/training.h"
#include "tune/session/finals.h"
#include "tune/session/kernel_store.h"
#include "tune/session/planner.h"
#include "tune/session/subject.h"
#include "tune/session/timetable.h"

namespace bromide::tune {
namespace {

using Purpose = Recipe::Purpose;
using Lock = std::unique_lock<std::mutex>;
using wire::Verdict;

// Candidates that wait were chosen without what is learnt meanwhile.
constexpr size_t kFewestWaiting = 4, kMostProblems = 6;
constexpr double kCutoff = 2;  // times the best
constexpr auto kTick = std::chrono::milliseconds(10);

compile::Machine machine_of(const Subject& subject, const std::string& device,
                            const Options& options) {
  Timetable::require_valid(options);
  const auto worker = wire::decode<wire::Description>(device);
  return compile::described_machine(subject.target(options.target), worker.platform, worker.cpu,
                                    worker.device);
}

}  // namespace

class Session::State {
 public:
  State(const Task& task, const std::string& device, const Options& options, bool shares_cores,
        double seconds_spent)
      : subject_(task.subject()),
        machine_(machine_of(*subject_, device, options)),
        database_(Database::open(database_path(options.database))),
        shares_cores_(shares_cores),
        max_trials_(options.max_trials),
        timetable_(options, seconds_spent),
        planner_(database_, {machine_.device_name(), machine_.device_family()},
                 subject_->question(machine_), options),
        // A GPU's worker needs a core to launch and to compare.
        cores_(std::max(usable_cores() - (shares_cores || usable_cores() <= 2 ? 0 : 1), 1)),
        store_(machine_, cores_) {
    status_.budget_seconds = options.seconds;
    for (int i = 0; i < cores_.count(); ++i)
      builders_.emplace_back([this] { on_large_stack([this] { keep_building(); }); });
  }

  ~State() {
    Lock lock(mutex_);
    end(lock);
  }

  std::optional<Trial> ask() {
    Lock lock(mutex_);
    ++askers_;
    for (; advance(), phase_ != Phase::Over; changed_.wait_for(lock, kTick)) {
      if (waiting_.empty()) continue;
      if (shares_cores_) cores_.set_paused(true);
      if (shares_cores_ && !cores_.are_idle()) continue;
      --askers_;
      return give_out();
    }
    --askers_;
    if (failure_) std::rethrow_exception(failure_);
    return std::nullopt;
  }

  const std::string& setup() const { return setup_; }

  void tell(int64_t id, const std::string& reply) {
    Lock lock(mutex_);
    auto node = out_.extract(id);
    if (node.empty()) return;
    const Batch& batch = node.mapped();
    const wire::Report report = checked_report(reply, batch.entries.size());
    std::vector<Record> records;
    if (batch.is_final) {
      take_finals(batch, report);
    } else {
      if (batch.entries[0]->recipe.purpose == Purpose::Untuned)
        timetable_.note_first_trial(timetable_.elapsed() - batch.given_at, report.setup_seconds);
      if (is_logged_) log(batch, report.outcomes[0]);
      records = take(batch.entries[0], report.outcomes[0]);
    }
    resume_building();
    store(lock, records);
  }

  void give_back(int64_t id) {
    const Lock lock(mutex_);
    auto node = out_.extract(id);
    if (!node.empty() && (node.mapped().is_final || phase_ == Phase::Searching ||
                          is_baseline(*node.mapped().entries[0])))
      waiting_.push_front(std::move(node.mapped()));
    resume_building();
  }

  Status status() {
    const Lock lock(mutex_);
    status_.seconds = timetable_.elapsed();
    status_.resumed = planner_.resumed();
    return status_;
  }

  void stop_searching() {
    const Lock lock(mutex_);
    is_stopped_ = true;
  }

  Result finish() {
    Lock lock(mutex_);
    end(lock);
    if (failure_) std::rethrow_exception(failure_);
    if (!finals_.has_untuned()) {
      throw RuntimeError(concat("tuning ended before '", subject_->name(),
                                "' had been built and timed once. Give it more time."));
    }
    const Finals::Verdict verdict = finals_.judge(final_times_);
    const Recipe& winner = verdict.winner.built->recipe;
    if (!final_times_.empty())
      database_->confirm(planner_.winners(winner, verdict.winner.outcome), subject_->name());
    Result result{machine_.device_name(),
                  {},
                  verdict.untuned.outcome.us,
                  verdict.incumbent.outcome.us,
                  verdict.winner.outcome.us,
                  !final_times_.empty(),
                  planner_.kernel_results(winner, verdict.winner.outcome)};
    std::vector<wire::KernelTiming> untuned = verdict.untuned.outcome.kernels;
    for (KernelResult& kernel : result.kernels) {
      const auto same = std::ranges::find(untuned, kernel.label, &wire::KernelTiming::label);
      if (same == untuned.end()) continue;
      kernel.untuned_us = same->us;
      untuned.erase(same);
    }
    result.problems = problems_;
    subject_->describe(machine_, Replay(winner.settings()), result);
    lock.unlock();
    result.status = status();
    return result;
  }

 private:
  enum class Phase : uint8_t { Searching, Composing, Comparing, Over };

  struct Batch {
    std::vector<std::shared_ptr<const Built>> entries;
    bool is_final = false;
    int rounds = 1;
    double given_at = 0;
  };

  static bool is_baseline(const Built& built) { return built.recipe.purpose <= Purpose::Incumbent; }

  void end(Lock& lock) {
    set_phase(Phase::Over);
    out_.clear();
    std::vector<std::jthread> builders = std::move(builders_);
    lock.unlock();
    builders.clear();
    lock.lock();
  }

  void set_phase(Phase phase) {
    phase_ = phase;
    is_search_cancelled_ = phase >= Phase::Composing;
    is_all_cancelled_ = phase >= Phase::Comparing;
    waiting_.clear();
    cores_.set_paused(false);
    changed_.notify_all();
  }

  void resume_building() {
    if (out_.empty() && waiting_.empty()) cores_.set_paused(false);
    changed_.notify_all();
  }

  // Moves on to the next phase when its time has come.
  void advance() {
    if (phase_ != Phase::Over && (failure_ || timetable_.left() < 0.05)) set_phase(Phase::Over);
    const bool is_exhausted =
        is_out_of_ideas_ && building_ == 0 && waiting_.empty() && out_.empty();
    const bool is_time = is_stopped_ || is_exhausted || status_.trials >= max_trials_ ||
                         timetable_.elapsed() > timetable_.search_end();
    if (phase_ == Phase::Searching && is_time && finals_.has_untuned() && finals_.has_incumbent()) {
      set_phase(Phase::Composing);
      composites_ = planner_.composites();
    }
    if (phase_ == Phase::Composing &&
        ((composites_.empty() && composing_ == 0) || !timetable_.has_time_to_build())) {
      set_phase(Phase::Comparing);
      const auto [finalists, rounds] = timetable_.affordable_finals();
      waiting_.push_back({finals_.field(finalists), true, rounds});
    }
  }

  Trial give_out() {
    Batch& batch = out_[++trials_given_] = std::move(waiting_.front());
    waiting_.pop_front();
    batch.given_at = timetable_.elapsed();
    const bool must_finish = batch.is_final || is_baseline(*batch.entries[0]);
    wire::Measure request{
        {},
        batch.rounds,
        batch.is_final ? Timetable::kSecondsOfAFinalTiming : Timetable::kSecondsOfATiming,
        must_finish ? 0 : kCutoff * status_.best_us};
    for (const auto& built : batch.entries) request.candidates.push_back(built->candidate);
    changed_.notify_all();
    const bool is_first = batch.entries[0]->recipe.purpose == Purpose::Untuned;
    return {trials_given_, wire::encode(request),
            batch.is_final || is_first ? timetable_.left() : timetable_.trial_limit(),
            must_finish ? timetable_.left() : timetable_.left_for_search_trial()};
  }

  static wire::Report checked_report(const std::string& reply, size_t count) {
    try {
      wire::Report report = wire::decode<wire::Report>(reply);
      const auto& all = report.outcomes;
      const auto is_sound = [](const wire::Outcome& outcome) {
        return !outcome.has_times() || outcome.us > 0;
      };
      if (std::ranges::all_of(all, is_sound) &&
          (all.size() == count || (all.size() == 1 && !all[0].has_times())))
        return report;
    } catch (const RuntimeError&) {
      // The same verdict as below.
    }
    return {{{Verdict::Crashed, "the worker's reply is nonsense"}}};
  }

  void log(const Batch& batch, const wire::Outcome& outcome) const {
    const Recipe& recipe = batch.entries[0]->recipe;
    std::fprintf(
        stderr,
        "bromide: %.2f s, took %.3f s, %zu waiting: %s %.2f us, %zu moves, %zu kernels varied\n",
        batch.given_at, timetable_.elapsed() - batch.given_at, waiting_.size(),
        kFateNames[static_cast<int>(outcome.verdict)], outcome.us, recipe.moves.size(),
        recipe.experiments.size());
  }

  void note_problem(const std::string& text) {
    std::string line = text.substr(0, 300);
    std::ranges::replace_if(line, [](char letter) { return letter >= 0 && letter < ' '; }, ' ');
    if (problems_.size() < kMostProblems && std::ranges::count(problems_, line) == 0)
      problems_.push_back(line);
  }

  std::vector<Record> take(const std::shared_ptr<const Built>& built,
                           const wire::Outcome& outcome) {
    const Recipe& recipe = built->recipe;
    int* const counts[] = {nullptr,         &status_.slow,    &status_.wrong,
                           &status_.failed, &status_.crashed, &status_.hung};
    if (int* count = counts[static_cast<int>(outcome.verdict)]) ++*count;
    ++status_.trials;
    is_out_of_ideas_ = false;
    if (!outcome.has_times())
      note_problem(concat(kFateNames[static_cast<int>(outcome.verdict)], ": ", outcome.message));
    const bool is_tried_again = outcome.verdict == Verdict::Crashed && !recipe.has_crashed;
    if (recipe.purpose == Purpose::Untuned && outcome.verdict != Verdict::Timed &&
        !is_tried_again) {
      fail(RuntimeError(
          concat("'", subject_->name(), "' does not run even untuned: ", outcome.message)));
      return {};
    }
    if (outcome.verdict == Verdict::Timed && (status_.best_us == 0 || outcome.us < status_.best_us))
      status_.best_us = outcome.us;
    if (!is_tried_again) finals_.consider(built, outcome);
    if (recipe.purpose == Purpose::Untuned && !is_tried_again) {
      status_.untuned_us = outcome.us;
      for (Batch& batch : std::exchange(early_, {})) waiting_.push_back(std::move(batch));
    }
    return planner_.learn(recipe, outcome);
  }

  void take_finals(const Batch& batch, const wire::Report& report) {
    if (report.outcomes.size() == batch.entries.size() &&
        report.outcomes[0].verdict == Verdict::Timed) {
      for (size_t i = 0; i < batch.entries.size(); ++i)
        final_times_.push_back({batch.entries[i], report.outcomes[i]});
    } else {
      note_problem("in the final comparison: " + report.outcomes[0].message);
      // Composites are the only ones that have never run.
      finals_.drop_composites();
      if (phase_ == Phase::Comparing && ++failed_finals_ < 3)
        return waiting_.push_back({finals_.field(1), true, batch.rounds});
    }
    set_phase(Phase::Over);
  }

  template <typename Failure>
  void fail(const Failure& error) {
    if (!failure_) failure_ = std::make_exception_ptr(error);
  }

  void store(Lock& lock, const std::vector<Record>& records) {
    lock.unlock();
    try {
      database_->add(records, subject_->name());
      lock.lock();
    } catch (const FileError& error) {
      lock.lock();
      fail(error);
    }
  }

  void keep_building() {
    // Compilers inherit this. One that Ctrl-C ended would give its candidate a record of failure.
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    ::pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
    Lock lock(mutex_);
    while (phase_ < Phase::Comparing && !failure_) {
      try {
        if (!build_one(lock)) changed_.wait_for(lock, 5 * kTick);
      } catch (...) {
        if (!lock) lock.lock();
        if (!failure_) failure_ = std::current_exception();
      }
    }
  }

  // Returns false if there is nothing to do just now.
  bool build_one(Lock& lock) {
    if (phase_ == Phase::Composing
            ? composites_.empty()
            : waiting_.size() >= std::max(kFewestWaiting, 2 * (askers_ + out_.size())))
      return false;
    // Choosing waits for a core, so as to know as much as possible.
    const int64_t number = ++recipes_begun_;
    lock.unlock();
    std::optional<Cores::Turn> core(std::in_place, cores_, number);
    lock.lock();
    if (phase_ == Phase::Composing && !composites_.empty()) {
      Recipe recipe = std::move(composites_.front());
      composites_.erase(composites_.begin());
      ++composing_;
      build(lock, std::move(recipe), core, number, is_all_cancelled_);
      --composing_;
      return true;
    }
    if (phase_ != Phase::Searching) return false;
    if (std::optional<Planner::Lesson> lesson = planner_.lesson()) {
      study(lock, *lesson);
      return true;
    }
    std::optional<Recipe> recipe = planner_.propose(timetable_.progress());
    is_out_of_ideas_ = !recipe;
    if (!recipe) return false;
    ++building_;
    build(lock, std::move(*recipe), core, number, is_search_cancelled_);
    --building_;
    is_out_of_ideas_ = false;
    return true;
  }

  void study(Lock& lock, const Planner::Lesson& lesson) {
    lock.unlock();
    std::vector<const Record*> records;
    for (const Record& record : lesson.records) records.push_back(&record);
    const auto correction = why_no_xgboost().empty() ? train_correction(records) : std::nullopt;
    for (Site* site : correction ? lesson.sites : std::vector<Site*>()) {
      if (is_search_cancelled_) break;
      const std::vector<double> times =
          Site::corrected_times(site->question(), *site->alternatives(), *correction);
      const Lock again(mutex_);
      site->set_learned_times(times);
    }
    lock.lock();
  }

  // A disturbed model only finds the outline. Its kernels are then chosen as any others are.
  autoschedule::Result decide(Recipe& recipe) const {
    if (recipe.variation != 0 && recipe.outline == nullptr) {
      for (const autoschedule::Decision& decision :
           subject_->decide(machine_, recipe, recipe.variation).decisions) {
        if (decision.question.scope == autoschedule::Scope::Pipeline)
          recipe.answers[Setting::of(decision.question).key()] = decision.answer();
      }
    }
    return subject_->decide(machine_, recipe, 0);
  }

  void build(Lock& lock, Recipe recipe, std::optional<Cores::Turn>& core, int64_t number,
             const std::atomic<bool>& is_cancelled) {
    const auto built = std::make_shared<Built>(Built{std::move(recipe)});
    const Purpose purpose = built->recipe.purpose;
    std::optional<std::string> error;
    lock.unlock();
    try {
      if (!schedule_and_compile(*built, core, number, is_cancelled)) return lock.lock();
    } catch (const Error& failure) {
      if (purpose == Purpose::Untuned && !is_cancelled) throw;
      error = failure.what();
    }
    core.reset();
    lock.lock();
    if (is_cancelled) {
      planner_.abandon(built->recipe);
    } else if (purpose == Purpose::Finalist) {
      if (!error) finals_.add_composite(built);
    } else if (error && purpose == Purpose::Listing) {
      note_problem(*error);
    } else if (error) {
      store(lock, take(built, {Verdict::Failed, *error}));
    } else {
      // Nothing can be checked until the untuned one has given its result.
      (purpose == Purpose::Untuned || finals_.has_untuned() ? waiting_ : early_)
          .push_back({{built}});
    }
    changed_.notify_all();
  }

  // Returns false for a recipe that needs no trial.
  bool schedule_and_compile(Built& built, std::optional<Cores::Turn>& core, int64_t number,
                            const std::atomic<bool>& is_cancelled) {
    Recipe& recipe = built.recipe;
    const Cancellable scope(is_cancelled);
    const double start = now_seconds();
    autoschedule::Result decided = decide(recipe);
    recipe.decisions = std::move(decided.decisions);
    {
      const Lock lock(mutex_);
      if (!planner_.admit(recipe)) return false;
    }
    decided.decisions = recipe.decisions;
    const auto compile = [&](std::vector<rt::Unit>& units) {
      if (core && recipe.variation == 0) {
        const Lock lock(mutex_);
        timetable_.note_lowering(now_seconds() - start);
      }
      core.reset();
      store_.compile(units, number, is_cancelled);
    };
    built.candidate = subject_->build(machine_, decided, compile);
    if (recipe.purpose == Purpose::Untuned && setup_.empty()) {
      setup_ = wire::encode(wire::Setup{static_cast<int64_t>(machine_.backend()),
                                        subject_->as_reference(built.candidate),
                                        subject_->arguments(machine_)});
    }
    return true;
  }

  const std::shared_ptr<const Subject> subject_;
  const compile::Machine machine_;
  const std::shared_ptr<Database> database_;
  const bool shares_cores_;
  const int max_trials_;
  const bool is_logged_ = environment("BROMIDE_DEBUG") == "tune";
  std::string setup_;  // constant once there is a trial

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::Searching;
  Timetable timetable_;
  Planner planner_;
  Finals finals_;
  std::vector<Recipe> composites_;  // still to be built
  std::deque<Batch> early_, waiting_;
  std::map<int64_t, Batch> out_;
  std::vector<Finals::Entry> final_times_;
  Status status_;
  std::vector<std::string> problems_;
  std::exception_ptr failure_;
  int64_t recipes_begun_ = 0, trials_given_ = 0;
  size_t askers_ = 0;
  int building_ = 0, composing_ = 0, failed_finals_ = 0;
  bool is_stopped_ = false, is_out_of_ideas_ = false;

  std::atomic<bool> is_search_cancelled_ = false, is_all_cancelled_ = false;
  Cores cores_;
  KernelStore store_;
  std::vector<std::jthread> builders_;
};

Session::Session(const Task& task, const std::string& device, const Options& options,
                 bool shares_cores, double seconds_spent)
    : state_(std::make_unique<State>(task, device, options, shares_cores, seconds_spent)) {}
Session::~Session() = default;

std::optional<Trial> Session::ask() { return state_->ask(); }
const std::string& Session::setup() const { return state_->setup(); }
void Session::tell(int64_t id, const std::string& reply) { state_->tell(id, reply); }
void Session::give_back(int64_t id) { state_->give_back(id); }
Status Session::status() const { return state_->status(); }
void Session::stop_searching() { state_->stop_searching(); }
Result Session::finish() { return state_->finish(); }

}  // namespace bromide::tune
