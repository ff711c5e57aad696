// Consumers are built first, so the tile that a producer must cover can be read off their loops.
#include <algorithm>
#include <bit>
#include <unordered_map>

#include "analysis/calls.h"
#include "ir/build.h"
#include "lower/async_stages.h"
#include "lower/constant_size.h"
#include "lower/loop_nest.h"
#include "lower/march.h"
#include "lower/passes.h"
#include "lower/sliding_window.h"
#include "support/check.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using analysis::Box;
using analysis::Interval;
using ir::Expr;
using ir::Stmt;
using ir::StmtKind;
using schedule::Level;

// A ring for the longest window that a parameter allows still beats keeping everything.
constexpr int64_t kLongestLooseRing = 1024;

// Finding the calls in a large expression is slow, and most statements are asked many times.
class CallIndex {
 public:
  const std::vector<Expr>& own_calls(const Stmt& s, const std::string& callee) {
    auto [entry, is_new] = calls_.try_emplace(s);
    if (is_new) {
      for (const Expr& call : analysis::calls_in(s->exprs))
        entry->second[call->name].push_back(call);
    }
    static const std::vector<Expr> kNone;
    const auto found = entry->second.find(callee);
    return found == entry->second.end() ? kNone : found->second;
  }

  bool reads(const Stmt& s, const std::string& callee) {
    return ir::any_stmt(s, [&](const Stmt& inner) { return reads_itself(inner, callee); });
  }

  bool reads_itself(const Stmt& s, const std::string& callee) {
    bool any = false;
    for (const Expr& e : s->exprs) any = any || e->reads_memory;
    return any && !own_calls(s, callee).empty();
  }

 private:
  std::unordered_map<Stmt, std::map<std::string, std::vector<Expr>>> calls_;
};

bool matches(const Stmt& s, const Level& level) {
  return s->kind == StmtKind::For && s->label == level.func && s->var == level.var &&
         (level.stage < 0 || level.stage == s->stage);
}

Stmt make_realize(Program& program, const ir::Func& func, std::vector<Expr> shape, Stmt body) {
  return ir::make_stmt({.kind = StmtKind::Realize,
                        .name = func.name,
                        .exprs = std::move(shape),
                        .body = {std::move(body)},
                        .label = func.name,
                        .memory = program.scheduled.funcs.at(func.name).memory});
}

Interval aligned(const Interval& side, int64_t step, analysis::Simplifier& simplify) {
  return {simplify(side.lo / step * step), simplify(side.hi / step * step + (step - 1))};
}

// Puts one Func that is not computed at the root into a nest of its consumers.
class Injector {
 public:
  Injector(Program& program, CallIndex& index, Marches& marches, const ir::Func& func)
      : program_(program),
        simplify_(program.simplify),
        index_(index),
        marches_(marches),
        func_(func),
        schedule_(program.scheduled.funcs.at(func.name)),
        region_(program.regions.at(func.name)) {}

  Stmt inject(const Stmt& s, bool at_level = false) {
    if (!index_.reads(s, func_.name)) return s;
    const bool reads_here = index_.reads_itself(s, func_.name);
    if (is_inline() ? reads_here : at_level && (reads_here || s->kind == StmtKind::For))
      return compute_around(s);
    if (reads_here) refuse_placement(s);
    if (at_level && s->kind == StmtKind::Block) return inject_in_block(s);
    if (const Stmt marched = marches_in(s) ? march(s) : nullptr) return marched;

    path_.push_back(s);
    const bool inside = at_level || (!is_inline() && matches(s, schedule_.compute));
    Stmt result = ir::map_children(s, [&](const Stmt& child) { return inject(child, inside); });
    path_.pop_back();
    if (const auto waiting = stored_outside_.find(s.get()); waiting != stored_outside_.end()) {
      result = make_realize(program_, func_, std::move(waiting->second), result);
      stored_outside_.erase(waiting);
    }
    return result;
  }

 private:
  bool is_inline() const { return schedule_.compute.kind == Level::Kind::Inline; }

  // Only the statements from the first reader to the last need the storage.
  Stmt inject_in_block(const Stmt& block) {
    const auto reads = [&](const Stmt& child) { return index_.reads(child, func_.name); };
    const auto first = std::find_if(block->body.begin(), block->body.end(), reads);
    const auto last = std::find_if(block->body.rbegin(), block->body.rend(), reads).base();
    std::vector<Stmt> body(block->body.begin(), first);
    body.push_back(last - first == 1 ? inject(*first, true)
                                     : compute_around(ir::make_block({first, last})));
    body.insert(body.end(), last, block->body.end());
    return ir::make_block(body);
  }

