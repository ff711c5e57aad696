// One candidate on its way: how its decisions are to be answered, and why.
#pragma once

#include <set>

#include "tune/session/site.h"

namespace bromide::tune {

struct Outline;

struct Recipe final : autoschedule::Advisor {
  enum class Purpose : uint8_t {
    Untuned,    // what the model chooses alone
    Incumbent,  // what the records from before this run choose
    Outline,    // other kernels than any candidate has had
    Kernels,    // new answers for some of an outline's kernels
    Listing,    // nothing is built; it finds an outline's alternatives
    Finalist
  };
  struct Experiment {
    Site* site = nullptr;
    Answer answer;
  };

  Purpose purpose = Purpose::Untuned;
  /// An answer comes from the first of these that has one. The maps are by `Setting::key`.
  std::map<std::string, Answer> answers;
  std::shared_ptr<const Advisor> source;
  std::map<std::string, Answer> best_known;

  /// If not 0, the outline is found under this disturbance of the model.
  uint64_t variation = 0;
  std::set<std::string> to_list;  // kernels; a Listing with none lists the outline's moves
  std::vector<Experiment> experiments;
  std::vector<std::string> moves;  // that lead here from `parent`
  Outline* parent = nullptr;
  /// A lost worker may not have been this candidate's fault, so it gets a second chance.
  bool has_crashed = false;

  // Known once it is scheduled.
  Outline* outline = nullptr;
  std::vector<autoschedule::Decision> decisions;

  std::vector<Setting> settings() const;

  const Answer* answer(const autoschedule::Question& question) const override;
  bool wants_alternatives(const autoschedule::Question& question) const override;
  bool corrects(const autoschedule::Question& question) const override;
  double corrected(const autoschedule::Question& question,
                   const autoschedule::Alternative& alternative) const override;
};

}  // namespace bromide::tune
