// One kernel's decision, shared by every kernel of that structure and class of sizes in any
// candidate. Times are kept for each point of work, so that those of slightly different sizes
// compare.
#pragma once

#include <bromide/tune_search.h>

#include <memory>

#include "tune/records/correction.h"

namespace bromide::tune {

class Site {
 public:
  using Alternatives = std::vector<autoschedule::Alternative>;

  /// `history` has the records of this structure, from any device and at any size.
  Site(autoschedule::Question question, std::vector<Record> history, const DeviceName& device);

  const autoschedule::Question& question() const { return question_; }
  /// How many answers came with a time or a failure from this device's history.
  int resumed() const { return resumed_; }
  int tried() const { return static_cast<int>(known_.size()); }

  /// Null until an answer has a time.
  const Answer* best() const { return best_; }
  double best_us_per_point() const;

  /// Returns whether this is news, and so worth a record.
  bool note_time(const Answer& answer, double us_per_point);
  void note_failure(const Answer& answer);

  /// The search can begin once it has the alternatives.
  void list(Alternatives alternatives, Strategy strategy, uint64_t seed);
  const std::shared_ptr<const Alternatives>& alternatives() const { return alternatives_; }
  bool has_untried() const { return search_ && search_->told() + out_.size() < search_->size(); }
  Answer next();
  void give_back(const Answer& answer);

  /// For each alternative.
  static std::vector<double> corrected_times(const autoschedule::Question& question,
                                             const Alternatives& alternatives,
                                             const Correction& correction);
  void set_learned_times(const std::vector<double>& times) { search_->set_prior("learned", times); }

 private:
  struct Known {
    std::vector<double> samples;  // of this run, in rising order
    double us_per_point = 0;      // infinite if it failed
  };

  std::optional<size_t> point_of(const Answer& answer) const;
  void update(const Answer& answer);
  void scale_history(double factor);
  void seed_from_history();

  autoschedule::Question question_;
  std::vector<Record> foreign_;
  std::map<Answer, Known> known_;
  const Answer* best_ = nullptr;
  int resumed_ = 0;
  bool is_calibrated_ = false;
  std::shared_ptr<const Alternatives> alternatives_;
  std::map<autoschedule::Values, size_t> points_;
  std::optional<Search> search_;
  std::vector<size_t> out_;
};

}  // namespace bromide::tune
