// A compiled pipeline, loaded for a device.
#pragma once

#include <bromide/device.h>
#include <bromide/event.h>
#include <bromide/float16.h>
#include <bromide/raw_buffer.h>
#include <bromide/type.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace bromide {

namespace rt {
class LoadedProgram;
}

/// One argument of a call. It refers to a buffer without keeping it alive. A number is converted to
/// its parameter's type, and refused if it does not fit.
class CallArgument {
 public:
  enum class Kind : uint8_t { Default, Buffer, Signed, Unsigned, Real };

  /// Stands for a scalar's default value, or for an output whose shape is being asked for.
  CallArgument() = default;
  CallArgument(const RawBuffer& buffer) : kind_(Kind::Buffer), buffer_(&buffer) {}
  CallArgument(double value) : kind_(Kind::Real), real_(value) {}
  template <int FractionBits>
  CallArgument(NarrowFloat<FractionBits> value) : CallArgument(double{static_cast<float>(value)}) {}
  template <typename T, std::enable_if_t<std::is_integral_v<T>, int> = 0>
  CallArgument(T value)
      : kind_(std::is_signed_v<T> ? Kind::Signed : Kind::Unsigned),
        integer_(static_cast<int64_t>(value)) {}

  Kind kind() const { return kind_; }
  const RawBuffer* buffer() const { return buffer_; }
  int64_t integer() const { return integer_; }
  double real() const { return real_; }

 private:
  Kind kind_ = Kind::Default;
  const RawBuffer* buffer_ = nullptr;
  int64_t integer_ = 0;
  double real_ = 0;
};

/// A view of a call's arguments, in the order of `Program::parameters`.
class CallArguments {
 public:
  CallArguments(const CallArgument* first, size_t count) : first_(first), count_(count) {}
  CallArguments(const std::vector<CallArgument>& all) : first_(all.data()), count_(all.size()) {}

  size_t size() const { return count_; }
  const CallArgument& operator[](size_t index) const { return first_[index]; }

 private:
  const CallArgument* first_;
  size_t count_;
};

struct ProgramParameter {
  enum class Kind : uint8_t { Input, Scalar, Output };
  std::string name;
  Kind kind = Kind::Input;
  Type type;
  int rank = 0;
  CallArgument default_value;          // of a scalar, if it has one
  std::vector<int> estimated_extents;  // of a buffer
};

struct ProgramOptions {
  /// By default, the best device that the bundle has code for. A named one that is unavailable is
  /// an error.
  std::optional<Backend> backend;
  /// Answer calls from the bundle's CPU code, if it has any, until the GPU is ready.
  bool cpu_first = false;
  /// Time each kernel and copy of every call, which makes calls wait. See `Program::profile`.
  bool profile = false;
  /// Told, from any thread, when slower code has to stand in for a binary. By default the message
  /// goes to standard error.
  std::function<void(const std::string&)> notify;
};

struct CallOptions {
  /// The call starts when these are done, and fails if one of them has.
  std::vector<Event> after;
  /// A CUstream or an in-order cl_command_queue of Bromide's context (see `use_context`). The call
  /// comes after the work that is in it, and before the work that it is given later. Null is CUDA's
  /// default stream.
  std::optional<void*> queue;
};

struct KernelTime {
  std::string label;
  int launches = 0;  // in one run
  double us = 0;     // for all of them
  int64_t blocks = 0;
  int threads = 0;
  int64_t shared_bytes = 0;
};

struct ProgramStatistics {
  std::string target, device;  // of the latest call
  int launches = 0;            // in the latest call
  int compiled = 0;            // kernels that this program built from source or PTX
  int64_t device_bytes = 0;    // the most that this process has had in use on the device

  // Totals in milliseconds: first this program's, then the whole process's on its device. Work in
  // the background overlaps the rest.
  double read_ms = 0, compile_ms = 0, load_ms = 0;
  double driver_ms = 0, context_ms = 0, allocate_ms = 0, copy_ms = 0;
  std::vector<KernelTime> kernels;  // of the latest call, with `ProgramOptions::profile`
  int strips = 0;                   // of the latest call; 1 if it ran whole
};

