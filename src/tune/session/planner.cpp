#include "tune/session/planner.h"

#include <algorithm>

#include "autoschedule/ordering.h"
#include "tune/records/advice.h"
#include "tune/records/training.h"
#include "tune/session/attribution.h"

namespace bromide::tune {
namespace {

using autoschedule::Decision;
using autoschedule::Scope;
using Purpose = Recipe::Purpose;

constexpr size_t kMostContenders = 3, kMostComposites = 2, kMostRecalled = 3, kMostForeignSeeds = 4;
// What tuning typically gains on a kernel, and so what a new outline is forgiven.
constexpr double kHope = 0.2;
constexpr size_t kFirstLesson = 32;
// A rough time includes a launch and a wait.
constexpr double kRoughnessUs = 100;

// Outlines come first, as what is spent on the kernels of a bad one is lost.
double share_of_outlines(double progress, int tried_in_vain) {
  return (progress < 0.5 ? 0.5 : progress < 0.75 ? 0.2 : 0) / (1 + tried_in_vain / 40.0);
}

Recipe recipe_for(Purpose purpose, std::map<std::string, Answer> answers = {},
                  std::shared_ptr<const autoschedule::Advisor> source = nullptr) {
  Recipe recipe;
  recipe.purpose = purpose;
  recipe.answers = std::move(answers);
  recipe.source = std::move(source);
  return recipe;
}

// The instances of one site that have one answer.
struct Timing {
  const Decision* decision = nullptr;
  double us = 0, points = 0;

