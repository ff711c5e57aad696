#include "compile/ahead.h"

#include <bromide/error.h>

#include <algorithm>
#include <functional>
#include <set>

#include "autoschedule/mobile.h"
#include "compile/driver.h"
#include "compile/library.h"
#include "compile/twins.h"
#include "support/files.h"
#include "support/function_ref.h"
#include "support/text.h"

namespace bromide::compile {

constexpr const char* kPlanarStrips = "planar_strips";

std::vector<Machine> machines_for(const std::vector<Target>& targets) {
  std::vector<Machine> machines;
  const auto add = [&](const Target& target) {
    Machine machine = deployed_machine(target);
    const auto same = [&](const Machine& other) { return other.target == machine.target; };
    if (std::none_of(machines.begin(), machines.end(), same))
      machines.push_back(std::move(machine));
  };
  for (const Target& target : targets.empty() ? std::vector{get_default_target()} : targets) {
    require_supported(target);
    if (target.has_feature(Target::Reference)) {
      throw CompileError(
          "the target 'reference' is evaluated, so it has no schedule and no code. Choose cpu, "
          "cuda "
          "or opencl.");
    }
    if (target.has_feature(Target::AutoDevice) && !target.has_gpu_feature()) {
      const Backend best = backend_of(target);
      if (best == Backend::Cuda) add(target.with_feature(Target::CUDA));
      if (best == Backend::OpenCL) add(target.with_feature(Target::OpenCL));
    }
    add(target);
  }
  return machines;
}

namespace {

/// Returns whether any of the chosen buffers looks like a colour image.
bool interleave(Variant& variant, const rt::Bundle& interface,
                FunctionRef<bool(const rt::ArgumentInfo&)> is_chosen) {
  bool any = false;
  for (const rt::ArgumentInfo& argument : interface.arguments) {
    if (argument.estimated_extents.size() != 3 || !is_chosen(argument)) continue;
    const int channels = argument.estimated_extents[2];
    if (channels < 2 || channels > 4) continue;
    lower::BufferAssumption& buffer = variant.buffers[argument.name];
    if (buffer.layout.packed == 2) continue;
    buffer.layout.order = {2, 0, 1};
    buffer.layout.packed = 2;
    buffer.interleaved_channels = channels;
    any = true;
  }
  return any;
}

Variant general_variant(Backend backend) {
  return {.name = "general", .wide_indices = true, .strips = backend != Backend::Cpu};
}

bool expects_offsets(const ir::Pipeline& pipeline) {
  const auto any_offset = [](const auto& dims) {
    return std::ranges::any_of(dims, [](const auto& dim) {
      return dim.estimated_min && ir::as_int(dim.estimated_min) != 0;
    });
  };
  return std::ranges::any_of(pipeline.inputs,
                             [&](const auto& input) { return any_offset(input.dims); }) ||
         std::ranges::any_of(pipeline.outputs, [&](const ir::Output& output) {
           return any_offset(output.dims) || any_offset(pipeline.find_func(output.func)->dims);
         });
}

std::vector<Variant> declared_variants(const ir::Pipeline& pipeline, const rt::Bundle& interface,
                                       Backend backend) {
  Variant declared = planar_variant(interface, backend);
  const auto has_dense_channels = [&](const rt::ArgumentInfo& argument) {
    const ir::Input* input = pipeline.find_input(argument.name);
    const ir::Output* output = pipeline.find_output(argument.name);
    if (input == nullptr && output == nullptr) return false;
    return ir::as_int((input != nullptr ? input->dims : output->dims)[2].stride) == 1;
  };
  if (interleave(declared, interface, has_dense_channels)) declared.name = "interleaved";
  if (expects_offsets(pipeline)) {
    for (auto& [name, buffer] : declared.buffers) buffer.zero_mins = false;
  }
  Variant general = general_variant(backend);
  general.compact = true;
  return {declared, general};
}

/// Whether the arguments are always tiny beside the constants, so that strips would save neither
/// time nor memory.
bool is_mostly_constants(const ir::Pipeline& pipeline) {
  constexpr double kBytesForEachPoint = 32;
  double balance = 0;
  for (const ir::Constant& constant : pipeline.constants)
    balance += static_cast<double>(constant.bytes->size());
  const auto subtract = [&](const std::vector<ir::BufferDim>& dims) {
    double bytes = kBytesForEachPoint;
    for (const ir::BufferDim& dim : dims)
      bytes *= static_cast<double>(ir::as_int(dim.extent).value_or(INT32_MAX));
    balance -= bytes;
  };
  for (const ir::Input& input : pipeline.inputs) subtract(input.dims);
  for (const ir::Output& output : pipeline.outputs) subtract(output.dims);
  return balance > 0;
}

/// From the most to the least particular, as the runtime takes the first that suits a call.
std::vector<Variant> usual_variants(const ir::Pipeline& pipeline, const rt::Bundle& interface,
                                    Backend backend) {
  const auto is_input = [](const rt::ArgumentInfo& argument) {
    return argument.kind == rt::ArgumentInfo::Kind::Input;
  };
  std::vector<Variant> variants = {planar_variant(interface, backend)};
  Variant inputs = variants[0];
  inputs.name = "interleaved_inputs";
  const bool has_inputs = interleave(inputs, interface, is_input);
  Variant all = inputs;
  all.name = "interleaved";
  if (interleave(all, interface, std::not_fn(is_input))) variants.push_back(all);
  // A decoded photo with outputs that were allocated in the default, planar way.
  if (has_inputs) variants.push_back(inputs);
  variants.push_back(general_variant(backend));
  if (backend == Backend::Cpu || is_mostly_constants(pipeline)) {
    variants.back().strips = false;
    return variants;
  }
  // A plan for strips also runs whole calls, at the cost of an offset. Only the usual layout has
  // both.
  variants.insert(variants.begin() + 1, variants[0])->name = kPlanarStrips;
  for (size_t i = 1; i < variants.size(); ++i) variants[i].strips = true;
  return variants;
}

/// The shared start of every command here. Each target would repeat the same notes, so it passes
/// each on once.
class Session {
 public:
  Session(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
          const std::vector<Target>& targets, const Options& given, Report* wanted)
      : pipeline_(pipeline),
        options(given),
        report(wanted != nullptr ? *wanted : unwanted_),
        driver(pipeline, schedule, options, report),
        machines(machines_for(targets)),
        interface(driver.interface()) {
    options.message = [this, &given](Severity severity, const std::string& text) {
      if (told_.insert(text).second) tell(given, severity, text);
    };
    report.target = join(machines, ",", [](const Machine& m) { return m.target.to_string(); });
  }

