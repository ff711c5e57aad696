#include "autoschedule/reshape.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/reduction.h"
#include "autoschedule/families/host.h"
#include "autoschedule/families/reduce.h"
#include "autoschedule/operation_cost.h"
#include "autoschedule/sizes.h"
#include "autoschedule/structure.h"
#include "ir/build.h"
#include "rewrite/factor_stencil.h"
#include "rewrite/factor_window.h"
#include "rewrite/fold_table.h"
#include "rewrite/hoist_interpolation.h"
#include "rewrite/inline_updates.h"
#include "rewrite/join.h"
#include "rewrite/merge_reduction.h"

namespace bromide::autoschedule {
namespace {

using Arg = ir::DirectiveArg;
using ir::Expr;

constexpr int64_t kMostExpandedSteps = 81;
constexpr int64_t kMostExpandedNodes = 6000;
constexpr int64_t kFewestLoopSteps = 9;
constexpr double kLeastGainOfTwoPasses = 2;
constexpr int kWidestTuple = 8;
constexpr int64_t kLargestFoldedTable = 1024;
constexpr double kCheapestFoldedTable = 16;  // operations for each point

// Whether each step reads a whole image that is made for that step alone.
bool reads_volume(const ir::Pipeline& pipeline, const ir::Func& func) {
  const ir::Definition& update = func.stages.back();
  const auto has_pure_var = [&](const Expr& at) {
    return std::any_of(func.dims.begin(), func.dims.end(),
                       [&](const ir::FuncDim& dim) { return ir::uses_var(at, dim.var); });
  };
  const auto is_step = [&](const Expr& at) { return at->variables != 0 && !has_pure_var(at); };
  const std::vector<Expr> calls = analysis::calls_in(update.values);
  return std::any_of(calls.begin(), calls.end(), [&](const Expr& call) {
    return call->name != func.name && pipeline.find_func(call->name) != nullptr &&
           std::count_if(call->args.begin(), call->args.end(), has_pure_var) >= 2 &&
           std::any_of(call->args.begin(), call->args.end(), is_step);
  });
}

bool is_commutative(const ir::Func& func) {
  const auto reduction = analysis::as_reduction(func, 1);
  return reduction && reduction->commutative;
}

bool can_exchange_loops(const Draft& draft, const ir::Func& func) {
  return draft.options.device.shuffle_lanes() > 0 && func.stages.size() == 2 &&
         func.stages[1].domain.vars.size() == 2 && is_commutative(func) &&
         draft.may_reorder_floats(func.name);
}

// Written out, steps that may or may not hit the same element would each depend on all before.
bool has_steps_that_may_collide(const ir::Func& func) {
  const auto is_symbol = [](const Expr& e) {
    return e.op() >= ir::Op::Param && e.op() <= ir::Op::BufferStride;
  };
  const auto wraps = [&](const Expr& e) {
    return e.op() >= ir::Op::Div && e.op() <= ir::Op::Max && e->variables != 0 &&
           ir::any_node(e, is_symbol);
  };
  for (const ir::Definition& stage : func.stages) {
    for (const Expr& at : stage.args) {
      if (ir::any_node(at, wraps)) return true;
    }
  }
  return false;
}

// Each pass may in turn be a window, as the slices of a cube are.
void factor_windows(Draft& draft, analysis::Estimator& estimate, const std::string& name) {
  const ir::Func& func = draft.func(name);
  const auto axis = rewrite::separable_window(draft.pipeline(), func);
  if (!axis) return;
  const Shape domain = estimate_domain(func.stages[axis->stage].domain, estimate);
  const auto rows = static_cast<double>(domain[axis->var].extent);
  const double both_passes = volume(domain) / rows * static_cast<double>(axis->stride) + rows;
  if (volume(domain) < kLeastGainOfTwoPasses * both_passes ||
      (analysis::as_reduction(func, axis->stage)->rounds() && !draft.may_reorder_floats(name)) ||
      !draft.choices.agree(about(func, "factor_window"), true))
    return;
  factor_windows(draft, estimate, draft.at(name).make("factor_stencil", "rows"));
  factor_windows(draft, estimate, name);
}

VolumeLoops expand_short_updates(Draft& draft, VolumeLoops volume_loops) {
  VolumeLoops last = VolumeLoops::Expanded;
  for (const std::string& name : draft.open_funcs()) {
    const ir::Func& func = draft.func(name);
    if (!func.has_updates() || has_steps_that_may_collide(func)) continue;
    int64_t nodes = 0;
    ir::for_each_node(func.stages.back().values, [&](const Expr&) { ++nodes; });
    const int64_t steps = rewrite::count_update_steps(func).value_or(INT32_MAX);
    // In a loop each step would have a test of its own, and share no loads with the next.
    const bool is_shaped = static_cast<bool>(func.stages.back().domain.predicate);
    if ((steps > kMostExpandedSteps && !is_shaped) || steps * nodes > kMostExpandedNodes) continue;
    const bool has_choice = steps >= kFewestLoopSteps && reads_volume(draft.pipeline(), func);
    const bool can_exchange = has_choice && can_exchange_loops(draft, func);
    if (has_choice)
      last = std::max(last, can_exchange ? VolumeLoops::Exchanged : VolumeLoops::Kept);
    if (can_exchange && volume_loops == VolumeLoops::Exchanged) {
      const Names steps = draft.steps_of(name, 1);
      draft.at(name, 1).reorder({steps[1], steps[0]});
    }
    if (has_choice && volume_loops != VolumeLoops::Expanded) continue;
    if (!has_choice && steps >= kFewestLoopSteps &&
        !draft.choices.agree(about(func, "inline_updates"), true))
      continue;
    draft.at(name).call("inline_updates");
  }
  return last;
}

// Only tables that data indexes: unrolling folds the others.
Names costly_tables(const Draft& draft) {
  std::set<std::string> looked_up;
  for (const ir::Func& func : draft.pipeline().funcs) {
    for (const ir::Definition& stage : func.stages) {
      for (const Expr& call : analysis::calls_in(ir::expressions_of(stage))) {
        const auto is_data = [](const Expr& at) { return at->reads_memory; };
        if (std::any_of(call->args.begin(), call->args.end(), is_data))
          looked_up.insert(call->name);
      }
    }
  }
  Names tables;
  for (const std::string& name : draft.open_funcs()) {
    if (!looked_up.contains(name)) continue;
    const ir::Func& func = draft.func(name);
    double cost = 0;
    bool reads = false;
    ir::for_each_node(func.stages[0].values, [&](const Expr& e) {
      cost += operation_cost(e, draft.options.device.is_gpu());
      reads = reads || e.op() == ir::Op::Call;
    });
    if (cost >= kCheapestFoldedTable && !reads &&
        rewrite::is_constant_func(draft.pipeline(), func) &&
        draft.pipeline().find_output(name) == nullptr && draft.may_reorder_floats(name))
      tables.push_back(name);
  }
  return tables;
}

// OpenCL's constant memory is slow where neighbouring threads read different places.
void fold_tables(Draft& draft) {
  const Names tables =
      draft.options.device.dialect == ir::Dialect::OpenCL ? Names{} : costly_tables(draft);
  if (tables.empty()) return;
  const auto regions = exact_regions(draft.analysed());
  for (const std::string& name : tables) {
    if (!regions.contains(name)) continue;
    std::vector<std::vector<int64_t>> bounds;
    int64_t points = 1;
    for (const analysis::Interval& side : regions.at(name)) {
      const auto first = ir::as_int(side.lo);
      const auto last = ir::as_int(side.hi);
      const int64_t extent = first && last ? *last - *first + 1 : 0;
      points = std::clamp<int64_t>(points * extent, 0, kLargestFoldedTable + 1);
      bounds.push_back({first.value_or(0), extent});
    }
    if (points == 0 || points > kLargestFoldedTable ||
        !draft.choices.agree(about(draft.func(name), "fold_table"), true))
      continue;
    for (size_t d = 0; d < bounds.size(); ++d)
      draft.at(name).call("bound", {draft.func(name).dims[d].var}, bounds[d]);
    draft.at(name).call("fold_table");
  }
}

bool share_a_read(const ir::Func& a, const ir::Func& b) {
  const std::vector<Expr> reads = analysis::calls_in(a.stages[1].values);
  const std::vector<Expr> others = analysis::calls_in(b.stages[1].values);
  return std::any_of(reads.begin(), reads.end(), [&](const Expr& read) {
    return std::any_of(others.begin(), others.end(), [&](const Expr& other) {
      return read->name == other->name && read->args == other->args;
    });
  });
}

// Histograms that are only added up are better counted as one, in parts that suit the device.
void merge_bins(Draft& draft) {
  for (const std::string& name : draft.open_funcs()) {
    for (int stage = 1; stage < std::ssize(draft.func(name).stages); ++stage) {
      const ir::Func* inner =
          rewrite::mergeable_reduction(draft.pipeline(), draft.func(name), stage);
      if (inner != nullptr && inner->stages[1].args != inner->stages[0].args &&
          !draft.is_settled(inner->name) && readers_of(draft.pipeline(), inner->name).size() == 1 &&
          (!inner->type().is_float() || draft.may_reorder_floats(name)) &&
          draft.choices.agree(about(draft.func(name), "merge_reduction"), true)) {
        draft.at(name, stage).call("merge_reduction");
      }
    }
  }
}

// Long reductions over the same data then make one pass through it.
void join_siblings(Draft& draft) {
  Names reductions;
  for (const std::string& name : draft.open_funcs()) {
    const ir::Func& func = draft.func(name);
    if (func.stages.size() == 2 && func.stages[1].args == func.stages[0].args &&
        is_commutative(func) && draft.pipeline().find_output(name) == nullptr) {
      reductions.push_back(name);
    }
  }
  if (reductions.size() < 2) return;
  const auto regions = exact_regions(draft.analysed());
  std::erase_if(reductions, [&](const std::string& name) { return !regions.contains(name); });
  const auto have_one_region = [&](const std::string& a, const std::string& b) {
    return std::equal(regions.at(a).begin(), regions.at(a).end(), regions.at(b).begin(),
                      regions.at(b).end(), [](const auto& one, const auto& other) {
                        return one.lo == other.lo && one.hi == other.hi;
                      });
  };
  for (size_t i = 0; i < reductions.size(); ++i) {
    std::string joined = reductions[i];
    for (size_t j = i + 1; j < reductions.size() && draft.func(joined).tuple_size() < kWidestTuple;
         ++j) {
      const ir::Func& sibling = draft.func(reductions[j]);
      if (!sibling.has_updates() || !draft.func(joined).has_updates() ||
          !have_one_region(reductions[i], sibling.name) ||
          !share_a_read(draft.func(joined), sibling) ||
          !rewrite::can_join(draft.pipeline(), draft.func(joined), sibling) ||
          !draft.choices.agree(about(draft.func(reductions[i]), "join"), true)) {
        continue;
      }
      joined = draft.at(joined).make("join", "joined", {Arg::name(reductions[j])});
    }
  }
}

void simplify_arithmetic(Draft& draft) {
  for (const std::string& name : draft.open_funcs()) {
    const bool may_reorder = draft.may_reorder_floats(name);
    if (const auto type = rewrite::separable_stencil_type(draft.func(name));
        type && (may_reorder || !type->is_float()) &&
        draft.choices.agree(about(draft.func(name), "factor_stencil"), true)) {
      draft.at(name).make("factor_stencil", "rows");
    }
    // A row's share of the work is done once for the whole row.
    const ir::Func& func = draft.func(name);
    if (may_reorder && func.rank() > 1 &&
        rewrite::can_hoist_interpolation(func, func.dims[1].var) &&
        draft.choices.agree(about(func, "hoist_interpolation"), true)) {
      draft.at(name).make("hoist_interpolation", "row", {Arg::name(func.dims[1].var)});
    }
  }
}

}  // namespace

VolumeLoops reshape_algorithm(Draft& draft, analysis::Estimator& estimate,
                              VolumeLoops volume_loops) {
  for (const std::string& name : draft.open_funcs()) factor_windows(draft, estimate, name);
  const VolumeLoops last = expand_short_updates(draft, volume_loops);
  fold_tables(draft);
  merge_bins(draft);
  join_siblings(draft);
  split_reductions(draft, estimate);
  simplify_arithmetic(draft);
  return last;
}

}  // namespace bromide::autoschedule
