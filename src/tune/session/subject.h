// What is being tuned: a pipeline, or a hand-written kernel, which is one kernel with one decision.
#pragma once

#include <bromide/tune.h>

#include "autoschedule/autoschedule.h"
#include "compile/machine.h"
#include "compile/options.h"
#include "runtime/bundle.h"
#include "support/function_ref.h"
#include "tune/records/record.h"
#include "tune/wire/messages.h"

namespace bromide::tune {

/// Its functions may be called from any thread, and throw Error for a candidate that cannot be
/// built.
class Subject {
 public:
  /// Replaces each unit's source with what the device loads.
  using Compile = FunctionRef<void(std::vector<rt::Unit>& units)>;

  virtual ~Subject() = default;

  /// For this machine's user only.
  virtual std::string name() const = 0;
  /// What `wanted`, which may be unset, means for it.
  virtual Target target(const Target& wanted) const = 0;
  /// What records about it as a whole are found by.
  virtual Setting question(const compile::Machine& machine) const = 0;
  /// The arguments for a worker's Setup.
  virtual std::vector<wire::Argument> arguments(const compile::Machine& machine) const = 0;

  virtual autoschedule::Result decide(const compile::Machine& machine,
                                      const autoschedule::Advisor& advisor,
                                      uint64_t variation) const = 0;
  /// It leaves out the constants, which only the reference has.
  virtual wire::Candidate build(const compile::Machine& machine,
                                const autoschedule::Result& decided, Compile compile) const = 0;
  virtual wire::Candidate as_reference(wire::Candidate candidate) const { return candidate; }
  /// Fills in the schedule or the configuration that the advisor stands for.
  virtual void describe(const compile::Machine& machine, const autoschedule::Advisor& advisor,
                        Result& result) const = 0;
};

/// `arguments` are the inputs and then the parameters; entries for outputs are ignored. `sizes` are
/// for the extents that the pipeline leaves to its caller. Throws Error if there is nothing to
/// tune.
std::shared_ptr<const Subject> pipeline_subject(ir::Pipeline pipeline, ir::Schedule written,
                                                const compile::Options& options,
                                                std::vector<CallArgument> arguments,
                                                const std::vector<int>& sizes);

/// Describes a buffer, with its data if `with_data`.
wire::Argument argument_of(const RawBuffer& buffer, wire::Argument::Role role, bool with_data);
wire::Argument argument_of(const CallArgument& scalar);

}  // namespace bromide::tune
