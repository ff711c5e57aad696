// How a run's time is shared out, from what its steps have taken so far. Times are in seconds.
#pragma once

#include <bromide/error.h>
#include <bromide/tune.h>

#include <algorithm>

#include "tune/session/clock.h"

namespace bromide::tune {

class Timetable {
 public:
  static constexpr double kSecondsOfATiming = 0.012, kSecondsOfAFinalTiming = 0.03;
  static constexpr int kFinalRounds = 3, kMostFinalists = 4;

  /// Of the promised tenth or 5 s, some is left for starting and for ending.
  static double with_overtime(double seconds) {
    return seconds + 0.6 * std::max(seconds / 10, 5.0);
  }

  static void require_valid(const Options& options) {
    if (!(options.seconds > 0 && options.seconds <= 1e6) ||
        !(options.trial_seconds >= 0 && options.trial_seconds <= 1e6))
      throw Error("the times for tuning must be above 0 and at most a million seconds.");
  }

  Timetable(const Options& options, double spent)
      : start_(now_seconds() - spent),
        budget_(options.seconds),
        trial_seconds_(options.trial_seconds) {}

  double elapsed() const { return now_seconds() - start_; }
  double progress() const { return std::clamp(elapsed() / search_end(), 0.0, 1.0); }
  /// Until everything must have ended.
  double left() const { return with_overtime(budget_) - elapsed(); }

  double search_end() const {
    const double finals = lowering_ + 0.2 + (kMostFinalists + 1) * finalist_seconds(kFinalRounds);
    return std::max(budget_ - finals, 0.6 * budget_);
  }
  /// A trial of the search may not hold up the finals for long.
  double left_for_search_trial() const { return std::min(search_end() + 1 - elapsed(), left()); }
  bool has_time_to_build() const { return left() > 1 + 2 * lowering_ + 3 * finalist_seconds(1); }

  /// A trial may include the building of OpenCL kernels, as the setup did.
  double trial_limit() const {
    return trial_seconds_ > 0 ? trial_seconds_ : 2 + 3 * setup_ + 10 * trial_;
  }

  /// How many finalists besides the incumbent and the untuned one, and for how many rounds.
  std::pair<size_t, int> affordable_finals() const {
    int finalists = kMostFinalists, rounds = kFinalRounds;
    while ((finalists + 2) * finalist_seconds(rounds) > 0.6 * left() && finalists * rounds > 1)
      --(finalists > rounds ? finalists : rounds);
    return {finalists, rounds};
  }

  void note_lowering(double seconds) {
    lowering_ = lowering_ == 0 ? seconds : 0.8 * lowering_ + 0.2 * seconds;
  }
  void note_first_trial(double seconds, double setup_seconds) {
    setup_ = setup_seconds;
    trial_ = std::max(seconds - setup_seconds, 0.0);
  }

 private:
  double finalist_seconds(int rounds) const {
    return 0.5 * trial_ + rounds * (0.6 * trial_ + kSecondsOfAFinalTiming);
  }

  double start_, budget_, trial_seconds_;
  double lowering_ = 0, setup_ = 0, trial_ = 0;
};

}  // namespace bromide::tune
