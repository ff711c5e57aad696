#include "compile/jit.h"

#include <atomic>
#include <bit>
#include <cstdio>
#include <mutex>
#include <thread>

#include "compile/call_class.h"
#include "compile/driver.h"
#include "compile/inspect.h"
#include "ir/digest.h"
#include "ir/promised_order.h"
#include "plugins/registry.h"
#include "reference/evaluate.h"
#include "runtime/bundle_file.h"
#include "runtime/cache.h"
#include "runtime/jit.h"
#include "support/function_ref.h"
#include "support/text.h"

namespace bromide::compile {
namespace {

constexpr size_t kRememberedCalls = 8;

ProgramParameter parameter_of(const rt::ArgumentInfo& argument) {
  ProgramParameter parameter{.name = argument.name,
                             .kind = static_cast<ProgramParameter::Kind>(argument.kind),
                             .type = argument.type,
                             .rank = argument.rank,
                             .estimated_extents = argument.estimated_extents};
  if (const std::optional<int64_t> bits = argument.default_value) {
    parameter.default_value = argument.type.is_float() ? CallArgument(std::bit_cast<double>(*bits))
                              : argument.type.is_int() ? CallArgument(*bits)
                                                       : CallArgument(static_cast<uint64_t>(*bits));
  }
  return parameter;
}

/// The pipeline has the constants, and a cubin for this very GPU needs no fallback. Reading them
/// would take longer than loading the kernels.
std::string for_the_cache(rt::Bundle bundle) {
  for (rt::ConstantData& constant : bundle.constants) constant.bytes = {};
  for (rt::Unit& unit : bundle.targets[0].units) {
    if (unit.backend == Backend::Cuda && unit.codes[0].kind == rt::Code::Kind::Binary)
      unit.codes.resize(1);
  }
  return rt::encode_bundle(bundle);
}

std::optional<rt::Bundle> fetch_bundle(const rt::CacheKey& key, const rt::Bundle& interface) {
  std::optional<std::string> bytes = rt::cache_get(key);
  if (!bytes) return std::nullopt;
  try {
    const auto owner = std::make_shared<const std::string>(std::move(*bytes));
    rt::Bundle bundle = rt::decode_bundle(*owner, owner, key.name());
    bundle.constants = interface.constants;
    return bundle;
  } catch (const FileError&) {
    return std::nullopt;
  }
}

}  // namespace

class Jit::State {
 public:
  State(ir::Pipeline pipeline, ir::Schedule schedule, const Target& target, Options options)
      : pipeline(std::move(pipeline)),
        is_reference(target.has_feature(Target::Reference)),
        written_(std::move(schedule)),
        target_(target.without_feature(Target::JIT)),
        options_(std::move(options)),
        driver_(this->pipeline, written_, options_, building_report_) {
    require_local(target_);
    if (!is_reference) wake();
    interface = driver_.interface();
    classifier.emplace(this->pipeline, interface, driver_.schedules());
    for (const auto& argument : interface.arguments) parameters.push_back(parameter_of(argument));
    for (const ir::Output& output : this->pipeline.outputs) {
      output_orders.insert(output_orders.end(), this->pipeline.find_func(output.func)->tuple_size(),
                           ir::promised_order(output.dims));
    }
    if (is_reference) building_report_.target = building_report_.device = "reference";
    report_ = building_report_;
  }

  struct Entry {
    CallClass call_class;
    Program program;
    mutable std::atomic<bool> has_run = false;
  };

  /// The steady path: no allocation, and a lock that no compilation holds.
  const Entry& entry_for(CallArguments arguments) {
    classifier->check(arguments);
    std::optional<Backend> backend;
    {
      const std::lock_guard lock(table_mutex_);
      for (const auto& [shapes, entry] : recent_) {
        if (shapes.matches(arguments)) return *(latest_ = entry);
      }
      if (latest_ != nullptr) backend = machine_->backend();
    }
    const auto classify = [&](Backend chosen) { return classifier->classify(arguments, chosen); };
    const Entry* known = backend ? find(classify(*backend).key()) : nullptr;
    return remember(arguments, known != nullptr ? *known : build(classify));
  }

