#include <bromide/error.h>

#include <algorithm>
#include <mutex>

#include "support/hash.h"
#include "support/text.h"
#include "tune/session/subject.h"

namespace bromide::tune {
namespace {

using compile::Machine;
using Role = wire::Argument::Role;

void require_identifier(const std::string& name, const char* what) {
  const auto is_word = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
  };
  if (name.empty() || name.size() > 100 || name[0] <= '9' ||
      !std::all_of(name.begin(), name.end(), is_word))
    throw CompileError(concat(what, " '", name, "' must be a C identifier."));
}

wire::Argument describe_argument(const Kernel::Argument& given, size_t position, double tolerance) {
  const std::string name = concat("argument ", position);
  const bool is_scalar = given.value.kind() != CallArgument::Kind::Default;
  if (is_scalar ? given.type.is_float() && given.type.bits() < 32
                : !given.buffer.defined() || given.buffer.number_of_elements() == 0)
    throw CompileError(
        concat(name, " must be a buffer with elements, an integer, a float or a double."));
  wire::Argument argument =
      is_scalar
          ? argument_of(given.value)
          : argument_of(given.buffer, given.is_written ? Role::Output : Role::Input, given.is_read);
  argument.name = name;
  argument.tolerance = tolerance;
  if (is_scalar) argument.type = given.type;
  if (!given.expected.defined()) return argument;
  const wire::Argument expected = argument_of(given.expected, Role::Output, true);
  if (!given.is_written || expected.type != argument.type || expected.extents != argument.extents ||
      expected.order != argument.order)
    throw CompileError(
        concat("what is expected of ", name, " must have the type and shape of that output."));
  argument.expected = expected.data;
  return argument;
}

class KernelSubject final : public Subject {
 public:
  explicit KernelSubject(const Kernel& kernel) : kernel_(kernel), points_(kernel.space.points()) {
    if (kernel.backend == Backend::Cpu)
      throw CompileError("a hand-written kernel must be CUDA or OpenCL.");
    require_identifier(kernel.name, "the kernel's name");
    for (const std::string& name : kernel.space.names()) require_identifier(name, "the parameter");
    if (!kernel.launch)
      throw CompileError("the kernel needs a `launch` function, for its grid and blocks.");
    if (!(kernel.tolerance >= 0 && kernel.tolerance < 1))
      throw CompileError("the kernel's tolerance must be from 0 to below 1.");
    if (points_.empty()) throw CompileError("no configuration meets the constraints of the space.");
    question_ = {"written",   autoschedule::Scope::Kernel,
                 kernel.name, hash_combine(hash_bytes(kernel.source), hash_bytes(kernel.name)),
                 {},          kernel.space.names()};
    for (const Kernel::Argument& given : kernel.arguments) {
      arguments_.push_back(describe_argument(given, arguments_.size(), kernel.tolerance));
      const std::vector<int64_t>& extents = arguments_.back().extents;
      question_.sizes.insert(question_.sizes.end(), extents.begin(), extents.end());
    }
    if (std::ranges::count(arguments_, Role::Output, &wire::Argument::role) == 0)
      throw CompileError("the kernel needs an output, so that wrong results can be told.");
    kernel_.arguments.clear();
    if (kernel.first.empty()) return;
    const Space::Point* first = find(kernel.first);
    if (first == nullptr)
      throw CompileError("the kernel's first configuration is not in its space.");
    std::swap(points_[0], points_[first - points_.data()]);
  }

  std::string name() const override { return kernel_.name; }

  Target target(const Target& wanted) const override {
    const Target named(backend_name(kernel_.backend));
    if (wanted == Target()) return named;
    if (wanted.has_feature(kernel_.backend == Backend::Cuda ? Target::CUDA : Target::OpenCL))
      return wanted;
    throw CompileError(concat("the kernel is for ", backend_name(kernel_.backend),
                              ", but the target is '", wanted.to_string(), "'."));
  }

  Setting question(const Machine&) const override {
    return {std::string(kWholePipeline), hash_combine(question_.structure, 1), question_.sizes};
  }

  std::vector<wire::Argument> arguments(const Machine&) const override { return arguments_; }

  autoschedule::Result decide(const Machine&, const autoschedule::Advisor& advisor,
                              uint64_t) const override {
    const Answer* answer = advisor.answer(question_);
    const Space::Point* point = answer != nullptr ? find(*answer) : nullptr;
    autoschedule::Decision decision{question_, {point != nullptr ? *point : points_[0]}};
    if (advisor.wants_alternatives(question_)) {
      for (const Space::Point& values : points_) decision.alternatives.push_back({values});
    }
    return {.decisions = {std::move(decision)}};
  }

  wire::Candidate build(const Machine&, const autoschedule::Result& decided,
                        Compile compile) const override {
    const Configuration configuration = decided.decisions[0].answer();
    std::string source;
    for (const auto& [name, value] : configuration)
      source += concat("#define ", name, ' ', value, '\n');
    std::vector<rt::Unit> units{
        {kernel_.backend, false, {{.bytes = concat(source, "#line 1\n", kernel_.source)}}}};
    const Kernel::Launch launch = launch_of(configuration);
    compile(units);
    const rt::Code& code = units[0].codes[0];
    return {std::string(*code.bytes.intact()),
            kernel_.name,
            static_cast<int64_t>(code.kind),
            launch.blocks,
            launch.threads,
            launch.shared_bytes};
  }

  void describe(const Machine& machine, const autoschedule::Advisor& advisor,
                Result& result) const override {
    result.configuration = decide(machine, advisor, 0).decisions[0].answer();
  }

 private:
  const Space::Point* find(const Configuration& configuration) const {
    Space::Point wanted;
    for (const std::string& name : question_.knobs) {
      if (configuration.contains(name)) wanted.push_back(configuration.at(name));
    }
    const auto found = std::find(points_.begin(), points_.end(), wanted);
    return found != points_.end() ? &*found : nullptr;
  }

  // The user's function need not be safe for threads.
  Kernel::Launch launch_of(const Configuration& configuration) const {
    const std::lock_guard lock(mutex_);
    const Kernel::Launch launch = kernel_.launch(configuration);
    if (std::ranges::min(launch.blocks) < 1 || std::ranges::min(launch.threads) < 1 ||
        launch.shared_bytes < 0)
      throw CompileError("a launch needs at least one block and one thread along each axis.");
    return launch;
  }

  Kernel kernel_;
  std::vector<Space::Point> points_;
  autoschedule::Question question_;
  std::vector<wire::Argument> arguments_;
  mutable std::mutex mutex_;
};

}  // namespace

Task::Task(const Kernel& kernel) : subject_(std::make_shared<KernelSubject>(kernel)) {}

}  // namespace bromide::tune
