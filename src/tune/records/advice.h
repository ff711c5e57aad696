// Records as the autoscheduler's advisor.
#pragma once

#include "autoschedule/autoschedule.h"
#include "tune/records/database.h"

namespace bromide::tune {

/// What records about this whole pipeline are found by.
Setting pipeline_question(const ir::Pipeline& pipeline, const ir::Schedule& pinned,
                          const autoschedule::Options& options);

/// Answers each question with the setting of the same structure whose sizes are nearest.
class Replay final : public autoschedule::Advisor {
 public:
  explicit Replay(const std::vector<Setting>& settings);
  const Answer* answer(const autoschedule::Question& question) const override;

 private:
  std::multimap<uint64_t, Setting> settings_;
};

/// A pipeline that has been tuned gets just the schedule that won. Any other gets the winners of
/// the kernels that it shares with tuned ones, and the learned correction for the rest. Null if
/// there are no records of the device. Its functions may throw FileError.
std::shared_ptr<const autoschedule::Advisor> advice_for(std::shared_ptr<Database> database,
                                                        DeviceName device, const Setting& pipeline);

}  // namespace bromide::tune
