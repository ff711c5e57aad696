// The directives that change the pipeline's Funcs. The rules themselves are in src/rewrite.
#include <algorithm>

#include "analysis/calls.h"
#include "analysis/footprint.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "rewrite/factor_stencil.h"
#include "rewrite/factor_window.h"
#include "rewrite/fold_table.h"
#include "rewrite/hoist_interpolation.h"
#include "rewrite/inline_updates.h"
#include "rewrite/join.h"
#include "rewrite/merge_reduction.h"
#include "rewrite/rfactor.h"
#include "rewrite/wrap.h"
#include "schedule/invocation.h"
#include "schedule/split_variables.h"
#include "support/text.h"

namespace bromide::schedule {
namespace {

using ir::Expr;
using Kind = ir::DirectiveArg::Kind;

// Gives default schedules to the Funcs that a rule has added.
void schedule_new_funcs(Scheduled& scheduled) {
  for (const ir::Func& func : scheduled.pipeline.funcs) {
    if (!scheduled.funcs.contains(func.name))
      scheduled.funcs.emplace(func.name, default_schedule(func));
  }
}

std::vector<std::string> read_consumers(Invocation& call) {
  std::vector<std::string> consumers = call.names();
  for (const std::string& name : consumers) {
    if (call.scheduled.pipeline.find_func(name) == nullptr) {
      Invocation::refuse(concat("the pipeline has no Func '", name, "'. Check the spelling."));
    }
  }
  return consumers;
}

// A wrapper for named consumers wins over the one for everyone, whichever was made first.
void wrap(Invocation& call, rewrite::Wrapper kind) {
  ir::Pipeline& pipeline = call.scheduled.pipeline;
  const std::string& wrapped = call.directive.func;
  const bool is_buffer =
      pipeline.find_input(wrapped) != nullptr || pipeline.find_constant(wrapped) != nullptr;
  if (!is_buffer || kind == rewrite::Wrapper::Clone) call.func();
  const std::vector<std::string> named = read_consumers(call);
  if (named.empty() && kind == rewrite::Wrapper::Clone) call.refuse_arguments();
  auto& wrappers = call.scheduled.wrappers[wrapped];

  std::vector<std::string> consumers = named;
  for (const auto& [wrapper, served] : wrappers) {
    if (!served.empty()) continue;
    for (const std::string& consumer : named) {
      if (consumer != wrapper) {
        rewrite::redirect_calls(rewrite::func_named(pipeline, consumer), wrapper, wrapped);
      }
    }
  }
  for (const ir::Func& func : pipeline.funcs) {
    if (named.empty() && !wrappers.contains(func.name) &&
        analysis::callees(func).contains(wrapped)) {
      consumers.push_back(func.name);
    }
  }
  rewrite::wrap(pipeline, wrapped, consumers, kind, call.result());
  wrappers[call.result()] = named;
  if (kind == rewrite::Wrapper::Clone && pipeline.find_output(wrapped) == nullptr) {
    call.scheduled.funcs.emplace(call.result(), call.func_schedule());
  }
  schedule_new_funcs(call.scheduled);
}

// A predicate narrows the footprint only of whole variables, so split ones promise its limits.
ir::Bindings within_predicate(const ir::Domain& domain, ir::Bindings positions,
                              analysis::Simplifier& simplify) {
  if (!domain.predicate) return positions;
  ir::Substitution substitute(positions);
  const std::vector<analysis::VarLimit> limits = analysis::limits_in(domain.predicate, simplify);
  for (const ir::DomainVar& var : domain.vars) {
    Expr& position = positions.at(var.name);
    analysis::Interval range{var.min, simplify(var.min + var.extent - 1)};
    bool is_limited = false;
    for (const analysis::VarLimit& limit : limits) {
      if (limit.var != var.name || position.op() == ir::Op::Var) continue;
      limit.tighten(range, substitute(limit.rest), simplify);
      is_limited = true;
    }
    if (is_limited)
      position = ir::make(ir::Op::PromiseClamped, Int(32), {position, range.lo, range.hi});
  }
  return positions;
}

// Makes the stage's current reduction loops the variables of its domain.
void bake_domain(ir::Definition& update, StageSchedule& stage) {
  analysis::Simplifier simplify;
  ById extents;
  for (const ir::DomainVar& var : update.domain.vars)
    extents[stage.originals.at(var.name)] = var.extent;
  std::vector<Split> splits;
  for (const Split& split : stage.splits) {
    if (!split.reduces) continue;
    if (split.is_fuse && (!extents.contains(split.inner) || !extents.contains(split.outer))) {
      Invocation::refuse("a pure Var is fused with a domain's variable. Fuse them after rfactor.");
    }
    splits.push_back(split);
    derive_extents({split}, extents, simplify);
  }
  std::erase_if(stage.splits, [](const Split& split) { return split.reduces; });

  ById offsets;
  std::vector<ir::DomainVar> vars;
  for (const Loop& loop : stage.loops) {
    if (!loop.reduces) continue;
    // A variable that was never split keeps its own min.
    Expr min = ir::make_i32(0);
    for (const ir::DomainVar& var : update.domain.vars) {
      if (stage.originals.at(var.name) == loop.id) min = var.min;
    }
    vars.push_back({loop.name, min, extents.at(loop.id)});
    offsets[loop.id] = ir::make_var(loop.name) - min;
  }
  std::vector<Expr> conditions;
  for (auto split = splits.rbegin(); split != splits.rend(); ++split) {
    if (split->is_fuse) {
      offsets[split->inner] = offsets.at(split->whole) % extents.at(split->inner);
      offsets[split->outer] = offsets.at(split->whole) / extents.at(split->inner);
      continue;
    }
    const Expr offset =
        simplify(offsets.at(split->outer) * split->factor + offsets.at(split->inner));
    const Expr& extent = extents.at(split->whole);
    offsets[split->whole] = offset;
    if (simplify.proves(ir::eq(extent % split->factor, ir::make_i32(0)))) continue;
    conditions.push_back(ir::lt(offset, extent));
    // The promise keeps bounds inference from reading past the domain.
    offsets[split->whole] =
        ir::make(ir::Op::PromiseClamped, Int(32), {offset, ir::make_i32(0), simplify(extent - 1)});
  }
  ir::Bindings positions;
  for (const ir::DomainVar& var : update.domain.vars) {
    positions[var.name] = simplify(var.min + offsets.at(stage.originals.at(var.name)));
    stage.originals.erase(var.name);
  }
  ir::Substitution substitute(positions);
  if (update.domain.predicate) conditions.push_back(substitute(update.domain.predicate));
  ir::Substitution substitute_within(within_predicate(update.domain, positions, simplify));
  analysis::map_definition(update, [&](const Expr& e) { return substitute_within(e); });
  update.domain.predicate = conditions.empty() ? Expr() : ir::all_of(conditions);
  update.domain.vars = std::move(vars);
  for (const Loop& loop : stage.loops) {
    if (loop.reduces) stage.originals[loop.name] = loop.id;
  }
}

std::vector<rewrite::KeptVar> read_kept_vars(Invocation& call) {
  if (!call.next_is(Kind::List)) {
    const std::string domain_var = call.name();
    return {{domain_var, call.name()}};
  }
  std::vector<rewrite::KeptVar> kept;
  for (const ir::DirectiveArg& pair : call.take().items) {
    if (pair.items.size() != 2) call.refuse_arguments();
    kept.push_back({pair.items[0].text, pair.items[1].text});
  }
  return kept;
}

// Adds a loop for each of the stage's variables that has none, just inside the outermost one.
void complete_loops(StageSchedule& stage, const ir::Func& func, int index) {
  for (const Loop& wanted : default_schedule(func, index).loops) {
    if (!stage.originals.emplace(wanted.name, stage.next_id).second) continue;
    stage.loops.insert(stage.loops.end() - 1, wanted)->id = stage.next_id++;
  }
}

void rfactor(Invocation& call) {
  const std::vector<rewrite::KeptVar> kept = read_kept_vars(call);
  StageSchedule& merge = call.stage();
  const int index = call.directive.stage;
  if (index == 0)
    Invocation::refuse("only an update has a reduction. Write update(0).rfactor(...).");
  if (!call.directive.conditions.empty() || !merge.specializations.empty()) {
    Invocation::refuse("the stage is specialized. Call rfactor first, and specialize its results.");
  }
  for (const rewrite::KeptVar& var : kept) {
    bool found = false;
    for (const Loop& loop : merge.loops) {
      found = found || (loop.reduces && loop.name == var.domain_var);
      if (loop.name == var.pure_var) {
        Invocation::refuse(
            concat("this stage already has a loop '", loop.name, "'. Use a new name."));
      }
    }
    if (!found)
      Invocation::refuse(concat("this stage has no reduction loop '", var.domain_var, "'."));
  }
  bake_domain(call.func().stages[index], merge);
  rewrite::rfactor(call.scheduled.pipeline, call.directive.func, index, kept, call.result());
  schedule_new_funcs(call.scheduled);

  // The partial reductions inherit the loops, with the kept variables now pure.
  StageSchedule part = merge;
  for (Loop& loop : part.loops) {
    const auto var = std::find_if(kept.begin(), kept.end(), [&](const rewrite::KeptVar& candidate) {
      return candidate.domain_var == loop.name;
    });
    if (var != kept.end()) {
      part.originals.erase(loop.name);
      part.originals[var->pure_var] = loop.id;
      loop = {.id = loop.id, .name = var->pure_var, .kind = loop.kind};
    } else if (loop.reduces) {
      merge.originals.erase(loop.name);
    }
  }
  std::erase_if(merge.loops, [&](const Loop& loop) {
    return loop.reduces && !merge.originals.contains(loop.name);
  });
  for (Loop& loop : merge.loops) loop.independent = !loop.reduces;
  complete_loops(merge, call.func(), index);
  call.scheduled.funcs.at(call.result()).stages[1] = std::move(part);
}

void inline_updates(Invocation& call) {
  FuncSchedule& schedule = call.func_schedule();
  rewrite::inline_updates(call.scheduled.pipeline, call.directive.func);
  schedule.stages.resize(1);
  schedule_new_funcs(call.scheduled);
}

// On an update, only the definitions before it move. The updates take their loops along.
void separate(Invocation& call) {
  FuncSchedule& schedule = call.func_schedule();
  call.stage();
  const auto end = call.directive.stage > 0 ? schedule.stages.begin() + call.directive.stage
                                            : schedule.stages.end();
  rewrite::separate(call.scheduled.pipeline, call.directive.func, call.result(),
                    static_cast<size_t>(end - schedule.stages.begin()));
  schedule_new_funcs(call.scheduled);
  std::copy(schedule.stages.begin() + 1, end,
            call.scheduled.funcs.at(call.result()).stages.begin() + 1);
  schedule.stages.erase(schedule.stages.begin() + 1, end);
}

// The update's loops are new.
void merge_reduction(Invocation& call) {
  StageSchedule& stage = call.stage();
  rewrite::merge_reduction(call.scheduled.pipeline, call.directive.func, call.directive.stage);
  stage = default_schedule(call.func(), call.directive.stage);
}

void join_sibling(Invocation& call) {
  const std::vector<std::string> siblings = read_consumers(call);
  if (siblings.size() != 1) call.refuse_arguments();
  rewrite::join(call.scheduled.pipeline, std::string(call.func().name), siblings[0], call.result());
  for (const std::string& name : {call.directive.func, siblings[0]})
    call.scheduled.funcs.at(name).stages.resize(1);
  schedule_new_funcs(call.scheduled);
}

void factor_stencil(Invocation& call) {
  const std::string name = call.func().name;
  if (call.func().has_updates()) {
    // The update's loops are new.
    const int stage = rewrite::factor_window(call.scheduled.pipeline, name, call.result());
    call.func_schedule().stages[stage] = default_schedule(call.func(), stage);
  } else {
    rewrite::factor_stencil(call.scheduled.pipeline, name, call.result());
  }
  schedule_new_funcs(call.scheduled);
}

void hoist_interpolation(Invocation& call) {
  const std::string var = call.func().dims[call.dimension()].var;
  rewrite::hoist_interpolation(call.scheduled.pipeline, call.directive.func, var, call.result());
  schedule_new_funcs(call.scheduled);
}

}  // namespace

std::vector<Method> rewrite_methods() {
  return {
      {"in", "[consumers...]", [](Invocation& call) { wrap(call, rewrite::Wrapper::Forward); }},
      {"clone_in", "consumers...", [](Invocation& call) { wrap(call, rewrite::Wrapper::Clone); }},
      {"inline_updates", "", inline_updates},
      {"fold_table", "",
       [](Invocation& call) {
         rewrite::fold_table(call.scheduled.pipeline, std::string(call.func().name));
       }},
      {"separate", "", separate},
      {"join", "sibling", join_sibling},
      {"merge_reduction", "", merge_reduction},
      {"factor_stencil", "", factor_stencil},
      {"hoist_interpolation", "x", hoist_interpolation},
      {"rfactor", "domain_var, new_var", rfactor},
  };
}

}  // namespace bromide::schedule