  double first_us() const { return us / points * Setting::of(decision->question).volume(); }
};

std::vector<Timing> timings_of(const Recipe& recipe, const wire::Outcome& outcome,
                               double* other_us = nullptr) {
  const auto owned = kernels_of(recipe.decisions, outcome.kernels);
  std::map<std::pair<std::string, autoschedule::Values>, Timing> timings;
  std::set<size_t> counted;
  for (size_t i = 0; i < owned.size(); ++i) {
    // Of two decisions about one kernel, each is judged by all of its time.
    if (owned[i].empty()) continue;
    const Decision& decision = recipe.decisions[i];
    const Setting setting = Setting::of(decision.question);
    Timing& timing = timings.try_emplace({setting.key(), decision.chosen.values}, Timing{&decision})
                         .first->second;
    timing.points += setting.volume();
    for (const size_t kernel : owned[i]) timing.us += outcome.kernels[kernel].us;
    counted.insert(owned[i].begin(), owned[i].end());
  }
  for (size_t kernel = 0; other_us != nullptr && kernel < outcome.kernels.size(); ++kernel)
    *other_us += counted.contains(kernel) ? 0 : outcome.kernels[kernel].us;
  std::vector<Timing> all;
  for (const auto& [key, timing] : timings) {
    if (timing.us > 0) all.push_back(timing);
  }
  return all;
}

const Decision* decision_of(const Recipe& recipe, const Recipe::Experiment& experiment) {
  const std::string key = Setting::of(experiment.site->question()).key();
  for (const Decision& decision : recipe.decisions) {
    if (Setting::of(decision.question).key() == key && decision.answer() == experiment.answer)
      return &decision;
  }
  return nullptr;
}

}  // namespace

Planner::Planner(std::shared_ptr<Database> database, DeviceName device, Setting question,
                 const Options& options)
    : database_(std::move(database)),
      device_(std::move(device)),
      question_(std::move(question)),
      strategy_(options.strategy),
      dice_(options.seed) {
  urgent_.push_back(recipe_for(Purpose::Untuned));
  urgent_.push_back(recipe_for(Purpose::Incumbent, {}, advice_for(database_, device_, question_)));
  recall();
}

// The best outlines of earlier runs here are tried again and the rest are not. Winners elsewhere
// are tried whole.
void Planner::recall() {
  std::vector<Record> own, foreign;
  for (Record& record : database_->find(question_.decision, question_.structure)) {
    const bool is_own = record.device.name == device_.name &&
                        record.device.family == device_.family &&
                        record.setting.size_class() == question_.size_class();
    if (is_own || record.is_confirmed) (is_own ? own : foreign).push_back(std::move(record));
  }
  std::ranges::sort(
      own, {}, [](const Record& r) { return r.has_time() ? r.us / r.setting.volume() : INFINITY; });
  autoschedule::order_by(foreign,
                         [&](const Record& r) { return r.setting.distance(question_.sizes); });
  const auto replay = [&](const Record& record) {
    urgent_.push_back(recipe_for(Purpose::Outline, {}, std::make_shared<Replay>(record.parts)));
  };
  std::set<Answer> fusions;
  for (const Record& record : own) {
    const auto fusion = std::ranges::find(record.parts, "fusion", &Setting::decision);
    if (fusions.size() < kMostRecalled && record.has_time() &&
        fusions.insert(fusion != record.parts.end() ? fusion->answer : Answer()).second)
      replay(record);
    outlines_.rule_out(record.parts);
  }
  for (size_t i = 0; i < std::min(foreign.size(), kMostForeignSeeds); ++i) replay(foreign[i]);
}

int Planner::resumed() const {
  int count = 0;
  for (const auto& [key, site] : sites_) count += site.resumed();
  return count;
}

Site& Planner::site_of(const autoschedule::Question& question) {
  const std::string key = Setting::of(question).key();
  if (const auto found = sites_.find(key); found != sites_.end()) return found->second;
  std::vector<Record> history = database_->find(question.kind, question.structure);
  for (const Record& record : history) {
    if (is_instructive(record) && record.device.name == device_.name && record.setting.key() == key)
      instructive_[question.kind].push_back(record);
  }
  return sites_.try_emplace(key, question, std::move(history), device_).first->second;
}

Recipe Planner::with_best_known(Recipe recipe) const {
  for (const auto& [key, site] : sites_) {
    if (site.best() != nullptr) recipe.best_known[key] = *site.best();
  }
  return recipe;
}

// The best outline comes first.
std::vector<Outline*> Planner::contenders(double progress) {
  std::vector<Outline*> chosen = outlines_.ranked();
  if (chosen.empty()) return chosen;
  chosen.resize(1);
  const double hope = kHope * (1 - progress), best = chosen[0]->expected_us();
  for (Outline* outline : outlines_.ranked(hope)) {
    if (chosen.size() < kMostContenders && outline != chosen[0] &&
        outline->expected_us(hope) < best)
      chosen.push_back(outline);
  }
  return chosen;
}

// A few kernels at a time, so that all cores share the work.
std::optional<Recipe> Planner::propose_listing(const std::vector<Outline*>& contenders) {
  for (Outline* outline : contenders) {
    Recipe recipe = recipe_for(Purpose::Listing, outline->answers);
    recipe.parent = outline;
    std::vector<std::string>& keys = outline->unlisted;
    for (const size_t most = 1 + keys.size() / 6; !keys.empty() && recipe.to_list.size() < most;
         keys.pop_back()) {
      if (listed_.insert(keys.back()).second) recipe.to_list.insert(keys.back());
    }
    if (!recipe.to_list.empty() || !std::exchange(outline->lists_moves, true))
      return with_best_known(std::move(recipe));
  }
  return std::nullopt;
}

// Each kernel takes part in proportion to its time.
std::optional<Recipe> Planner::propose_kernels(Outline& outline) {
  const auto time_of = [](const Outline::Kernel& kernel) {
    return kernel.site->has_untried() ? kernel.points * kernel.site->best_us_per_point() : 0;
  };
  double longest = 0;
  for (const Outline::Kernel& kernel : outline.kernels)
    longest = std::max(longest, time_of(kernel));
  if (longest == 0) return std::nullopt;
  Recipe recipe = recipe_for(Purpose::Kernels, outline.answers);
  std::set<std::pair<std::string, Scope>> taken;
  for (const Outline::Kernel& kernel : outline.kernels) {
    const autoschedule::Question& question = kernel.site->question();
    if (dice_.fraction() * longest >= time_of(kernel) ||
        !taken.emplace(question.func, question.scope).second)
      continue;
    recipe.experiments.push_back({kernel.site, kernel.site->next()});
    recipe.answers[Setting::of(question).key()] = recipe.experiments.back().answer;
  }
  ++outline.trials;
  return recipe;
}

std::optional<Recipe> Planner::propose(double progress) {
  if (!urgent_.empty()) {
    Recipe recipe = std::move(urgent_.front());
    urgent_.pop_front();
    return recipe.purpose <= Purpose::Incumbent ? recipe : with_best_known(std::move(recipe));
  }
  std::vector<Outline*> open = contenders(progress);
  if (open.empty()) return untuned_ != nullptr ? propose_listing({untuned_}) : std::nullopt;
  if (std::optional<Recipe> listing = propose_listing(open)) return listing;

  std::optional<Recipe> recipe;
  if (dice_.fraction() < share_of_outlines(progress, outlines_.tried_since(*open[0])))
    recipe = outlines_.propose(dice_);
  if (dice_.fraction() < 0.5)
    autoschedule::order_by(open, [](const Outline* outline) { return outline->trials; });
  for (Outline* outline : open) {
    if (!recipe) recipe = propose_kernels(*outline);
  }
  if (!recipe) recipe = outlines_.propose(dice_);
  return recipe ? std::optional(with_best_known(std::move(*recipe))) : std::nullopt;
}

void Planner::take_listing(Recipe& recipe) {
  if (recipe.outline == recipe.parent) outlines_.add_moves(*recipe.parent, recipe.decisions);
  for (Decision& decision : recipe.decisions) {
    if (decision.question.scope == Scope::Pipeline || decision.alternatives.empty()) continue;
    Site& site = site_of(decision.question);
    if (site.alternatives() != nullptr) continue;
    site.list(std::move(decision.alternatives), strategy_, dice_.below(SIZE_MAX));
    const auto [stored, is_new] = stored_corrections_.try_emplace(decision.question.kind);
    if (is_new) stored->second = database_->correction(device_, decision.question.kind);
    if (stored->second)
      site.set_learned_times(
          Site::corrected_times(site.question(), *site.alternatives(), *stored->second));
  }
}

bool Planner::admit(Recipe& recipe) {
  const auto [outline, is_new] = outlines_.find_or_add(recipe.decisions);
  const bool is_repeated = std::exchange(recipe.outline, outline) != nullptr;
  if (recipe.purpose == Purpose::Untuned) untuned_ = outline;
  if (recipe.purpose == Purpose::Listing) {
    take_listing(recipe);
    return false;
  }
  if (recipe.purpose == Purpose::Outline) {
    if (is_repeated || recipe.source != nullptr) return true;
    outlines_.note_arrival(recipe, is_new);
    return is_new && !outlines_.is_ruled_out(*outline);
  }
  // An answer from a kernel of slightly other sizes may not be on offer here.
  std::erase_if(recipe.experiments, [&](const Recipe::Experiment& experiment) {
    if (decision_of(recipe, experiment) != nullptr) return false;
    experiment.site->note_failure(experiment.answer);
    return true;
  });
  return recipe.purpose != Purpose::Kernels || !recipe.experiments.empty();
}

Record Planner::record_of(const Recipe& recipe, Fate fate, double us) const {
  return {device_, question_, recipe.settings(), question_.structure, fate, us};
}

Record Planner::record_of(const Decision& decision, Fate fate, double us) const {
  return {device_,
          Setting::of(decision),
          {},
          question_.structure,
          fate,
          us,
          decision.chosen.microseconds,
          decision.chosen.measures};
}

std::vector<Record> Planner::learn(const Recipe& recipe, const wire::Outcome& outcome) {
  static_assert(static_cast<int>(Fate::Hung) == static_cast<int>(wire::Verdict::Hung));
  if (!outcome.has_times()) return learn_failure(recipe, static_cast<Fate>(outcome.verdict));
  std::vector<Record> records = learn_times(recipe, outcome);
  // These would be given out for ever if their kernels cannot be told apart.
  for (const auto& [site, answer] : recipe.experiments) {
    const auto is_timed = [&](const Timing& timing) {
      return timing.decision->answer() == answer && &site_of(timing.decision->question) == site;
    };
    if (std::ranges::none_of(timings_of(recipe, outcome), is_timed)) site->note_failure(answer);
  }
  abandon(recipe);
  return records;
}

std::vector<Record> Planner::learn_times(const Recipe& recipe, const wire::Outcome& outcome) {
  const Fate fate = static_cast<Fate>(outcome.verdict);
  std::vector<Record> records;
  std::vector<Outline::Kernel> kernels;
  double other_us = 0, sum_us = 0;
  const std::vector<Timing> timings = timings_of(recipe, outcome, &other_us);
  const auto is_far_slower = [&](const Timing& timing) {
    return timing.us >
           1.5 * timing.points * site_of(timing.decision->question).best_us_per_point() +
               kRoughnessUs;
  };
  // Rough times condemn only the kernels that stand out, unless there is just one suspect.
  const bool is_sure = fate == Fate::Timed || recipe.experiments.size() <= 1;
  bool has_culprit = false;
  for (const Timing& timing : timings) {
    Site& site = site_of(timing.decision->question);
    const auto same = std::ranges::find(kernels, &site, &Outline::Kernel::site);
    (same != kernels.end() ? *same : kernels.emplace_back(Outline::Kernel{&site})).points +=
        timing.points;
    sum_us += timing.us;
    const bool is_suspect =
        std::ranges::count(recipe.experiments, &site, &Recipe::Experiment::site) > 0;
    if (fate == Fate::Slow && !(is_suspect && (is_sure || is_far_slower(timing)))) continue;
    has_culprit = true;
    if (!site.note_time(timing.decision->answer(), timing.us / timing.points)) continue;
    records.push_back(record_of(*timing.decision, fate, timing.first_us()));
    if (is_instructive(records.back()))
      instructive_[records.back().setting.decision].push_back(records.back());
  }
  if (!has_culprit && !recipe.experiments.empty()) return learn_failure(recipe, Fate::Failed);

  Outline& outline = *recipe.outline;
  if (outcome.us < best_us_ || (outline.measured_us == 0 && recipe.purpose == Purpose::Outline))
    records.push_back(record_of(recipe, fate, outcome.us));
  best_us_ = std::min(best_us_, outcome.us);
  if (fate == Fate::Timed && sum_us + other_us > 0 &&
      (outline.measured_us == 0 || outcome.us < outline.measured_us)) {
    outline.measured_us = outcome.us;
    outline.kernels = std::move(kernels);
    outline.other_us = other_us;
    outline.overlap = outcome.us / (sum_us + other_us);
  }
  return records;
}

// Halving the experiments finds the one that is to blame.
std::vector<Record> Planner::learn_failure(const Recipe& recipe, Fate fate) {
  const size_t count = recipe.experiments.size();
  for (size_t half = 0; half < 2 && count > 1; ++half) {
    Recipe part = recipe_for(Purpose::Kernels, recipe.answers);
    for (size_t i = 0; i < count; ++i) {
      if (i % 2 == half) part.experiments.push_back(recipe.experiments[i]);
      if (i % 2 != half)
        part.answers.erase(Setting::of(recipe.experiments[i].site->question()).key());
    }
    urgent_.push_back(std::move(part));
  }
  if (count > 1) return {};
  if (fate == Fate::Crashed && !recipe.has_crashed) {
    urgent_.push_back(recipe);
    urgent_.back().has_crashed = true;
    return {};
  }
  if (count == 1) recipe.experiments[0].site->note_failure(recipe.experiments[0].answer);
  if (recipe.decisions.empty()) return {};
  if (count == 0) return {record_of(recipe, fate, 0)};
  return {record_of(*decision_of(recipe, recipe.experiments[0]), fate, 0)};
}

void Planner::abandon(const Recipe& recipe) {
  for (const auto& [site, answer] : recipe.experiments) site->give_back(answer);
}

std::vector<Recipe> Planner::composites() {
  std::vector<Recipe> recipes;
  for (const Outline* outline : outlines_.ranked()) {
    if (recipes.size() < kMostComposites)
      recipes.push_back(with_best_known(recipe_for(Purpose::Finalist, outline->answers)));
  }
  return recipes;
}

std::vector<Record> Planner::winners(const Recipe& recipe, const wire::Outcome& outcome) const {
  std::vector<Record> records{record_of(recipe, Fate::Timed, outcome.us)};
  for (const Timing& timing : timings_of(recipe, outcome)) {
    const auto site = sites_.find(Setting::of(timing.decision->question).key());
    // A kernel that was never varied has won nothing.
    if (site != sites_.end() && site->second.tried() > 1)
      records.push_back(record_of(*timing.decision, Fate::Timed, timing.first_us()));
  }
  return records;
}

std::vector<KernelResult> Planner::kernel_results(const Recipe& recipe,
                                                  const wire::Outcome& outcome) const {
  std::vector<KernelResult> results;
  for (const wire::KernelTiming& kernel : outcome.kernels)
    results.push_back({kernel.label, kernel.us});
  const auto owned = kernels_of(recipe.decisions, outcome.kernels);
  for (size_t i = 0; i < owned.size(); ++i) {
    const auto site = sites_.find(Setting::of(recipe.decisions[i].question).key());
    for (const size_t kernel : owned[i]) {
      results[kernel].configuration.merge(recipe.decisions[i].answer());
      results[kernel].tried += site != sites_.end() ? site->second.tried() : 0;
    }
  }
  return results;
}

std::optional<Planner::Lesson> Planner::lesson() {
  if (strategy_ != Strategy::Default) return std::nullopt;
  for (const auto& [decision, records] : instructive_) {
    size_t& before = learnt_from_[decision];
    if (records.size() < std::max(kFirstLesson, 3 * before / 2)) continue;
    before = records.size();
    Lesson lesson{records};
    for (auto& [key, site] : sites_) {
      if (site.question().kind == decision && site.has_untried()) lesson.sites.push_back(&site);
    }
    return lesson;
  }
  return std::nullopt;
}

}  // namespace bromide::tune
