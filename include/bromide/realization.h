// What running and compiling give back.
#pragma once

#include <bromide/buffer.h>
#include <bromide/program.h>
#include <bromide/target.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace bromide {

namespace detail {
struct Access;
}
namespace dsl {
struct Compiled;
struct Frozen;
}  // namespace dsl

/// A buffer for each element of each output.
class Realization {
 public:
  explicit Realization(std::vector<Buffer<>> buffers) : buffers_(std::move(buffers)) {}
  Realization(std::initializer_list<Buffer<>> buffers) : buffers_(buffers) {}
  explicit Realization(const RawBuffer& only) : buffers_{only} {}
  template <typename... Rest>
  Realization(const RawBuffer& first, const RawBuffer& second, const Rest&... rest)
      : buffers_{first, second, rest...} {}

  size_t size() const { return buffers_.size(); }
  const Buffer<>& operator[](size_t index) const { return buffers_[checked(index)]; }
  Buffer<>& operator[](size_t index) { return buffers_[checked(index)]; }
  /// The first buffer.
  template <typename T, int Dims>
  operator Buffer<T, Dims>() const {
    return (*this)[0].template as<T, Dims>();
  }
  int device_sync() const;

 private:
  size_t checked(size_t index) const;

  std::vector<Buffer<>> buffers_;
};

/// A compiled pipeline that takes its arguments in the order given to `compile_to_callable`, and
/// then its outputs. Any number of threads may call it. It returns 0 or throws.
class Callable {
 public:
  bool defined() const { return compiled_ != nullptr; }
  int call(CallArguments arguments) const;

  template <typename... Args>
  int operator()(const Args&... arguments) const {
    const std::array<CallArgument, sizeof...(Args)> list{CallArgument(arguments)...};
    return call({list.data(), list.size()});
  }
  template <typename... Args>
  std::function<int(Args...)> make_std_function() const {
    return [self = *this](Args... arguments) { return self(arguments...); };
  }

 private:
  friend struct detail::Access;
  std::shared_ptr<const dsl::Compiled> compiled_;
};

enum class OutputFileType {
  static_library,
  object,
  c_header,
  bundle,
  pipe,
  schedule,
  stmt,
  stmt_html,
  schedule_header
};
enum StmtOutputFormat { Text, HTML };

/// A pipeline with its signature and targets, ready to be written as files.
class Module {
 public:
  const std::string& name() const { return name_; }
  const Target& target() const { return targets_[0]; }
  /// Writes each kind of file to its path: all of them, or none.
  void compile(const std::map<OutputFileType, std::string>& files) const;

 private:
  friend struct detail::Access;
  Module() = default;

  std::string name_;
  std::vector<Target> targets_;
  std::shared_ptr<const dsl::Frozen> frozen_;
};

/// The name is "Bromide", "Root", a loaded plug-in's, or a plug-in's path. The names of Halide's
/// autoschedulers mean Bromide's, which takes no options.
struct AutoschedulerParams {
  AutoschedulerParams() = default;
  AutoschedulerParams(const std::string& scheduler,
                      const std::map<std::string, std::string>& options = {})
      : name(scheduler), extra(options) {}
  std::string name;
  std::map<std::string, std::string> extra;
};

/// Accepted and ignored: the machine is known from the target.
struct MachineParams {
  explicit MachineParams(int cores = 16, uint64_t cache_bytes = 16 << 20, float load_cost = 40)
      : parallelism(cores), last_level_cache_size(cache_bytes), balance(load_cost) {}
  static MachineParams generic() { return MachineParams(); }
  int parallelism;
  uint64_t last_level_cache_size;
  float balance;
};

/// The string itself is the schedule as a `.sched` file would hold it.
struct AutoSchedulerResults : std::string {
  Target target;
  AutoschedulerParams autoscheduler_params;
  /// The same as C++ statements, for a scope that has a Pipeline called `pipeline`.
  std::string schedule_source;
};

/// Makes `libautoschedule_NAME.so` known as NAME; see bromide/autoscheduler.h. It does nothing for
/// Halide's own plug-ins.
void load_plugin(const std::string& library);

}  // namespace bromide