  template <typename Call>
  auto with_program(CallArguments arguments, Call call) {
    for (const Entry* entry = &entry_for(arguments);;) {
      std::optional<CallClass> general;
      try {
        return call(*entry);
      } catch (const rt::NoSuitablePlan&) {
        if (std::exchange(general.emplace(entry->call_class).variant.wide_indices, true)) throw;
      } catch (const rt::NeedsStrips&) {
        if (std::exchange(general.emplace(entry->call_class).variant.strips, true)) throw;
      }
      entry = &remember(arguments, build([&](Backend) { return *general; }));
    }
  }

  /// While the driver starts, this builds for the device that was here last time.
  const Entry& build(FunctionRef<CallClass(Backend)> classify) {
    const std::lock_guard lock(build_mutex_);
    std::optional<rt::Bundle> bundle;
    if (!machine_) {
      std::exception_ptr failure;
      const std::optional<Machine> guess = guess_;
      try {
        if (guess) bundle = bundle_for(*guess, classify(guess->backend()));
      } catch (const Error&) {
        failure = std::current_exception();
      }
      if (!guess && target_.has_feature(Target::CUDA)) preload_cuda_compiler(options_);
      const bool guessed_right = guess && guess->facts == machine().facts;
      if (guessed_right && failure) std::rethrow_exception(failure);
      if (!guessed_right) bundle.reset();
    }
    CallClass call_class = classify(machine().backend());
    if (const Entry* known = find(call_class.key())) return *known;
    if (!bundle) bundle = bundle_for(machine(), call_class);
    if (entries_.empty()) driver_.warn_if_device_is_idle(machine(), bundle->targets[0].plans[0]);
    return add(std::move(call_class), std::move(*bundle));
  }

  Target target() {
    if (is_reference) return target_;
    const std::lock_guard lock(build_mutex_);
    return machine().target;
  }

  ir::Schedule schedule_for(CallArguments arguments) {
    classifier->check(arguments);
    if (is_reference) return written_;
    const std::lock_guard lock(build_mutex_);
    return schedule_for(machine(), classifier->classify(arguments, machine().backend()));
  }

  reference::Arguments reference_arguments(CallArguments arguments, bool with_outputs) const {
    classifier->check(arguments, with_outputs);
    reference::Arguments converted;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const rt::ArgumentInfo& parameter = interface.arguments[i];
      if (parameter.kind == rt::ArgumentInfo::Kind::Scalar) {
        converted.params.push_back(scalar_value(parameter, arguments[i]));
      } else if (parameter.kind == rt::ArgumentInfo::Kind::Input) {
        converted.inputs.push_back(*arguments[i].buffer());
      } else if (with_outputs) {
        converted.outputs.push_back(*arguments[i].buffer());
      }
    }
    return converted;
  }

  void note_first_result() {
    const std::chrono::duration<double, std::milli> spent =
        std::chrono::steady_clock::now() - born_;
    const std::lock_guard lock(table_mutex_);
    if (first_result_ms_ == 0) first_result_ms_ = spent.count();
  }

  void after_first_call(const Entry& entry) {
    note_first_result();
    if (!target_.features_any_of({Target::Debug, Target::Profile})) return;
    const Report totals = report();
    // Under `debug` the runtime prints its own share.
    const std::string profile = target_.has_feature(Target::Debug) ? "" : entry.program.profile();
    std::fprintf(stderr,
                 "%s on %s: schedule %.2f ms, lower %.2f ms, compile %.2f ms (%d kernels), first "
                 "result %.2f ms\n%s",
                 pipeline.name.c_str(), totals.device.c_str(), totals.schedule_ms, totals.lower_ms,
                 totals.compile_ms, totals.compiled, totals.first_result_ms, profile.c_str());
  }

  Report report() {
    const std::lock_guard lock(table_mutex_);
    Report total = report_;
    total.first_result_ms = first_result_ms_;
    // The latest call's program goes last, as it decides what describes one run.
    for (const auto& [key, entry] : entries_) {
      if (&entry != latest_) add_statistics(total, entry.program.statistics());
    }
    if (latest_ != nullptr) add_statistics(total, latest_->program.statistics());
    return total;
  }

