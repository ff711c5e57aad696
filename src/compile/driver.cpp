#include "compile/driver.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include "compile/twins.h"
#include "ir/digest.h"
#include "plugins/registry.h"
#include "plugins/run.h"
#include "runtime/bundle_file.h"
#include "runtime/jit.h"
#include "schedule/schedule.h"
#include "support/check.h"
#include "support/process.h"
#include "support/text.h"
#include "tune/records/advice.h"

namespace bromide::compile {
namespace {

constexpr std::string_view kSourceDump = "source";
constexpr size_t kFewestChainedKernels = 16;

/// Such a line says something about the pipeline, not about how to run it.
bool is_fact(const ir::Directive& directive) {
  for (const char* method :
       {"bound", "bound_extent", "estimate", "set_estimate", "set_estimates", "strips"}) {
    if (directive.method == method) return true;
  }
  return false;
}

bool is_automatic(const ir::Schedule& written, Scheduling scheduling) {
  if (scheduling != Scheduling::Default) return scheduling != Scheduling::Written;
  return std::ranges::all_of(written, [](const ir::Directive& directive) {
    return is_fact(directive) || schedule::asks_for_texture(directive);
  });
}

Backend backend_for(ir::Dialect dialect) {
  if (dialect == ir::Dialect::Cpu) return Backend::Cpu;
  return dialect == ir::Dialect::Cuda ? Backend::Cuda : Backend::OpenCL;
}

int unit_count(const KernelGroup& group, Batching batching) {
  const int kernels = static_cast<int>(group.kernels.size());
  if (batching == Batching::ForTuning) return kernels;
  // An OpenCL program is slow to load even from its binary.
  if (group.dialect == ir::Dialect::OpenCL) return std::min(1 + kernels / 64, 4);
  if (batching == Batching::ForCompiling) return std::min(kernels, usable_cores());
  // This much text takes about a second to compile, and a unit a fraction of a millisecond to load.
  constexpr size_t kTextInAUnit = 96 << 10;
  size_t text = 0;
  for (const emit::KernelSource& kernel : group.kernels) text += kernel.text.size();
  return std::min({kernels, 1 + std::max(kernels / 16, static_cast<int>(text / kTextInAUnit)), 16});
}

/// Shares the kernels out so that each batch has about the same length of text.
std::vector<std::vector<const emit::KernelSource*>> batches_of(const KernelGroup& group,
                                                               int count) {
  std::vector<const emit::KernelSource*> longest_first;
  for (const emit::KernelSource& kernel : group.kernels) longest_first.push_back(&kernel);
  std::stable_sort(longest_first.begin(), longest_first.end(),
                   [](const auto* a, const auto* b) { return a->text.size() > b->text.size(); });
  std::vector<std::vector<const emit::KernelSource*>> batches(count);
  std::vector<size_t> lengths(count);
  for (const emit::KernelSource* kernel : longest_first) {
    const auto shortest = std::min_element(lengths.begin(), lengths.end());
    *shortest += kernel->text.size();
    batches[shortest - lengths.begin()].push_back(kernel);
  }
  return batches;
}

int group_for(const ir::Kernel& kernel, KernelGroup::Form form, std::vector<KernelGroup>& groups) {
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].dialect == kernel.dialect && groups[i].strict_float == kernel.strict_float &&
        groups[i].form == form) {
      return static_cast<int>(i);
    }
  }
  groups.push_back({kernel.dialect, kernel.strict_float, form});
  return static_cast<int>(groups.size()) - 1;
}

}  // namespace

std::vector<std::string_view> dump_names() {
  std::vector<std::string_view> names = lower::pass_names();
  names.push_back(kSourceDump);
  return names;
}

void add_statistics(Report& report, const ProgramStatistics& statistics) {
  if (!statistics.target.empty()) report.target = statistics.target;
  if (!statistics.device.empty()) report.device = statistics.device;
  report.kernels = statistics.launches;
  report.compiled += statistics.compiled;
  report.device_bytes = std::max(report.device_bytes, statistics.device_bytes);
  report.compile_ms += statistics.compile_ms;
  report.load_ms += statistics.read_ms + statistics.load_ms;
  // Programs share their device, and each reports its one start.
  report.device_init_ms =
      std::max(report.device_init_ms, statistics.driver_ms + statistics.context_ms);
}

void tell(const Options& options, Severity severity, const std::string& text) {
  if (options.message) {
    options.message(severity, text);
  } else if (severity == Severity::Warning) {
    std::fprintf(stderr, "bromide: warning: %s\n", text.c_str());
  } else if (!environment("BROMIDE_DEBUG").empty()) {
    std::fprintf(stderr, "bromide: %s\n", text.c_str());
  }
}

