// Shares a range of seeds among worker processes, so that a crash or a hang costs one seed.
#pragma once

#include <string>
#include <vector>

#include "random/trial.h"

namespace bromide::testing {

struct Campaign {
  uint64_t first = 0, end = 0;
  int jobs = 1;
  int seconds_for_seed = 120;
  int seconds_in_all = 0;  // no seed starts later; 0 for no limit
  std::string report;      // if set, a file that gets a line for each seed
};

/// Starts `command --worker FOLDER` as often as needed, prints a summary, and returns whether every
/// seed ran and passed.
bool supervise(const Campaign& campaign, const TrialSettings& trial,
               const std::vector<std::string>& command);

/// Runs the seeds that no other worker has marked in `folder`, or all if that is empty. It stops
/// after a failure, which may have harmed the device, and then returns false.
bool work(const Campaign& campaign, const TrialSettings& trial, const std::string& folder);

}  // namespace bromide::testing