  template <typename Take>
  void for_each_variant(const Machine& machine, Layouts layouts, Take take) {
    const ir::Schedule schedule = driver.schedule(machine, {});
    std::optional<bool> first_cuts;
    bool any_cuts = false, uses_gpu = false;
    Twins twins;
    std::set<std::string> symbols;
    const auto count_and_take = [&](const Variant& variant, EmittedVariant emitted) {
      for (const rt::KernelInfo& kernel : emitted.plan.kernels)
        report.kernels += symbols.insert(kernel.symbol).second ? 1 : 0;
      take(variant, std::move(emitted));
    };
    for (const Variant& variant : layouts == Layouts::Declared && !driver.schedules()
                                      ? declared_variants(pipeline_, interface, machine.backend())
                                      : usual_variants(pipeline_, interface, machine.backend())) {
      EmittedVariant emitted = driver.emit(machine, schedule, variant, &twins);
      const bool cuts = !emitted.plan.cuts.empty();
      if (variant.name == kPlanarStrips && first_cuts == cuts) continue;
      if (!first_cuts) first_cuts = cuts;
      any_cuts = any_cuts || cuts;
      for (const rt::KernelInfo& kernel : emitted.plan.kernels)
        uses_gpu = uses_gpu || kernel.place == rt::Place::Device;
      driver.warn_if_device_is_idle(machine, emitted.plan);
      count_and_take(variant, std::move(emitted));
    }
    if (machine.profile().mobile == ir::MobileGpu::None || !uses_gpu) return;
    // Wide indices would take registers, and no phone has room for a buffer that needs them.
    const Variant conservative{.name = "conservative", .strips = any_cuts, .compact = true};
    if (std::optional<EmittedVariant> emitted = emit_conservatively(machine, conservative))
      count_and_take(conservative, std::move(*emitted));
  }