Variant planar_variant(const rt::Bundle& interface, Backend backend) {
  Variant variant{.name = "planar"};
  for (const rt::ArgumentInfo& argument : interface.arguments) {
    if (argument.kind == rt::ArgumentInfo::Kind::Scalar) continue;
    lower::BufferAssumption& buffer = variant.buffers[argument.name];
    buffer.zero_mins = true;
    std::vector<Dimension> shape;
    for (const int extent : argument.estimated_extents) shape.push_back({.extent = extent});
    buffer.layout = rt::dense_layout(shape, argument.type.bytes(), backend);
    if (buffer.layout.packed == 2) buffer.interleaved_channels = shape[0].extent;
  }
  return variant;
}

std::string KernelGroup::source() const {
  std::vector<const emit::KernelSource*> all;
  for (const emit::KernelSource& kernel : kernels) all.push_back(&kernel);
  return emit::emit_unit(dialect, strict_float, all);
}

Driver::Driver(const ir::Pipeline& pipeline, const ir::Schedule& written, const Options& options,
               Report& report)
    : pipeline_(pipeline),
      written_(written),
      options_(options),
      report_(report),
      automatic_(is_automatic(written, options.scheduling)) {}

ir::Precision Driver::precision(const Machine& machine) const {
  return machine.target.has_feature(Target::StrictFloat) ? ir::Precision::Strict
                                                         : options_.precision;
}

rt::Bundle Driver::interface() const {
  const Stopwatch stopwatch(report_.lower_ms);
  rt::Bundle bundle = lower::describe_interface(pipeline_);
  if (bundle.pipeline_digest.empty()) bundle.pipeline_digest = ir::digest(pipeline_);
  return bundle;
}

ir::Schedule Driver::schedule(const Machine& machine, const ir::Estimates& estimates) const {
  return choose(machine, estimates).schedule;
}

autoschedule::Result Driver::choose(const Machine& machine, const ir::Estimates& estimates) const {
  if (!automatic_) return {.schedule = written_};
  if (options_.progress) options_.progress("schedule", 0, 1);
  const Stopwatch stopwatch(report_.schedule_ms);
  const autoschedule::Options scheduling = scheduling_options(machine, estimates);
  std::optional<autoschedule::Result> result = choose_by_records(machine, scheduling);
  if (!result) {
    result = plugins::schedule(options_.autoscheduler, pipeline_, pinned(),
                               machine.target.to_string(), scheduling);
  }
  for (const std::string& note : result->notes) tell(options_, Severity::Note, note);
  return std::move(*result);
}

std::optional<autoschedule::Result> Driver::choose_by_records(
    const Machine& machine, autoschedule::Options scheduling) const {
  if (plugins::find(options_.autoscheduler.name) != nullptr) return std::nullopt;
  try {
    const auto database = tune::Database::open_existing(tune::database_path(options_.database));
    if (database == nullptr) return std::nullopt;
    const auto advice = tune::advice_for(database, {machine.device_name(), machine.device_family()},
                                         tune::pipeline_question(pipeline_, pinned(), scheduling));
    if (advice == nullptr) return std::nullopt;
    scheduling.advisor = advice.get();
    return autoschedule::schedule(pipeline_, pinned(), scheduling);
  } catch (const FileError& error) {
    tell(options_, Severity::Warning, concat("scheduling without tuning records: ", error.what()));
    return std::nullopt;
  }
}

std::string Driver::records_stamp() const {
  if (!automatic_) return "";
  try {
    const auto database = tune::Database::open_existing(tune::database_path(options_.database));
    return database != nullptr ? database->stamp() : "";
  } catch (const FileError&) {
    return "unreadable";  // `choose` explains it.
  }
}

autoschedule::Options Driver::scheduling_options(const Machine& machine,
                                                 const ir::Estimates& estimates) const {
  return {.device = machine.profile(), .precision = precision(machine), .estimates = estimates};
}

ir::Schedule Driver::facts() const {
  ir::Schedule facts = written_;
  // A fact about a Func that a discarded directive made goes with it.
  std::erase_if(facts, [&](const ir::Directive& directive) {
    return !is_fact(directive) || pipeline_.find_func(directive.func) == nullptr;
  });
  return facts;
}

ir::Schedule Driver::pinned() const {
  return options_.scheduling == Scheduling::Auto ? facts() : written_;
}