  const ir::Pipeline pipeline;
  const bool is_reference;
  rt::Bundle interface;
  std::optional<Classifier> classifier;
  std::vector<ProgramParameter> parameters;
  std::vector<std::vector<int>> output_orders;

 private:
  bool asks_driver() const {
    return target_.has_gpu_feature() || target_.has_feature(Target::AutoDevice);
  }

  void wake() {
    enable_source_fallback();
    if (!asks_driver()) return;
    if (options_.use_cache) guess_ = remembered_machine(target_);
    wake_device(guess_                      ? guess_->backend()
                : target_.has_gpu_feature() ? backend_of(target_)
                                            : Backend::Cuda);
  }

  const Machine& machine() {
    if (machine_) return *machine_;
    machine_ = local_machine(target_);
    if (asks_driver()) wake_device(machine_->backend());
    if (asks_driver() && options_.use_cache && !(guess_ && guess_->facts == machine_->facts)) {
      remember_machine(target_, *machine_);
    }
    return *machine_;
  }

  const ir::Schedule& schedule_for(const Machine& machine, const CallClass& call_class) {
    const std::string key = machine.key() + call_class.sizes;
    const auto found = schedules_.find(key);
    if (found != schedules_.end()) return found->second;
    return schedules_.emplace(key, driver_.schedule(machine, call_class.estimates)).first->second;
  }

  rt::CacheKey bundle_key(const Machine& machine, const CallClass& call_class) const {
    const std::string settings =
        concat(static_cast<int>(options_.scheduling), " ", static_cast<int>(options_.precision),
               " ", options_.check_output_tails);
    return {rt::CacheKey::Level::Bundle,
            {build_id(), interface.pipeline_digest, ir::digest(written_), settings, machine.key(),
             call_class.key(), call_class.loop_bounds, toolchain_overrides(options_),
             driver_.records_stamp()}};
  }

  rt::Bundle bundle_for(const Machine& machine, const CallClass& call_class) {
    // Nothing is known of what a plug-in's choices depend on.
    const bool has_plugin = plugins::find(options_.autoscheduler.name) != nullptr;
    if (!options_.use_cache || options_.dump || has_plugin) return compile(machine, call_class);
    std::optional<rt::CacheKey> key;
    {
      const Stopwatch stopwatch(building_report_.load_ms);
      key = bundle_key(machine, call_class);
      if (std::optional<rt::Bundle> cached = fetch_bundle(*key, interface))
        return std::move(*cached);
    }
    rt::Bundle bundle = compile(machine, call_class);
    const Stopwatch stopwatch(building_report_.compile_ms);
    rt::cache_put(*key, for_the_cache(bundle));
    return bundle;
  }

  rt::Bundle compile(const Machine& machine, const CallClass& call_class) {
    std::jthread loader;
    if (machine.backend() == Backend::Cuda) {
      loader = std::jthread([this] { preload_cuda_compiler(options_); });
    }
    rt::Bundle bundle = interface;
    rt::BundleTarget& target = bundle.targets.emplace_back();
    target = {.target = machine.target.to_string(), .backend = machine.backend()};
    add_variant(target,
                driver_.emit(machine, schedule_for(machine, call_class), call_class.variant),
                Batching::ForCompiling);
    build_binaries(orders_for(target, machine), options_, building_report_, Reach::ThisDevice);
    require_loadable(bundle);
    return bundle;
  }

  const Entry& add(CallClass call_class, rt::Bundle bundle) {
    ProgramOptions loading = options_.program;
    loading.backend = machine().backend();
    loading.profile |= target_.has_feature(Target::Profile);
    building_report_.target = machine().target.to_string();
    building_report_.device = device_info(machine().backend()).name;
    Program program = rt::make_program(std::make_shared<rt::Bundle>(std::move(bundle)), loading);

    const std::lock_guard lock(table_mutex_);
    report_ = building_report_;
    Entry& entry = entries_[call_class.key()];
    entry.call_class = std::move(call_class);
    entry.program = std::move(program);
    return *(latest_ = &entry);
  }