struct BenchmarkResult {
  /// Back to back, with the data on the device: the median and the best of the samples.
  double us_per_run = 0, best_us_per_run = 0;
  int64_t runs = 0;
  std::vector<KernelTime> kernels;
};

/// Copies share one loaded program. Any number of threads may call it at once.
class Program {
 public:
  Program() = default;
  explicit Program(std::shared_ptr<rt::LoadedProgram> loaded) : loaded_(std::move(loaded)) {}

  /// Both return without waiting for the device, which wakes in the background.
  static Program load(const std::string& path, const ProgramOptions& options = {});
  /// The bytes are copied, unless `owner` is given to keep them alive.
  static Program load_bytes(std::string_view bundle, const ProgramOptions& options = {},
                            std::shared_ptr<const void> owner = nullptr);

  bool defined() const { return loaded_ != nullptr; }
  const std::string& name() const;
  const std::vector<ProgramParameter>& parameters() const;
  /// Waits for the device.
  const DeviceInfo& device() const;

  /// Lent outputs are complete on return. Results in buffers that own their memory may stay on the
  /// device until the host looks at them.
  void call(CallArguments arguments) const;
  /// Checks the arguments, and leaves the rest to the background. Calls that share a buffer run in
  /// the order in which they were made. Lent memory must be left alone until the event is done.
  Event call_async(CallArguments arguments) const;
  Event call_async(CallArguments arguments, const CallOptions& options) const;
  /// Puts the call into the caller's CUstream or cl_command_queue, as one would a kernel. On CUDA,
  /// with every buffer in the caller's device memory, it waits for nothing, keeps no buffer alive,
  /// and may be captured in a graph. Otherwise it is `call_async` with `CallOptions::queue`.
  void enqueue(CallArguments arguments, void* stream) const;

  template <typename... Args>
  void run(const Args&... arguments) const {
    const std::array<CallArgument, sizeof...(Args)> list{CallArgument(arguments)...};
    call({list.data(), list.size()});
  }
  template <typename... Args>
  Event run_async(const Args&... arguments) const {
    const std::array<CallArgument, sizeof...(Args)> list{CallArgument(arguments)...};
    return call_async({list.data(), list.size()});
  }
  template <typename... Args>
  Event run_async_with(const CallOptions& options, const Args&... arguments) const {
    const std::array<CallArgument, sizeof...(Args)> list{CallArgument(arguments)...};
    return call_async({list.data(), list.size()}, options);
  }

  /// A new buffer for each output, sized from the inputs and scalars; the outputs' own entries of
  /// `arguments` are ignored. Where the pipeline leaves an extent to its caller it is taken from
  /// `extents`, else from the first input.
  std::vector<RawBuffer> allocate_outputs(CallArguments arguments,
                                          const std::vector<int>& extents = {}) const;
  /// The shapes that those would have, for callers who bring their own memory.
  std::vector<std::vector<Dimension>> output_shapes(CallArguments arguments,
                                                    const std::vector<int>& extents = {}) const;

  /// Finishes every lazy step by running once on blank buffers. `sizes` has the extents of each
  /// buffer parameter in turn; those left out follow from the others or from the estimates.
  void prepare(const std::vector<std::vector<int>>& sizes = {}) const;
  /// Whether the device is awake, so that `cpu_first` no longer applies.
  bool ready() const;

  /// Pre-compiled programs are the device's own binaries of kernels that were shipped as source.
  bool supports_precompiled() const;
  /// Best taken after a call or `prepare`, as some drivers finish compiling at the first launch.
  std::string precompiled() const;
  /// Returns false, and gives the reason, if the bytes are damaged or come from another device,
  /// driver or pipeline. The program then builds from source as usual.
  bool set_precompiled(std::string_view bytes, std::string* reason = nullptr) const;

  ProgramStatistics statistics() const;
  /// The statistics as a table for people.
  std::string profile() const;
  /// Measures for about `seconds`, and leaves the results in the outputs.
  BenchmarkResult benchmark(CallArguments arguments, double seconds = 0.2) const;

 private:
  friend class FrameStream;
  rt::LoadedProgram& loaded() const;

  std::shared_ptr<rt::LoadedProgram> loaded_;
};

}  // namespace bromide
