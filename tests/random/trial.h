// One seed's differential test.
#pragma once

#include <bromide/target.h>

#include <set>
#include <string>

namespace bromide::testing {

struct TrialSettings {
  Target target;
  /// A case is saved here before it runs, in case it crashes, and removed if it passes.
  std::string folder;
  /// How to run a seed again, up to the seed.
  std::string command;
  /// If set, this `.pipe` file stands in for the seed's pipeline and schedule.
  std::string pipe;
  /// If set, anything that a checking driver writes to this file fails the case.
  std::string driver_log;
  bool prints_refusals = false;
  bool is_automatic = false;
  bool is_written = false;  // no seed is scheduled automatically, unless all its draws are refused
};

struct Outcome {
  std::string failure;        // empty if it passed
  int refusals = 0;           // schedules that had to be drawn again
  int compiler_setbacks = 0;  // times that NVRTC had to try again
  bool is_automatic = false;
  std::set<std::string> directives;  // the methods in the schedule that passed
};

std::string saved_case(const TrialSettings& settings, uint64_t seed);
Outcome run_trial(const TrialSettings& settings, uint64_t seed);

}  // namespace bromide::testing
