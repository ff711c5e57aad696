// Decides what to try next, and draws the lessons of each trial. It neither waits nor measures, and
// is for one thread at a time.
#pragma once

#include <bromide/tune.h>

#include <cmath>
#include <deque>

#include "tune/records/database.h"
#include "tune/session/outlines.h"
#include "tune/wire/messages.h"

namespace bromide::tune {

class Planner {
 public:
  Planner(std::shared_ptr<Database> database, DeviceName device, Setting question,
          const Options& options);

  /// `progress` goes from 0 to 1 over the search. Nothing if there is nothing to try just now.
  std::optional<Recipe> propose(double progress);
  /// For a recipe with its decisions. Returns whether to build and measure it.
  bool admit(Recipe& recipe);
  /// Returns the records to store.
  std::vector<Record> learn(const Recipe& recipe, const wire::Outcome& outcome);
  /// For a recipe that will not be measured.
  void abandon(const Recipe& recipe);

  /// The best few outlines, each with the best answer for every kernel.
  std::vector<Recipe> composites();
  /// The records that make a finalist the schedule to use.
  std::vector<Record> winners(const Recipe& recipe, const wire::Outcome& outcome) const;
  std::vector<KernelResult> kernel_results(const Recipe& recipe,
                                           const wire::Outcome& outcome) const;

  /// What a correction can be trained on and applied to without the planner.
  struct Lesson {
    std::vector<Record> records;
    std::vector<Site*> sites;  // listed, and of one kind of decision
  };
  /// Nothing unless there is much new to learn from.
  std::optional<Lesson> lesson();

  int resumed() const;

 private:
  void recall();
  Site& site_of(const autoschedule::Question& question);
  std::vector<Outline*> contenders(double progress);
  std::optional<Recipe> propose_listing(const std::vector<Outline*>& contenders);
  std::optional<Recipe> propose_kernels(Outline& outline);
  Recipe with_best_known(Recipe recipe) const;
  void take_listing(Recipe& recipe);
  std::vector<Record> learn_times(const Recipe& recipe, const wire::Outcome& outcome);
  std::vector<Record> learn_failure(const Recipe& recipe, Fate fate);
  Record record_of(const Recipe& recipe, Fate fate, double us) const;
  Record record_of(const autoschedule::Decision& decision, Fate fate, double us) const;

  std::shared_ptr<Database> database_;
  DeviceName device_;
  Setting question_;
  Strategy strategy_;
  Dice dice_;
  std::deque<Recipe> urgent_;
  std::map<std::string, Site> sites_;
  std::set<std::string> listed_;  // sites whose listing has begun
  Outlines outlines_;
  Outline* untuned_ = nullptr;
  std::map<std::string, std::optional<Correction>> stored_corrections_;
  std::map<std::string, std::vector<Record>> instructive_;  // by decision
  std::map<std::string, size_t> learnt_from_;
  double best_us_ = INFINITY;
};

}  // namespace bromide::tune
