// The ways to run and compile, which a Func and a Pipeline share.
#pragma once

#include <bromide/param.h>
#include <bromide/realization.h>

#include <string>
#include <vector>

namespace bromide {

namespace dsl {
struct PipelineState;
}

namespace detail {

/// Makes calls without a target follow HL_JIT_TARGET, as Halide's do, in the whole process.
bool use_halide_defaults();

/// Where no target is given, BROMIDE_TARGET applies, or else the best device.
class Runnable {
  using Arguments = const std::vector<Argument>&;
  using Name = const std::string&;

 public:
  /// Into new buffers with mins of 0. Those of a loaded pipeline may take their declared sizes.
  Realization realize(const std::vector<int32_t>& sizes = {}, const Target& target = {}) const;
  Realization realize(std::initializer_list<int32_t> sizes, const Target& target = {}) const {
    return realize(std::vector<int32_t>(sizes), target);
  }
  template <typename... Rest, std::enable_if_t<(std::is_integral_v<Rest> && ...), int> = 0>
  Realization realize(int first_size, Rest... sizes) const {
    return realize(std::vector<int32_t>{first_size, static_cast<int32_t>(sizes)...});
  }
  /// Into the given buffers, over their regions.
  void realize(const Realization& outputs, const Target& target = {}) const;
  template <typename Output, std::enable_if_t<std::is_base_of_v<RawBuffer, Output>, int> = 0>
  void realize(const Output& output, const Target& target = {}) const {
    realize(Realization(output), target);
  }

  void compile_jit(const Target& target = {}) const;
  Callable compile_to_callable(Arguments arguments, const Target& target = {}) const;
  /// Never needed: a change of the pipeline or its schedule is noticed.
  void invalidate_cache() const {}

  /// The inputs and parameters that the pipeline uses: buffers first, each kind by name.
  std::vector<Argument> infer_arguments() const;
  /// Gives each ImageParam that has no buffer a new one that covers what the outputs need.
  void infer_input_bounds(const std::vector<int32_t>& sizes, const Target& target = {}) const;
  void infer_input_bounds(std::initializer_list<int32_t> sizes, const Target& target = {}) const {
    infer_input_bounds(std::vector<int32_t>(sizes), target);
  }
  void infer_input_bounds(const Realization& outputs, const Target& target = {}) const;
  template <typename Output, std::enable_if_t<std::is_base_of_v<RawBuffer, Output>, int> = 0>
  void infer_input_bounds(const Output& output, const Target& target = {}) const {
    infer_input_bounds(Realization(output), target);
  }

  /// From now on, Funcs without directives are scheduled automatically even if others have some.
  /// Returns the schedule for the estimated sizes. A GPU target becomes the default for `realize`.
  AutoSchedulerResults auto_schedule(const Target& target = {},
                                     const MachineParams& = MachineParams()) const;
  AutoSchedulerResults auto_schedule(Name, const Target& target,
                                     const MachineParams& = MachineParams()) const {
    return auto_schedule(target);
  }
  AutoSchedulerResults apply_autoscheduler(const Target& target,
                                           const AutoschedulerParams& params) const;

  /// Ahead of time, where no target is given, HL_TARGET applies, or else the host's CPU.
  Module compile_to_module(Arguments arguments, Name function = "",
                           const Target& target = {}) const;
  Module compile_to_module(Arguments arguments, Name function,
                           const std::vector<Target>& targets) const;
  /// PREFIX.a and PREFIX.h, for a function that takes `halide_buffer_t` pointers.
  void compile_to_static_library(Name prefix, Arguments arguments, Name function = "",
                                 const Target& target = {}) const;
  void compile_to_multitarget_static_library(Name prefix, Arguments arguments,
                                             const std::vector<Target>& targets) const;
  /// PREFIX.o and PREFIX.h.
  void compile_to_file(Name prefix, Arguments arguments, Name function = "",
                       const Target& target = {}) const;
  void compile_to_object(Name path, Arguments arguments, Name function = "",
                         const Target& target = {}) const;
  void compile_to_header(Name path, Arguments arguments, Name function = "",
                         const Target& target = {}) const;
  /// For `Program::load`, whose calls pass the inputs, then the parameters, then the outputs.
  void compile_to_bundle(Name path, Arguments arguments, const Target& target = {}) const;
  /// The source of the kernels.
  void compile_to_lowered_stmt(Name path, Arguments arguments, StmtOutputFormat format = Text,
                               const Target& target = {}) const;
  /// The loops of the schedule as written, on standard error.
  void print_loop_nest() const;

  /// As `.pipe` text, directives included.
  std::string to_text() const;
  void save(Name path) const;

 protected:
  Runnable() = default;
  Runnable(const Runnable&) = default;
  Runnable& operator=(const Runnable&) = default;
  virtual ~Runnable() = default;

 private:
  friend struct Access;
  virtual std::shared_ptr<dsl::PipelineState> pipeline_state() const = 0;
};

}  // namespace detail
}  // namespace bromide
