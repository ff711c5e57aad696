#include "compile/explain.h"

#include <algorithm>

#include "analysis/calls.h"
#include "autoschedule/sizes.h"
#include "compile/driver.h"
#include "schedule/schedule.h"
#include "schedule/variants.h"
#include "support/large_stack.h"
#include "support/text.h"

namespace bromide::compile {
namespace {

using Place = StageView::Place;
using schedule::Level;

class Grouper {
 public:
  Grouper(const ir::Pipeline& pipeline, const ir::Schedule& directives)
      : scheduled_(schedule::apply(pipeline, directives)), pipeline_(scheduled_.pipeline) {
    const ir::Estimates none;
    analysis::Estimator estimate(pipeline, none);
    shapes_ =
        autoschedule::estimate_shapes(autoschedule::with_promises_applied(pipeline_), estimate);
    for (const ir::Func& func : pipeline_.funcs) {
      if (!shapes_.contains(func.name) || place_of(func.name) != Place::Root) continue;
      groups.push_back({.is_output = pipeline_.find_output(func.name) != nullptr});
      std::map<std::string, int> positions;
      add_stage(func.name, Place::Root, positions);
    }
  }

  /// The group whose loops compute a Func; the last such, if it is inlined.
  GroupView* group_of(const std::string& name) {
    const auto found = owners_.find(name);
    return found == owners_.end() ? nullptr : &groups[found->second];
  }

  /// A label lists Funcs with commas between, and so may a name.
  GroupView* group_labelled(const std::string& label) {
    GroupView* fallback = nullptr;
    for (const auto& [name, owner] : owners_) {
      if (concat(", ", label, ", ").find(concat(", ", name, ", ")) == std::string::npos) continue;
      if (place_of(name) != Place::Inline) return &groups[owner];
      fallback = &groups[owner];
    }
    return fallback;
  }

  std::vector<GroupView> groups;

 private:
  int add_stage(const std::string& name, Place place, std::map<std::string, int>& positions) {
    if (const auto known = positions.find(name); known != positions.end()) return known->second;
    StageView stage{name, shape_text(name), place};
    if (place != Place::Elsewhere) {
      owners_[name] = groups.size() - 1;
      for (const std::string& callee : analysis::callees(*pipeline_.find_func(name))) {
        const Place own = place_of(callee);
        stage.reads.push_back(
            add_stage(callee, own == Place::Root ? Place::Elsewhere : own, positions));
      }
    }
    groups.back().stages.push_back(std::move(stage));
    return positions[name] = static_cast<int>(groups.back().stages.size()) - 1;
  }

  Place place_of(const std::string& name) const {
    const auto found = scheduled_.funcs.find(name);
    if (found == scheduled_.funcs.end()) return Place::Elsewhere;
    const Level& level = found->second.compute;
    if (level.kind == Level::Kind::Root) return Place::Root;
    if (level.kind == Level::Kind::Inline) return Place::Inline;
    const Place host = place_of(level.func);
    if (host == Place::Thread || host == Place::Inline) return Place::Thread;
    for (const schedule::StageSchedule& stage : scheduled_.funcs.at(level.func).stages) {
      const auto at = std::ranges::find(stage.loops, level.var, &schedule::Loop::name);
      if (std::any_of(at, stage.loops.end(), [](const schedule::Loop& loop) {
            return loop.kind == ir::LoopKind::GpuThread || loop.kind == ir::LoopKind::Vector;
          })) {
        return Place::Thread;
      }
    }
    return Place::Block;
  }

  std::string shape_text(const std::string& name) const {
    std::string types;
    if (const ir::Func* func = pipeline_.find_func(name)) {
      types = join(func->stages[0].values, ", ", [](const ir::Expr& e) { return e.type(); });
      if (func->tuple_size() > 1) types = concat('{', types, '}');
    } else {
      const ir::Input* input = pipeline_.find_input(name);
      types = concat(input != nullptr ? input->type : pipeline_.find_constant(name)->type);
    }
    const auto shape = shapes_.find(name);
    if (shape == shapes_.end()) return types;
    return concat(types, '[',
                  join(shape->second, ", ", [](const auto& side) { return side.extent; }), ']');
  }

  schedule::Scheduled scheduled_;
  const ir::Pipeline& pipeline_;
  std::map<std::string, autoschedule::Shape> shapes_;
  std::map<std::string, size_t> owners_;
};

std::vector<GroupView> groups_of(const ir::Pipeline& pipeline, const ir::Schedule& directives,
                                 const std::vector<autoschedule::KernelForecast>& forecasts,
                                 const EmittedVariant& emitted) {
  Grouper grouper(pipeline, directives);
  for (const ir::Directive& directive : directives) {
    if (GroupView* group =
            grouper.group_of(directive.result.empty() ? directive.func : directive.result))
      group->directives.push_back(directive);
  }
  for (const autoschedule::KernelForecast& forecast : forecasts) {
    GroupView* group = grouper.group_of(forecast.root);
    if (group == nullptr) continue;
    const autoschedule::KernelForecast earlier =
        group->forecast.value_or(autoschedule::KernelForecast{});
    group->forecast = {
        forecast.root, earlier.microseconds + forecast.microseconds,
        earlier.microseconds > forecast.microseconds ? earlier.limit : forecast.limit};
  }
  for (const rt::KernelInfo& kernel : emitted.plan.kernels) {
    GroupView* group = grouper.group_labelled(kernel.label);
    const auto& sources = emitted.groups[kernel.unit].kernels;
    (group != nullptr ? *group : grouper.groups.back())
        .kernels.push_back(
            {kernel.label,
             std::ranges::find(sources, kernel.symbol, &emit::KernelSource::symbol)->text,
             kernel.threads, kernel.place == rt::Place::Device});
  }
  return std::move(grouper.groups);
}

std::string describe(const Machine& machine) {
  const ir::DeviceProfile device = machine.profile();
  if (!device.is_gpu())
    return concat("a CPU with ", device.cpu_cores, " cores and ", 8 * device.cpu_vector_bytes,
                  "-bit vectors");
  const int capability = device.compute_capability;
  return concat(
      device.dialect == ir::Dialect::Cuda ? concat("an sm_", capability, " CUDA") : "an OpenCL",
      " GPU with ", device.multiprocessors, " multiprocessors");
}

}  // namespace

Explanation explain_schedule(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                             const Target& target, const Options& options, Report& report) {
  const Machine machine = machines_for({target}).front();
  const Driver driver(pipeline, schedule, options, report);
  const autoschedule::Result chosen = driver.choose(machine, {});
  const Variant planar = planar_variant(driver.interface(), machine.backend());
  EmittedVariant emitted = driver.emit(machine, chosen.schedule, planar);
  driver.warn_if_device_is_idle(machine, emitted.plan);
  report.target = machine.target.to_string();
  report.kernels = static_cast<int>(emitted.plan.kernels.size());

  const bool is_gpu = machine.profile().is_gpu();
  Explanation explanation{describe(machine), is_gpu, chosen.schedule, chosen.notes};
  on_large_stack([&] {
    const schedule::Variant usual = schedule::split_variants(pipeline, chosen.schedule).front();
    const ir::Pipeline special = schedule::with_parameters(pipeline, usual.parameters);
    if (usual.condition)
      emitted = Driver(special, usual.directives, options, report)
                    .emit(machine, usual.directives, planar);
    explanation.condition = usual.condition;
    explanation.groups = groups_of(special, usual.directives, chosen.kernels, emitted);
  });
  return explanation;
}

}  // namespace bromide::compile