  [[noreturn]] void refuse_placement(const Stmt& reader) const {
    const Level& level = schedule_.compute;
    std::vector<std::string> legal;
    for (const Stmt& s : path_) {
      if (s->kind == StmtKind::For && s->var != schedule::kOutermost) {
        legal.push_back(concat("compute_at(", s->label, ", ", s->var, ")"));
      }
    }
    legal.emplace_back("compute_root()");
    ir::fail_at(level.location, concat("'", func_.name, "' is computed in the loop '", level.var,
                                       "' of '", level.func, "', but '",
                                       reader->label.empty() ? path_.back()->label : reader->label,
                                       "' reads it outside any such loop. That read is served by: ",
                                       join(legal, ", "), '.'));
  }

  void accumulate(const Stmt& s, analysis::IntervalAnalysis& intervals, bool of_writes, Box& box) {
    if (of_writes && s->kind == StmtKind::Provide) {
      const std::vector<Expr> target(s->exprs.begin(), s->exprs.begin() + s->rank);
      analysis::include(box, intervals.of(target), simplify_);
    } else if (!of_writes && index_.reads_itself(s, func_.name)) {
      for (const Expr& call : index_.own_calls(s, func_.name)) {
        analysis::include(box, intervals.of(call->args), simplify_);
      }
    }
    if (s->kind == StmtKind::For) vary_loop(intervals, s);
    for (const Stmt& child : s->body) accumulate(child, intervals, of_writes, box);
  }

  // Right at its use, a Func can be computed at a loaded coordinate rather than over all of them.
  Box required_by(const Stmt& consumer) {
    for (const bool keeps_calls : {is_inline(), false}) {
      analysis::IntervalAnalysis intervals = program_.values.analysis();
      if (keeps_calls) intervals.keep_calls();
      Box box;
      accumulate(consumer, intervals, false, box);
      std::vector<Expr> ends;
      for (const Interval& side : box) ends.insert(ends.end(), {side.lo, side.hi});
      const auto loadable = [&](const Expr& call) {
        const std::vector<Expr>& own = index_.own_calls(consumer, call->name);
        return call->name != func_.name && std::find(own.begin(), own.end(), call) != own.end();
      };
      const std::vector<Expr> loads = analysis::calls_in(ends);
      if (!keeps_calls || std::all_of(loads.begin(), loads.end(), loadable)) return box;
    }
    return {};
  }

  // Returns whether the tile grew.
  bool regularize(Box& tile, const std::vector<Expr>& known) {
    bool grew = false;
    for (size_t d = 0; d < tile.size(); ++d) {
      const Interval needed = tile[d];
      const Interval& whole = region_.stages.back()[d];
      Interval& side = tile[d];
      const auto limit = side.bounded() ? simplify_.upper_limit(side.hi - side.lo) : std::nullopt;
      const auto whole_limit = simplify_.upper_limit(whole.hi - whole.lo);
      if (!side.bounded() || func_.dims[d].bound_min || (whole_limit && limit > whole_limit))
        side = whole;
      side = {simplify_(analysis::assuming(known, side.lo)),
              simplify_(analysis::assuming(known, side.hi))};
      side = aligned(side, schedule_.storage[d].bounds_alignment, simplify_);
      // An extent that wavers, as it does under a division, is cheaper as a constant.
      const analysis::Range span = simplify_.difference(side.hi, side.lo);
      const bool wavers =
          span.bounded() && span.hi - span.lo <= 2 * schedule_.storage[d].bounds_alignment;
      if (wavers) side.hi = simplify_(side.lo + span.hi);
      grew = grew || side.lo != needed.lo || side.hi != needed.hi;
    }
    return grew;
  }

  // The statements between the store level and here.
  std::span<const Stmt> path_from_store_level() const {
    const Level& store = schedule_.store;
    if (store.kind == Level::Kind::Inline) return {};
    size_t first = 0;
    if (store.kind == Level::Kind::Loop) {
      while (first < path_.size() && !matches(path_[first], store)) ++first;
      if (first++ == path_.size()) {
        ir::fail_at(store.location, concat("'", func_.name, "' is stored in the loop '", store.var,
                                           "' of '", store.func,
                                           "', which is not around the place where it is computed. "
                                           "Store it there or further out."));
      }
    }
    const std::span<const Stmt> between = std::span(path_).subspan(first);
    for (const Stmt& s : between) {
      if (s->kind != StmtKind::For || s->loop == ir::LoopKind::Serial ||
          s->loop == ir::LoopKind::Unrolled)
        continue;
      ir::fail_at(schedule_.compute.location,
                  concat("'", func_.name, "' is stored outside the parallel or vector loop '",
                         s->var, "' of '", s->label,
                         "' and computed inside it, which would race. Store it inside that loop."));
    }
    return between;
  }

