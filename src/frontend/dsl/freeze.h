// From the mutable Funcs to an immutable pipeline and schedule. Names are made unique in an order
// that depends only on the pipeline, so equal programs give equal values in every process.
#pragma once

#include "compile/jit.h"
#include "frontend/dsl/state.h"

namespace bromide::dsl {

struct Frozen {
  ir::Pipeline pipeline;
  ir::Schedule schedule;
  compile::Scheduling scheduling = compile::Scheduling::Default;
  plugins::Choice autoscheduler;
  /// Behind the pipeline's inputs and then its parameters.
  std::vector<ParameterPtr> arguments;
  /// For each declared argument, its place in `arguments`.
  std::vector<size_t> signature;
  /// What each key is called in `pipeline`.
  std::map<std::string, std::string> names;
};

/// What becomes of the Buffers that definitions use directly.
enum class FixedBuffers : uint8_t { AsInputs, AsConstants };

Frozen freeze(const PipelineState& pipeline, FixedBuffers fixed);
/// With a signature, which must list every ImageParam and Param that is used.
Frozen freeze(const PipelineState& pipeline, FixedBuffers fixed,
              const std::vector<Argument>& signature);

/// Of the inputs and parameters. Throws RuntimeError if one has none.
std::vector<CallArgument> current_values(const Frozen& frozen);
CallArgument current_value(const ParameterState& parameter);

/// The Funcs that the outputs need, producers first, with the readers of inputs among them.
std::vector<FuncPtr> funcs_in_order(const std::vector<FuncPtr>& outputs);

struct Compiled {
  Frozen frozen;
  Target target;
  bool checks_output_tails = true;
  std::shared_ptr<const compile::Jit> jit;
};

/// The first two steps of `realize`, which read the Funcs. Calling the Jit does not.
std::shared_ptr<const Compiled> compiled_for(const PipelineState& pipeline, const Target& wanted,
                                             bool check_output_tails);
Realization allocate_outputs(const Compiled& compiled, const std::vector<int>& sizes);

struct JitCache {
  std::mutex mutex;
  uint64_t revision = 0;
  std::optional<Target> target;                          // named by compile_jit
  std::vector<std::shared_ptr<const Compiled>> entries;  // of one pipeline and schedule
};

}  // namespace bromide::dsl
