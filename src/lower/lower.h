// From a scheduled pipeline to a plan for the host and kernels for the devices.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ir/device_profile.h"
#include "ir/directive.h"
#include "ir/kernel.h"
#include "ir/pipeline.h"
#include "runtime/bundle.h"

namespace bromide::lower {

/// What one variant of the code may assume about a buffer argument.
struct BufferAssumption {
  rt::Layout layout;
  /// The extent of `layout.order[0]` when `layout.packed` is 2: the channels of interleaved data.
  int interleaved_channels = 0;
  /// Whether the mins that the pipeline leaves open are zero.
  bool zero_mins = false;
};

struct Options {
  ir::DeviceProfile device;
  ir::Precision precision = ir::Precision::Default;
  /// By argument name. A buffer without an entry may have any mins and strides.
  std::map<std::string, BufferAssumption> buffers;
  /// Without this, the plan assumes that every buffer spans fewer than 2^31 elements.
  bool wide_indices = false;
  /// Whether the plan should be able to compute strips of the outputs, if the pipeline allows it.
  bool strips = false;
  /// For a variant that few calls take: GPU kernels are kept short, so that they compile quickly.
  bool compact = false;
  /// Whether a named tail strategy puts Halide's conditions on the outputs' extents. They do not
  /// apply when the caller only gives sizes.
  bool check_output_tails = true;
  /// If set, receives the program after each pass.
  std::function<void(std::string_view pass, const std::string& text)> dump;
};

struct Lowered {
  /// Its kernels are in the order of `kernels`; their `symbol` and `unit` are left to the caller.
  rt::Plan plan;
  std::vector<ir::Kernel> kernels;
};

/// Runs `schedule` as written, with Halide's defaults for the rest. Throws CompileError, with the
/// reason, for a schedule that is illegal or does not fit the device.
Lowered lower(const ir::Pipeline& pipeline, const ir::Schedule& schedule, const Options& options);

/// The names that `Options::dump` receives, in order.
std::vector<std::string_view> pass_names();

/// The (min, extent) in each dimension that every input must cover for outputs of the given
/// regions. They are constants unless they depend on a parameter or shape that is not given.
std::vector<std::vector<std::pair<ir::Expr, ir::Expr>>> required_input_regions(
    const ir::Pipeline& pipeline,
    const std::map<std::string, std::vector<std::pair<int, int>>>& output_regions,
    const std::map<std::string, ir::Expr>& params);

/// A bundle with the pipeline's name, arguments, output shapes and constants, and no targets yet.
rt::Bundle describe_interface(const ir::Pipeline& pipeline);

}  // namespace bromide::lower