  analysis::IntervalAnalysis over(std::span<const Stmt> statements) {
    analysis::IntervalAnalysis intervals = program_.values.analysis();
    for (const Stmt& s : statements) {
      if (s->kind == StmtKind::For) vary_loop(intervals, s);
    }
    return intervals;
  }

  // Each dimension's min, and an extent that the host can work out.
  std::vector<Expr> shape_of(const Box& stored) {
    std::vector<Expr> shape;
    for (size_t d = 0; d < stored.size(); ++d) {
      const Interval& whole = region_.stored[d];
      const Interval& side = stored[d].bounded() ? stored[d] : whole;
      Expr min = side.lo;
      Expr extent = simplify_(side.hi - side.lo + 1);
      if (const auto limit = constant_size(program_, extent)) {
        extent = ir::make_i32(std::max<int64_t>(*limit, 1));
      } else if (!ir::is_uniform(extent)) {
        const Expr largest = over(path_).of(extent).hi;
        min = max(min, whole.lo);
        extent = whole.hi - whole.lo + 1;
        if (largest) extent = ir::min(extent, largest);
      }
      shape.insert(shape.end(), {simplify_(min), simplify_(max(extent, ir::make_i32(1)))});
    }
    return shape;
  }

  // A ring needs no min, and holds one iteration's window.
  std::vector<Expr> sliding_shape(const Box& stored, const Slide& slide,
                                  std::span<const Stmt> loops) {
    analysis::IntervalAnalysis intervals = over(loops);
    Box swept;
    for (const Interval& side : stored)
      swept.push_back({intervals.of(side.lo).lo, intervals.of(side.hi).hi});
    std::vector<Expr> shape = shape_of(swept);
    const Interval& window = stored[slide.dimension];
    const Expr length = window.hi - window.lo + 1;
    const auto limit = simplify_.upper_limit(length);
    const int64_t asked = schedule_.storage[slide.dimension].fold;
    if (!limit || (*limit > kLongestLooseRing && !constant_size(program_, length))) return shape;
    const auto ring = schedule_.async ? async_ring(program_, func_, slide, window, *limit, loops)
                      : asked >= *limit
                          ? asked
                          : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(*limit)));
    if (ring < ir::as_int(shape[2 * slide.dimension + 1]).value_or(INT32_MAX)) {
      shape[2 * slide.dimension] = ir::make(ir::Op::Undef, Int(32), {});
      shape[2 * slide.dimension + 1] = ir::make_i32(ring);
    }
    return shape;
  }

  // What `consumer` needs of the Func, and under which condition.
  std::pair<Production, Expr> production_for(const Stmt& consumer) {
    Production production;
    std::vector<Expr> needed_if = region_.conditions;
    for (const Stmt& s : path_) {
      if (s->kind != StmtKind::If) continue;
      for (const Expr& condition : ir::conjuncts(s->exprs[0])) {
        std::erase(needed_if, condition);
        if (s->guard == ir::Guard::Specialization) production.known.push_back(condition);
      }
    }
    Box tile = required_by(consumer);
    const bool grew = regularize(tile, production.known);
    production.needs_clipping = grew || !is_inline() || consumer->kind != StmtKind::Provide;
    production.tile = regions_for(tile);
    return {production, simplify_(analysis::assuming(production.known, ir::all_of(needed_if)))};
  }

  bool marches_in(const Stmt& s) const {
    return schedule_.marches && !is_inline() && matches(s, schedule_.compute) &&
           schedule_.store.kind == Level::Kind::Inline && !schedule_.async;
  }

  // Null if the Func has no window in this loop.
  Stmt march(const Stmt& original) {
    const auto window =
        marches_.find_window(func_, production_for(original->body[0]).first.tile.stored, original);
    if (!window) return nullptr;
    const Stmt loop = marches_.started_early(original, *window);
    const auto [production, needed] = production_for(loop->body[0]);
    const auto moved = marches_.find_window(func_, production.tile.stored, loop);
    if (!moved || moved->step != window->step || moved->extent != window->extent) return nullptr;
    const auto [fill, shift] = marches_.step_of(func_, production, *window, loop);
    const Stmt body = after_last_reader(loop->body[0], shift, loop->name,
                                        [&](const Stmt& s) { return index_.reads(s, func_.name); });
    ir::StmtNode realize =
        *realized(production.tile.stored, fill, ir::make_block({ir::make_if(needed, fill), body}));
    realize.carries = true;
    return ir::with_body(loop, {ir::make_stmt(std::move(realize))});
  }

  Stmt compute_around(const Stmt& consumer) {
    auto [production, needed] = production_for(consumer);
    const Box stored = production.tile.stored;
    const std::span<const Stmt> between = path_from_store_level();
    const auto slide = find_slide(program_, func_, stored, between);
    production.may_round_up = !slide;
    for (Box& stage : production.tile.stages) {
      if (slide) stage[slide->dimension].lo = slide->first_new;
    }
    const Stmt produce = build_production(program_, func_, production);
    const Stmt both = ir::make_block({ir::make_if(needed, produce), consumer});
    if (slide && stored_outside_
                     .emplace(between[slide->loop].get(),
                              sliding_shape(stored, *slide, between.subspan(slide->loop)))
                     .second) {
      return both;
    }
    internal_check(!slide, "a Func slides twice in one loop");
    return realized(stored, produce, both);
  }

  Stmt realized(Box stored, const Stmt& produce, const Stmt& body) {
    analysis::IntervalAnalysis intervals = program_.values.analysis();
    intervals.keep_calls();
    // Only the pure stage rounds its tails up.
    accumulate(pure_stage_of(produce), intervals, true, stored);
    return make_realize(program_, func_, shape_of(stored), body);
  }

  static Stmt pure_stage_of(const Stmt& produce) {
    return ir::rewrite_stmts(produce, [](const Stmt& s) {
      return s->kind == StmtKind::Provide && s->stage > 0 ? ir::make_block({}) : s;
    });
  }

  // Where an update's reach is unknown within the tile, the whole region stands in.
  analysis::StageRegions regions_for(const Box& tile) {
    analysis::StageRegions regions =
        analysis::stage_regions(func_, tile, program_.values, simplify_);
    for (size_t d = 0; d < tile.size(); ++d) {
      if (!regions.stored[d].bounded()) regions.stored[d] = region_.stored[d];
      for (size_t k = 0; k < regions.stages.size(); ++k) {
        if (!regions.stages[k][d].bounded()) regions.stages[k][d] = region_.stages[k][d];
      }
    }
    return regions;
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  CallIndex& index_;
  Marches& marches_;
  const ir::Func& func_;
  const schedule::FuncSchedule& schedule_;
  const Region& region_;
  std::vector<Stmt> path_;
  std::map<const ir::StmtNode*, std::vector<Expr>> stored_outside_;
};

