// Chooses a schedule for a device.
#pragma once

#include <string>
#include <vector>

#include "autoschedule/choices.h"
#include "ir/device_profile.h"
#include "ir/directive.h"
#include "ir/estimates.h"
#include "ir/pipeline.h"

namespace bromide::autoschedule {

struct Options {
  ir::DeviceProfile device;
  ir::Precision precision = ir::Precision::Default;
  ir::Estimates estimates;
  /// 0 takes the cost model at its word. Any other value disturbs its predictions a little, in its
  /// own way, and so gives another schedule that is worth measuring.
  uint64_t variation = 0;
  /// Answers decisions in the model's place. It must outlive the call.
  const Advisor* advisor = nullptr;
  /// Leaves the `otherwise` section empty, for a caller that runs only the parameters' usual
  /// values.
  bool usual_only = false;
};

/// What the cost model expects of one kernel, at the estimated sizes.
struct KernelForecast {
  std::string root;  // the Func that the kernel stores
  double microseconds = 0;
  std::string limit;             // such as "memory" or "arithmetic"
  std::vector<double> measures;  // see bench/explore/fit.py
};

struct Result {
  /// Starts with the pinned directives.
  ir::Schedule schedule;
  /// Sentences for the user, such as which sizes had to be assumed.
  std::vector<std::string> notes;
  /// Producers first, and for the usual values of parameters. Pinned kernels are left out.
  std::vector<KernelForecast> kernels;
  /// In the order in which they were made, and for the usual values of parameters.
  std::vector<Decision> decisions;
};

/// Leaves every Func that `pinned` mentions as it is, and chooses the rest. The result is legal for
/// the device at every size.
Result schedule(const ir::Pipeline& pipeline, const ir::Schedule& pinned, const Options& options);

}  // namespace bromide::autoschedule