 private:
  /// A written or tuned schedule is the likeliest not to fit another phone, so none of it is kept.
  std::optional<EmittedVariant> emit_conservatively(const Machine& machine,
                                                    const Variant& variant) {
    autoschedule::Options careful = driver.scheduling_options(machine, {});
    careful.device = autoschedule::conservative_profile(careful.device);
    try {
      ir::Schedule schedule;
      {
        const Stopwatch stopwatch(report.schedule_ms);
        schedule = autoschedule::schedule(pipeline_, driver.facts(), careful).schedule;
      }
      EmittedVariant emitted = driver.emit(machine, schedule, variant);
      emitted.plan.is_conservative = true;
      return emitted;
    } catch (const CompileError& error) {
      tell(options, Severity::Note,
           concat("there is no conservative variant, since on the GPU alone ", error.what()));
      return std::nullopt;
    }
  }

  const ir::Pipeline& pipeline_;
  Report unwanted_;
  std::set<std::string> told_;

 public:
  Options options;
  Report& report;
  Driver driver;
  std::vector<Machine> machines;
  rt::Bundle interface;
};

const char* extension_of(ir::Dialect dialect) {
  return dialect == ir::Dialect::Cpu ? ".c" : dialect == ir::Dialect::Cuda ? ".cu" : ".cl";
}

/// The back end's name, unless that would be ambiguous.
std::string short_name(const Machine& machine, const std::vector<Machine>& all) {
  const auto alike = [&](const Machine& other) { return other.backend() == machine.backend(); };
  return std::count_if(all.begin(), all.end(), alike) == 1 ? backend_name(machine.backend())
                                                           : machine.target.to_string();
}

}  // namespace

rt::Bundle compile_bundle(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                          const std::vector<Target>& targets, const Options& options,
                          Report* report, Layouts layouts) {
  Session session(pipeline, schedule, targets, options, report);
  rt::Bundle bundle = session.interface;
  bundle.targets.resize(session.machines.size());
  std::vector<UnitOrder> orders;
  for (size_t i = 0; i < session.machines.size(); ++i) {
    const Machine& machine = session.machines[i];
    rt::BundleTarget& target = bundle.targets[i];
    target = {.target = machine.target.to_string(), .backend = machine.backend()};
    session.for_each_variant(machine, layouts, [&](const Variant&, EmittedVariant emitted) {
      add_variant(target, std::move(emitted), Batching::ForLoading);
    });
    for (const UnitOrder& order : orders_for(target, machine)) orders.push_back(order);
  }
  build_binaries(orders, session.options, session.report);
  require_loadable(bundle);
  return bundle;
}

std::vector<OutputFile> emit_sources(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                                     const std::vector<Target>& targets, const Options& options,
                                     Report* report, Layouts layouts) {
  Session session(pipeline, schedule, targets, options, report);
  std::vector<OutputFile> files;
  for (const Machine& machine : session.machines) {
    const std::string stem =
        concat(c_identifier(pipeline.name), ".", short_name(machine, session.machines), ".");
    session.for_each_variant(
        machine, layouts, [&](const Variant& variant, const EmittedVariant& emitted) {
          for (const KernelGroup& group : emitted.groups) {
            const char* strictness = group.strict_float ? ".strict" : "";
            constexpr const char* kForms[] = {"", ".textures", ".buffers"};
            files.push_back({concat(stem, variant.name, kForms[static_cast<int>(group.form)],
                                    strictness, extension_of(group.dialect)),
                             group.source()});
          }
        });
  }
  return files;
}

ir::Schedule choose_schedule(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                             const Target& target, const Options& options, Report* report) {
  Session session(pipeline, schedule, {target}, options, report);
  const Machine& machine = session.machines.front();
  ir::Schedule chosen = session.driver.schedule(machine, {});
  const EmittedVariant emitted =
      session.driver.emit(machine, chosen, planar_variant(session.interface, machine.backend()));
  session.driver.warn_if_device_is_idle(machine, emitted.plan);
  session.report.target = machine.target.to_string();
  session.report.kernels = static_cast<int>(emitted.plan.kernels.size());
  return chosen;
}

void write_files(const std::string& folder, const std::vector<OutputFile>& files) {
  make_folders(folder);
  FileTransaction transaction;
  for (const OutputFile& file : files) transaction.write(join_path(folder, file.name), file.bytes);
  transaction.commit();
}

}  // namespace bromide::compile
