#include "random/rewrites.h"

#include <set>

#include "analysis/reduction.h"
#include "rewrite/factor_stencil.h"
#include "rewrite/factor_window.h"
#include "rewrite/hoist_interpolation.h"
#include "rewrite/inline_updates.h"
#include "rewrite/join.h"
#include "rewrite/merge_reduction.h"
#include "schedule/schedule.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

bool is_factorable(const ir::Func& func, bool may_reorder_floats) {
  if (func.stages.size() != 2 || func.tuple_size() > 1 || func.stages[1].domain.vars.empty())
    return false;
  const auto reduction = analysis::as_reduction(func, 1);
  return reduction && reduction->commutative && (may_reorder_floats || !func.type().is_float());
}

}  // namespace

ir::Schedule rewrite_at_random(ir::Pipeline& pipeline, Dice& dice, bool may_reorder_floats) {
  schedule::Scheduled scheduled = schedule::start(pipeline);
  ir::Schedule directives;
  const auto apply = [&](ir::Directive directive) {
    const std::set<std::string> in_place{"inline_updates", "merge_reduction", "bound",
                                         "fold_table"};
    if (!in_place.contains(directive.method)) directive.result = concat("made", directives.size());
    schedule::apply(scheduled, directives.emplace_back(std::move(directive)));
  };
  for (const ir::Func& func : pipeline.funcs) {
    const auto stencil = rewrite::separable_stencil_type(func);
    const std::string var = dice.pick({"x", "y"});
    if (func.name == "curve" && dice.chance(70)) {
      const auto number = [](int value) { return ir::DirectiveArg::of(ir::make_i32(value)); };
      apply({.func = func.name,
             .method = "bound",
             .args = {ir::DirectiveArg::name("x"), number(0), number(16)}});
      apply({.func = func.name, .method = "fold_table"});
    } else if (stencil && (may_reorder_floats || !stencil->is_float()) && dice.chance(70)) {
      apply({.func = func.name, .method = "factor_stencil"});
    } else if (is_factorable(func, may_reorder_floats) &&
               rewrite::separable_window(pipeline, func) && dice.chance(60)) {
      apply({.func = func.name, .method = "factor_stencil"});
    } else if (may_reorder_floats && rewrite::can_hoist_interpolation(func, var)) {
      apply({.func = func.name,
             .method = "hoist_interpolation",
             .args = {ir::DirectiveArg::name(var)}});
    } else if (func.has_updates() && dice.chance(25) && rewrite::count_update_steps(func)) {
      apply({.func = func.name, .method = "inline_updates"});
    } else if (is_factorable(func, may_reorder_floats) && dice.chance(15)) {
      apply({.func = func.name,
             .stage = 1,
             .method = "rfactor",
             .args = {ir::DirectiveArg::name(func.stages[1].domain.vars.back().name),
                      ir::DirectiveArg::name("kept")}});
      if (rewrite::mergeable_reduction(scheduled.pipeline, *scheduled.pipeline.find_func(func.name),
                                       1) != nullptr)
        apply({.func = func.name, .stage = 1, .method = "merge_reduction"});
    } else if (func.has_updates() && dice.chance(10)) {
      apply({.func = func.name, .method = "separate"});
    }
  }
  for (const ir::Func& first : pipeline.funcs) {
    for (const ir::Func* second = pipeline.funcs.data(); second != &first; ++second) {
      const ir::Pipeline& now = scheduled.pipeline;
      if (rewrite::can_join(now, *now.find_func(first.name), *now.find_func(second->name)) &&
          dice.chance(first.has_updates() ? 50 : 8))
        apply(
            {.func = first.name, .method = "join", .args = {ir::DirectiveArg::name(second->name)}});
    }
  }
  for (const ir::Input& input : pipeline.inputs) {
    if (dice.chance(8)) apply({.func = input.name, .method = "in"});
  }
  pipeline = std::move(scheduled.pipeline);
  return directives;
}

}  // namespace bromide::testing
