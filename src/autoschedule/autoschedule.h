// Chooses a schedule for a device.
#pragma once

#include <string>
#include <vector>

#include "ir/device_profile.h"
#include "ir/directive.h"
#include "ir/estimates.h"
#include "ir/pipeline.h"

namespace bromide::autoschedule {

struct Options {
  ir::DeviceProfile device;
  ir::Precision precision = ir::Precision::Default;
  ir::Estimates estimates;
};

struct Result {
  /// Starts with the pinned directives.
  ir::Schedule schedule;
  /// Sentences for the user, such as which sizes had to be assumed.
  std::vector<std::string> notes;
};

/// Leaves every Func that `pinned` mentions as it is, and chooses the rest. The result is legal for
/// the device at every size.
Result schedule(const ir::Pipeline& pipeline, const ir::Schedule& pinned, const Options& options);

}  // namespace bromide::autoschedule
