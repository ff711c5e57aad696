// Compiling a pipeline when it is called.
#pragma once

#include <bromide/program.h>
#include <bromide/target.h>

#include <memory>
#include <vector>

#include "compile/options.h"
#include "ir/directive.h"
#include "ir/pipeline.h"

namespace bromide::compile {

/// Keeps a program for each class of call: the rough sizes that the pipeline has no estimate for,
/// each buffer's layout, and the width of indices. Any number of threads may call it at once.
///
/// Arguments are the inputs, then the parameters, then a buffer for each element of each output.
class Jit {
 public:
  /// Starts waking the device, and returns at once. Throws CompileError for a target that Bromide
  /// does not support or that is another machine's; one whose device is missing fails at first use.
  Jit(ir::Pipeline pipeline, ir::Schedule schedule, const Target& target, Options options = {});
  ~Jit();

  const ir::Pipeline& pipeline() const;
  const std::vector<ProgramParameter>& parameters() const;
  /// With `auto` decided. Waits for the driver.
  Target target() const;

  /// As those of Program, without compiling.
  std::vector<RawBuffer> allocate_outputs(CallArguments arguments,
                                          const std::vector<int>& extents = {}) const;
  std::vector<std::vector<Dimension>> output_shapes(CallArguments arguments,
                                                    const std::vector<int>& extents = {}) const;

  void call(CallArguments arguments) const;
  Event call_async(CallArguments arguments, const CallOptions& options = {}) const;
  void enqueue(CallArguments arguments, void* stream) const;

  /// The program that `call` would use, for benchmarks and pre-compiled binaries. It is undefined
  /// for the target `reference`.
  Program program_for(CallArguments arguments) const;
  /// The complete schedule that `call` would use.
  ir::Schedule schedule_for(CallArguments arguments) const;

  /// Compiles for planar buffers of the estimated sizes, as Halide's `compile_jit` does. An illegal
  /// schedule or a missing device shows here.
  void compile() const;

  Report report() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace bromide::compile