EmittedVariant Driver::emit(const Machine& machine, const ir::Schedule& schedule,
                            const Variant& variant, Twins* shared_twins) const {
  if (options_.progress) options_.progress("lower", 0, 1);
  const Stopwatch stopwatch(report_.lower_ms);
  lower::Options lowering;
  lowering.device = machine.profile();
  lowering.precision = precision(machine);
  lowering.buffers = variant.buffers;
  lowering.wide_indices = variant.wide_indices;
  lowering.strips = variant.strips;
  lowering.compact = variant.compact;
  lowering.check_output_tails = options_.check_output_tails;
  lowering.dump = options_.dump;
  lower::Lowered lowered = lower::lower(pipeline_, schedule, lowering);

  EmittedVariant emitted{.plan = std::move(lowered.plan)};
  std::set<std::pair<int, std::string>> seen;
  Twins own_twins;
  Twins& twins = shared_twins != nullptr ? *shared_twins : own_twins;
  for (size_t i = 0; i < lowered.kernels.size(); ++i) {
    ir::Kernel& kernel = lowered.kernels[i];
    const bool is_chained =
        kernel.dialect == ir::Dialect::Cuda && lowered.kernels.size() >= kFewestChainedKernels;
    using Form = KernelGroup::Form;
    const auto add = [&](Form form, std::string& symbol, int& unit) {
      const emit::KernelSource& source = twins.source_of(kernel, is_chained);
      symbol = source.symbol;
      unit = group_for(kernel, form, emitted.groups);
      if (seen.emplace(unit, symbol).second) emitted.groups[unit].kernels.push_back(source);
    };
    rt::KernelInfo& info = emitted.plan.kernels[i];
    if (info.textures != 0) add(Form::WithTextures, info.texture_symbol, info.texture_unit);
    for (ir::KernelParam& param : kernel.params) param.is_texture = false;
    add(info.textures != 0 ? Form::WithoutTextures : Form::Only, info.symbol, info.unit);
  }
  if (options_.dump) {
    options_.dump(kSourceDump,
                  join(emitted.groups, "\n", [](const KernelGroup& g) { return g.source(); }));
  }
  return emitted;
}

void Driver::warn_if_device_is_idle(const Machine& machine, const rt::Plan& plan) const {
  const auto on_host = [](const rt::KernelInfo& kernel) { return kernel.place == rt::Place::Host; };
  if (machine.backend() == Backend::Cpu || plan.kernels.empty() ||
      !std::all_of(plan.kernels.begin(), plan.kernels.end(), on_host)) {
    return;
  }
  tell(options_, Severity::Warning,
       concat("the target is ", backend_name(machine.backend()), ", but the schedule of '",
              pipeline_.name, "' places nothing on the GPU, so it runs on the CPU. ",
              automatic_ ? "Use `--schedule auto` to discard its directives."
                         : "Use `--schedule fill` or auto_schedule() to place the Funcs that have "
                           "no directives, or remove the directives."));
}

void add_variant(rt::BundleTarget& target, EmittedVariant variant, Batching batching) {
  std::vector<std::map<std::string, int>> unit_of(variant.groups.size());
  for (size_t i = 0; i < variant.groups.size(); ++i) {
    KernelGroup& group = variant.groups[i];
    // Variants of a long pipeline differ only in the kernels that touch its arguments.
    for (const rt::Plan& earlier : target.plans) {
      for (const rt::KernelInfo& kernel : earlier.kernels) {
        // A conservative plan must not depend on a unit that fails to build.
        if (variant.plan.is_conservative ||
            target.units[kernel.unit].backend != backend_for(group.dialect))
          continue;
        unit_of[i][kernel.symbol] = kernel.unit;
        if (kernel.textures != 0) unit_of[i][kernel.texture_symbol] = kernel.texture_unit;
      }
    }
    std::erase_if(group.kernels, [&](const emit::KernelSource& kernel) {
      return unit_of[i].contains(kernel.symbol);
    });
    if (group.kernels.empty()) continue;
    for (const auto& batch : batches_of(group, unit_count(group, batching))) {
      for (const emit::KernelSource* kernel : batch) {
        unit_of[i][kernel->symbol] = static_cast<int>(target.units.size());
      }
      const rt::Code source{.bytes = emit::emit_unit(group.dialect, group.strict_float, batch)};
      target.units.push_back({backend_for(group.dialect), group.strict_float, {source}});
    }
  }
  for (rt::KernelInfo& kernel : variant.plan.kernels) {
    kernel.unit = unit_of[kernel.unit].at(kernel.symbol);
    if (kernel.textures != 0)
      kernel.texture_unit = unit_of[kernel.texture_unit].at(kernel.texture_symbol);
  }
  target.plans.push_back(std::move(variant.plan));
}

void require_loadable(const rt::Bundle& bundle) {
  try {
    rt::verify_bundle(bundle);
  } catch (const Error& error) {
    internal_error(concat("the plan of '", bundle.name, "' is invalid: ", error.what()));
  }
}

std::vector<UnitOrder> orders_for(rt::BundleTarget& target, const Machine& machine) {
  std::vector<UnitOrder> orders;
  for (rt::Unit& unit : target.units) orders.push_back({&unit, &machine});
  std::set<std::pair<int, std::string>> seen;
  for (const rt::Plan& plan : target.plans) {
    for (const rt::KernelInfo& kernel : plan.kernels) {
      if (seen.emplace(kernel.unit, kernel.symbol).second) ++orders[kernel.unit].kernels;
    }
  }
  return orders;
}

}  // namespace bromide::compile
