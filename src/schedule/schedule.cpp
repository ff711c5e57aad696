#include "schedule/schedule.h"

#include <bromide/error.h>

#include "analysis/reduction.h"
#include "ir/print.h"
#include "schedule/invocation.h"
#include "schedule/product_tiles.h"
#include "support/text.h"

namespace bromide::schedule {

const std::map<std::string_view, Method>& methods() {
  static const auto table = [] {
    std::map<std::string_view, Method> all;
    for (const auto& group : {loop_methods(), placement_methods(), rewrite_methods(),
                              device_methods(), product_methods()}) {
      for (const Method& method : group) all.emplace(method.name, method);
    }
    return all;
  }();
  return table;
}

namespace {

std::string describe(const ir::DirectiveArg& arg) {
  if (arg.kind == ir::DirectiveArg::Kind::Value) return ir::to_string(arg.value);
  if (arg.kind != ir::DirectiveArg::Kind::List) return arg.text;
  return concat('{', join(arg.items, ", ", [](const auto& item) { return describe(item); }), '}');
}

void check_races(const ir::Func& func, int stage, const StageSchedule& schedule) {
  for (const Specialization& special : schedule.specializations) {
    check_races(func, stage, special.schedule);
  }
  if (schedule.atomic || schedule.is_parallel_scan || schedule.races_allowed) return;
  for (const Loop& loop : schedule.loops) {
    if (loop.independent || loop.kind == ir::LoopKind::Serial ||
        loop.kind == ir::LoopKind::Unrolled) {
      continue;
    }
    ir::fail_at(loop.location,
                concat("iterations of '", loop.name, "' in update ", stage - 1, " of '", func.name,
                       "' may touch the same element, so running them at once would race. Use "
                       "atomic(), rfactor() or parallel_scan(), or allow_race_conditions() if they "
                       "never do."));
  }
}

}  // namespace

StageSchedule default_schedule(const ir::Func& func, int stage) {
  StageSchedule schedule;
  const auto add = [&](const std::string& name, bool reduces) {
    schedule.originals[name] = schedule.next_id;
    schedule.loops.push_back(
        {.id = schedule.next_id++,
         .name = name,
         .reduces = reduces,
         .independent = !reduces || analysis::is_independent(func, stage, name)});
  };
  for (const ir::DomainVar& var : func.stages[stage].domain.vars) add(var.name, true);
  for (int d = 0; d < func.rank(); ++d) {
    if (func.is_pure_dim(stage, d)) add(func.dims[d].var, false);
  }
  add(kOutermost, false);
  return schedule;
}

FuncSchedule default_schedule(const ir::Func& func) {
  FuncSchedule schedule;
  schedule.storage.resize(func.dims.size());
  for (int d = 0; d < func.rank(); ++d) schedule.storage_order.push_back(d);
  for (size_t stage = 0; stage < func.stages.size(); ++stage) {
    schedule.stages.push_back(default_schedule(func, static_cast<int>(stage)));
  }
  return schedule;
}

Scheduled start(ir::Pipeline pipeline) {
  Scheduled scheduled{.pipeline = std::move(pipeline)};
  for (const ir::Func& func : scheduled.pipeline.funcs) {
    scheduled.funcs.emplace(func.name, default_schedule(func));
  }
  for (const ir::Output& output : scheduled.pipeline.outputs) {
    scheduled.funcs.at(output.func).compute.kind = Level::Kind::Root;
  }
  return scheduled;
}

void apply(Scheduled& scheduled, const ir::Directive& directive) {
  try {
    const auto method = methods().find(directive.method);
    if (method == methods().end()) {
      Invocation::refuse(
          concat("there is no such directive. There are: ",
                 join(methods(), ", ", [](const auto& entry) { return entry.first; }), '.'));
    }
    Invocation call(scheduled, directive);
    call.usage = method->second.usage;
    method->second.apply(call);
    if (call.peek() != nullptr) call.refuse_arguments();
    if (!directive.result.empty() && !scheduled.funcs.contains(directive.result)) {
      Invocation::refuse(concat("this makes no Func to call '", directive.result, "'."));
    }
  } catch (const CompileError& error) {
    ir::fail_at(directive.location, concat(describe(directive), ": ", error.what()));
  }
}

Scheduled apply(const ir::Pipeline& pipeline, const ir::Schedule& schedule) {
  Scheduled scheduled = start(pipeline);
  for (const ir::Directive& directive : schedule) apply(scheduled, directive);
  place_on_devices(scheduled);
  for (const ir::Func& func : scheduled.pipeline.funcs) {
    const std::vector<StageSchedule>& stages = scheduled.funcs.at(func.name).stages;
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      check_races(func, static_cast<int>(stage), stages[stage]);
    }
  }
  return scheduled;
}

std::string describe(const ir::Directive& directive) {
  std::string text = directive.func;
  if (directive.stage > 0) text += concat(".update(", directive.stage - 1, ')');
  for (const ir::Expr& condition : directive.conditions) {
    text += concat(".specialize(", ir::to_string(condition), ')');
  }
  return concat(text, '.', directive.method, '(',
                join(directive.args, ", ", [](const auto& arg) { return describe(arg); }), ')');
}

}  // namespace bromide::schedule
