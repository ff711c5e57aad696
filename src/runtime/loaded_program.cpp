#include "runtime/loaded_program.h"

#include <bromide/error.h>

#include <algorithm>
#include <cstdio>

#include "runtime/background.h"
#include "runtime/evaluate.h"
#include "support/text.h"

namespace bromide::rt {
namespace {

ProgramParameter describe(const ArgumentInfo& info) {
  ProgramParameter parameter{info.name, static_cast<ProgramParameter::Kind>(info.kind), info.type,
                             info.rank};
  parameter.estimated_extents = info.estimated_extents;
  if (const std::optional<int64_t> bits = info.default_value) {
    parameter.default_value = info.type.is_float() ? CallArgument(as_real(*bits))
                              : info.type.is_int() ? CallArgument(*bits)
                                                   : CallArgument(static_cast<uint64_t>(*bits));
  }
  return parameter;
}

bool has_target(const Bundle& bundle, Backend backend) {
  return std::any_of(bundle.targets.begin(), bundle.targets.end(),
                     [backend](const BundleTarget& target) { return target.backend == backend; });
}

}  // namespace

LoadedProgram::LoadedProgram(std::shared_ptr<const Bundle> bundle, ProgramOptions options,
                             double read_ms)
    : bundle_(std::move(bundle)),
      options_(std::move(options)),
      read_ms_(read_ms),
      constants_(*bundle_) {
  if (!options_.notify) {
    options_.notify = [](const std::string& text) {
      std::fprintf(stderr, "bromide: %s\n", text.c_str());
    };
  }
  for (const ArgumentInfo& info : bundle_->arguments) parameters_.push_back(describe(info));
  if (options_.backend && !has_target(*bundle_, *options_.backend)) {
    const auto name = [](const BundleTarget& target) { return std::string_view(target.target); };
    throw RuntimeError(concat("'", bundle_->name, "' has no code for ",
                              backend_name(*options_.backend), ", only for ",
                              join(bundle_->targets, ", ", name), "; compile it for that target"));
  }
}

void LoadedProgram::start() {
  bool uses_driver = false, asleep = false;
  for (const Backend backend : {Backend::Cuda, Backend::OpenCL}) {
    if (options_.backend.value_or(backend) != backend || !has_target(*bundle_, backend)) continue;
    uses_driver = true;
    asleep = asleep || Context::if_open(backend) == nullptr;
  }
  // The stand-in comes first, as loading a driver keeps the dynamic loader busy.
  if (uses_driver && options_.cpu_first) load_stand_in();
  warm_ = !asleep && !stand_in_;
  if (!asleep) return;
  run_in_background([self = shared_from_this()] { self->executor(); });
  if (bundle_->constants.empty()) return;
  run_in_background([self = shared_from_this()] { self->constants_.check_all(); });
}

void LoadedProgram::silence() {
  const std::lock_guard lock(notify_mutex_);
  options_.notify = nullptr;
}

void LoadedProgram::tell(const std::string& message) {
  const std::lock_guard lock(notify_mutex_);
  if (options_.notify) options_.notify(message);
}

std::unique_ptr<Executor> LoadedProgram::make_executor(const BundleTarget& target) {
  return std::make_unique<Executor>(*bundle_, target, constants_, weak_from_this(),
                                    [this](const std::string& message) { tell(message); });
}

void LoadedProgram::load_stand_in() {
  std::string problems;
  const BundleTarget* target = best_target(Backend::Cpu, problems);
  if (target == nullptr) return;
  try {
    auto executor = make_executor(*target);
    executor->kernels().load_all();
    stand_in_ = std::move(executor);
  } catch (const Error& error) {
    tell(concat("the CPU cannot answer first: ", error.what()));
  }
}

const BundleTarget* LoadedProgram::best_target(Backend backend, std::string& problems) {
  const BundleTarget* best = nullptr;
  Fitness best_fitness{Fitness::Unusable};
  for (const BundleTarget& target : bundle_->targets) {
    if (target.backend != backend) continue;
    Fitness fitness{Fitness::Unusable};
    try {
      fitness = fitness_of(target);
    } catch (const RuntimeError& error) {
      fitness.problem = error.what();
    }
    if (fitness.level == Fitness::Unusable) {
      problems += concat(problems.empty() ? "" : "; ", target.target, ": ", fitness.problem);
    } else if (best_fitness < fitness) {
      best = &target;
      best_fitness = fitness;
    }
  }
  return best;
}

const BundleTarget& LoadedProgram::choose_target() {
  std::string problems;
  bool tried[kBackends] = {}, passed_over_gpu = false;
  const BundleTarget* found = nullptr;
  const auto consider = [&](Backend backend) {
    if (found != nullptr || std::exchange(tried[static_cast<int>(backend)], true)) return;
    found = best_target(backend, problems);
  };
  const auto is_gpu = [&](Backend backend) {
    return found == nullptr && has_target(*bundle_, backend) &&
           backend_status(backend).available() &&
           device_info(backend).kind == DeviceInfo::Kind::Gpu;
  };
  if (options_.backend) {
    consider(*options_.backend);
  } else {
    for (const Backend backend : {Backend::Cuda, Backend::OpenCL}) {
      if (!is_gpu(backend)) continue;
      consider(backend);
      passed_over_gpu = passed_over_gpu || found == nullptr;
    }
    // The CPU's own code beats OpenCL on the CPU. The last try only gathers reasons.
    for (const Backend backend : {Backend::Cpu, Backend::OpenCL, Backend::Cuda}) consider(backend);
  }
  if (found == nullptr) {
    throw RuntimeError(concat("'", bundle_->name, "' has no code that runs here (", problems, ")"));
  }
  if (passed_over_gpu) tell(concat(problems, "; using ", found->target, " instead"));
  return *found;
}

Executor& LoadedProgram::executor() {
  if (Executor* awake = awake_) return *awake;
  const std::lock_guard lock(mutex_);
  if (!chosen_) {
    const BundleTarget& target = choose_target();
    chosen_ = make_executor(target);
    debug_ = (target.target + "-").find("-debug-") != std::string::npos;
    awake_ = chosen_.get();
  }
  return *chosen_;
}

bool LoadedProgram::ready() {
  if (warm_) return true;
  if (!warming_.exchange(true)) {
    run_in_background([self = shared_from_this()] {
      try {
        Executor& executor = self->executor();
        if (self->stand_in_) executor.kernels().load_all();
      } catch (const Error&) {
        // A failure too ends the wait, and the next call reports it.
      }
      self->warm_ = true;
    });
  }
  return !stand_in_ && awake_ != nullptr;
}

Event LoadedProgram::call(CallArguments arguments, const CallOptions* options) {
  bool stands_in = stand_in_ && !ready() && (options == nullptr || !options->queue);
  for (size_t i = 0; stands_in && i < arguments.size(); ++i) {
    stands_in = arguments[i].buffer() == nullptr || !arguments[i].buffer()->device_dirty();
  }
  Executor& executor = stands_in ? *stand_in_ : this->executor();
  const bool tells = !stands_in && debug_ && !debug_told_;
  latest_.store(&executor, std::memory_order_release);
  const bool profiles = options_.profile || tells;
  Event event;
  if (options != nullptr) {
    event = executor.call_async(arguments, *options, profiles);
  } else {
    executor.call(arguments, {.profiles = profiles});
  }
  if (tells && !debug_told_.exchange(true)) tell(format_profile(statistics()));
  return event;
}

ProgramStatistics LoadedProgram::statistics() {
  ProgramStatistics statistics;
  statistics.read_ms = read_ms_;
  Executor* awake = awake_;
  for (Executor* executor : {stand_in_.get(), awake}) {
    if (executor == nullptr) continue;
    statistics.compiled += executor->kernels().compiled();
    statistics.compile_ms += executor->kernels().compile_time.ms();
    statistics.load_ms += executor->kernels().load_time.ms();
  }
  Executor* latest = latest_ != nullptr ? latest_.load() : awake;
  if (latest == nullptr) return statistics;
  Context& context = latest->context(Place::Device);
  statistics.target = latest->target().target;
  statistics.device = context.info().name;
  statistics.launches = latest->launches();
  statistics.strips = latest->strips();
  statistics.device_bytes = context.pool().peak_bytes();
  statistics.driver_ms = start_times(context.info().backend).driver.ms();
  statistics.context_ms = start_times(context.info().backend).context.ms();
  statistics.allocate_ms = context.pool().allocate_ms();
  statistics.copy_ms = context.copy_time.ms();
  statistics.kernels = latest->kernel_times();
  return statistics;
}

std::string format_profile(const ProgramStatistics& statistics) {
  std::string text = concat(statistics.target, " on ", statistics.device, "\n");
  const auto row = [&text](double ms, const std::string& what) {
    char number[32];
    std::snprintf(number, sizeof number, "%12.3f ms  ", ms);
    text += concat(number, what, "\n");
  };
  row(statistics.read_ms, "read the bundle");
  row(statistics.driver_ms, "start the driver");
  row(statistics.context_ms, "create a context");
  row(statistics.compile_ms, concat("compile ", statistics.compiled, " kernels"));
  row(statistics.load_ms, "load kernels");
  row(statistics.allocate_ms, concat("allocate ", statistics.device_bytes, " bytes"));
  row(statistics.copy_ms, "copy");
  for (const KernelTime& kernel : statistics.kernels) {
    row(kernel.us / 1e3,
        concat("kernel ", kernel.label,
               kernel.launches > 1 ? concat(" (", kernel.launches, " times)") : ""));
  }
  return text;
}

}  // namespace bromide::rt