  const Entry* find(const std::string& key) {
    const std::lock_guard lock(table_mutex_);
    const auto found = entries_.find(key);
    return found != entries_.end() ? &found->second : nullptr;
  }

  const Entry& remember(CallArguments arguments, const Entry& entry) {
    const std::lock_guard lock(table_mutex_);
    if (recent_.size() == kRememberedCalls) recent_.pop_back();
    recent_.emplace(recent_.begin(), CallShapes(arguments), &entry);
    return *(latest_ = &entry);
  }

  const std::chrono::steady_clock::time_point born_ = std::chrono::steady_clock::now();
  const ir::Schedule written_;
  const Target target_;
  const Options options_;

  std::mutex build_mutex_;  // for the members from here to the next mutex
  Report building_report_;
  Driver driver_;
  std::optional<Machine> guess_;
  std::optional<Machine> machine_;  // constant once there is an entry
  std::map<std::string, ir::Schedule> schedules_;

  std::mutex table_mutex_;
  std::map<std::string, Entry> entries_;  // added to under both locks, and never removed
  std::vector<std::pair<CallShapes, const Entry*>> recent_;
  const Entry* latest_ = nullptr;
  Report report_;
  double first_result_ms_ = 0;
};

Jit::Jit(ir::Pipeline pipeline, ir::Schedule schedule, const Target& target, Options options)
    : state_(std::make_unique<State>(std::move(pipeline), std::move(schedule), target,
                                     std::move(options))) {}

Jit::~Jit() = default;

const ir::Pipeline& Jit::pipeline() const { return state_->pipeline; }

const std::vector<ProgramParameter>& Jit::parameters() const { return state_->parameters; }

Target Jit::target() const { return state_->target(); }

std::vector<RawBuffer> Jit::allocate_outputs(CallArguments arguments,
                                             const std::vector<int>& extents) const {
  if (state_->is_reference) {
    return reference::allocate_outputs(pipeline(), state_->reference_arguments(arguments, false),
                                       extents);
  }
  return rt::allocate_outputs(parameters(), output_shapes(arguments, extents));
}

std::vector<std::vector<Dimension>> Jit::output_shapes(CallArguments arguments,
                                                       const std::vector<int>& extents) const {
  state_->classifier->check(arguments, false);
  const rt::Bundle& interface = state_->interface;
  auto shapes =
      rt::output_regions(interface.arguments, interface.output_shapes, arguments, extents);
  for (size_t i = 0; i < shapes.size(); ++i) rt::make_dense(shapes[i], state_->output_orders[i]);
  return shapes;
}

void Jit::call(CallArguments arguments) const {
  if (state_->is_reference) {
    reference::evaluate(pipeline(), state_->reference_arguments(arguments, true));
    state_->note_first_result();
    return;
  }
  state_->with_program(arguments, [&](const State::Entry& entry) {
    entry.program.call(arguments);
    if (!entry.has_run && !entry.has_run.exchange(true)) state_->after_first_call(entry);
  });
}

Event Jit::call_async(CallArguments arguments, const CallOptions& options) const {
  if (state_->is_reference) {
    for (const Event& event : options.after) event.wait();
    call(arguments);
    return {};
  }
  return state_->with_program(arguments, [&](const State::Entry& entry) {
    return entry.program.call_async(arguments, options);
  });
}

void Jit::enqueue(CallArguments arguments, void* stream) const {
  if (state_->is_reference) throw RuntimeError("the target 'reference' has no streams.");
  state_->with_program(
      arguments, [&](const State::Entry& entry) { entry.program.enqueue(arguments, stream); });
}

Program Jit::program_for(CallArguments arguments) const {
  return state_->is_reference ? Program() : state_->entry_for(arguments).program;
}

ir::Schedule Jit::schedule_for(CallArguments arguments) const {
  return state_->schedule_for(arguments);
}

void Jit::compile() const {
  if (state_->is_reference) return;
  state_->build([&](Backend backend) { return state_->classifier->usual(backend); });
}

Report Jit::report() const { return state_->report(); }

}  // namespace bromide::compile