struct RootNest {
  const ir::Func* func = nullptr;
  Stmt loops;
  std::vector<Expr> shape;
  std::set<std::string> reads;
};

RootNest build_root(Program& program, const ir::Func& func) {
  const Region& region = program.regions.at(func.name);
  const schedule::FuncSchedule& schedule = program.scheduled.funcs.at(func.name);
  if (schedule.store.kind == Level::Kind::Loop) {
    ir::fail_at(schedule.store.location,
                concat("'", func.name,
                       "' is computed at the root, so it cannot be stored "
                       "inside a loop. Remove store_at(), or add a compute_at()."));
  }
  const bool is_output = program.pipeline.find_output(func.name) != nullptr;
  Production production{.tile = region};
  RootNest nest{.func = &func};
  const Expr needed = ir::all_of(region.conditions);
  for (size_t d = 0; d < region.stored.size() && !is_output; ++d) {
    const int64_t step = schedule.storage[d].bounds_alignment;
    production.needs_clipping = production.needs_clipping || step > 1;
    for (Box& stage : production.tile.stages) stage[d] = aligned(stage[d], step, program.simplify);
    const Interval side = aligned(region.stored[d], step, program.simplify);
    nest.shape.insert(nest.shape.end(), {side.lo, program.simplify(side.hi - side.lo + 1)});
  }
  nest.loops = ir::make_if(needed, build_production(program, func, production));
  nest.reads = analysis::callees(func);
  return nest;
}

}  // namespace

void build_loops(Program& program) {
  CallIndex index;
  Marches marches(program);
  std::vector<RootNest> nests;  // consumers first
  for (auto func = program.pipeline.funcs.rbegin(); func != program.pipeline.funcs.rend(); ++func) {
    if (program.scheduled.funcs.at(func->name).compute.kind == Level::Kind::Root) {
      nests.push_back(build_root(program, *func));
      continue;
    }
    for (RootNest& nest : nests) {
      if (!nest.reads.contains(func->name)) continue;
      nest.loops = Injector(program, index, marches, *func).inject(nest.loops);
      nest.reads.merge(analysis::callees(*func));
    }
  }
  std::vector<Stmt> in_order;
  for (auto nest = nests.rbegin(); nest != nests.rend(); ++nest) in_order.push_back(nest->loops);
  program.body = ir::make_block(in_order);
  for (const RootNest& nest : nests) {
    if (program.pipeline.find_output(nest.func->name) != nullptr) continue;
    program.body = make_realize(program, *nest.func, nest.shape, program.body);
  }
}

}  // namespace bromide::lower
