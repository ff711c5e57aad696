// Sorting calls into the classes that share a program.
#pragma once

#include <bromide/program.h>

#include <string>
#include <vector>

#include "compile/driver.h"
#include "ir/estimates.h"
#include "ir/pipeline.h"

namespace bromide::compile {

struct CallClass {
  Variant variant;
  /// The rough sizes, which decide the schedule.
  std::string sizes;
  /// The actual sizes and integer parameters of the call that was classified.
  ir::Estimates estimates;
  /// The values of parameters that bound loops. A process keeps the program of its first call
  /// whatever they become, but another process may start with others.
  std::string loop_bounds;

  std::string key() const;
};

class Classifier {
 public:
  /// `sizes_matter` is false when the schedule is written by hand.
  Classifier(const ir::Pipeline& pipeline, const rt::Bundle& interface, bool sizes_matter);

  /// Throws RuntimeError unless the arguments have the right number, kinds, types and ranks.
  void check(CallArguments arguments, bool with_outputs = true) const;
  /// For checked arguments.
  CallClass classify(CallArguments arguments, Backend backend) const;
  /// Planar buffers, with nothing known about sizes.
  CallClass usual(Backend backend) const;

 private:
  struct Traits {
    std::string estimate_name;         // the input, or the output's Func
    std::vector<bool> lacks_estimate;  // for each dimension
    bool bounds_loop = false;
  };

  const rt::Bundle& interface_;
  std::vector<Traits> traits_;  // for each argument
};

/// The scalar as a constant of its parameter's type; undefined if it stands for the default. Throws
/// RuntimeError if it does not fit.
ir::Expr scalar_value(const rt::ArgumentInfo& parameter, const CallArgument& argument);

/// The shapes of one call's buffers, for recognising the next call without allocating.
class CallShapes {
 public:
  explicit CallShapes(CallArguments arguments);
  bool matches(CallArguments arguments) const;

 private:
  std::vector<std::vector<Dimension>> shapes_;
  std::vector<int> placements_;
  bool crossing_;
};

}  // namespace bromide::compile
