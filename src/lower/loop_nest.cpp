#include "lower/loop_nest.h"

#include "analysis/reduction.h"
#include "ir/build.h"
#include "ir/print.h"
#include "lower/branches.h"
#include "lower/constant_size.h"
#include "rewrite/edit.h"
#include "schedule/split_variables.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using analysis::Box;
using ir::Expr;
using ir::Guard;
using ir::LoopKind;
using ir::Stmt;
using schedule::Split;
using schedule::Tail;

constexpr int64_t kLongestUnrolledLoop = 4096;

class NestBuilder {
 public:
  NestBuilder(Program& program, const ir::Func& func, int stage, const Branch& branch,
              const Production& production)
      : program_(program),
        simplify_(program.simplify),
        func_(func),
        stage_(stage),
        definition_(branch.definition),
        schedule_(*branch.schedule),
        production_(production),
        known_(production.known) {
    known_.insert(known_.end(), branch.conditions.begin(), branch.conditions.end());
  }

  Stmt build() {
    find_extents();
    make_counters();
    for (auto split = schedule_.splits.rbegin(); split != schedule_.splits.rend(); ++split)
      undo(*split);
    bind_coordinates();
    Stmt body = make_provide();
    for (size_t level = 0; level <= loops_.size(); ++level) {
      for (auto guard = guards_.rbegin(); guard != guards_.rend(); ++guard) {
        if (guard->level == level) body = ir::make_if(guard->condition, body, nullptr, guard->kind);
      }
      if (level == loops_.size()) break;
      loops_[level].body = {body};
      body = ir::make_stmt(loops_[level]);
    }
    return body;
  }

 private:
  // How far a variable is from its first value: plainly, and with spans for bounds inference.
  struct Offset {
    Expr plain, spanned;
  };
  struct PlacedGuard {
    Expr condition;
    Guard kind;
    size_t level;  // the number of loops inside it
  };

  Expr here(const Expr& e) const { return simplify_(analysis::assuming(known_, e)); }

  void find_extents() {
    const Box& tile = production_.tile.stages[stage_];
    for (int d = 0; d < func_.rank(); ++d) {
      if (!func_.is_pure_dim(stage_, d)) continue;
      const int id = schedule_.originals.at(func_.dims[d].var);
      firsts_[id] = here(tile[d].lo);
      extents_[id] = here(tile[d].hi - tile[d].lo + 1);
    }
    for (const ir::DomainVar& var : definition_.domain.vars) {
      firsts_[schedule_.originals.at(var.name)] = var.min;
      extents_[schedule_.originals.at(var.name)] = var.extent;
    }
    extents_[schedule_.originals.at(schedule::kOutermost)] = ir::make_i32(1);
    for (Split split : schedule_.splits) {
      if (!split.is_fuse) split.factor = checked_factor(here(split.factor));
      schedule::derive_extents({split}, extents_, simplify_);
    }
  }

  Expr checked_factor(const Expr& factor) {
    const Expr one = ir::make_i32(1);
    const Expr runs =
        ir::both(ir::all_of(known_), ir::all_of(program_.regions.at(func_.name).conditions));
    program_.check(ir::either(ir::negation(runs), ir::le(one, factor)))
        << concat("a loop of '", func_.name, "' is split by ") << factor
        << ". The factor must be positive.";
    return simplify_(max(factor, one));
  }

  LoopKind kind_on_device(LoopKind kind) const {
    if (program_.options.device.is_gpu()) return kind;
    return kind == LoopKind::GpuBlock    ? LoopKind::Parallel
           : kind == LoopKind::GpuThread ? LoopKind::Serial
                                         : kind;
  }

  void make_counters() {
    for (const schedule::Loop& loop : schedule_.loops) {
      LoopKind kind = kind_on_device(loop.kind);
      const Expr& exact = extents_.at(loop.id);
      bool expands = kind == LoopKind::Unrolled || kind == LoopKind::Vector;
      auto limit = constant_size(program_, exact);
      if (expands && !limit && simplify_.proves(ir::le(exact, ir::make_i32(kLongestUnrolledLoop))))
        limit = simplify_.upper_limit(exact);
      // A tile's extent may be a constant that is merely beyond proof here.
      if (expands && !limit &&
          program_.scheduled.funcs.at(func_.name).compute.kind != schedule::Level::Kind::Root) {
        kind = LoopKind::Serial;
        expands = false;
      }
      if (expands && (!limit || *limit > kLongestUnrolledLoop)) {
        ir::fail_at(loop.location,
                    concat("'", loop.name, "' of '", func_.name, "' cannot be ",
                           kind == LoopKind::Vector ? "vectorized" : "unrolled", ": its extent, ",
                           ir::to_string(exact), ", is not a constant of at most ",
                           kLongestUnrolledLoop, ". Split it by a constant, or bound() it."));
      }
      const Expr extent =
          limit && (expands || kind == LoopKind::GpuThread) ? ir::make_i32(*limit) : exact;
      const Expr counter = program_.counter(concat(func_.name, '.', loop.name), extent);
      loops_.push_back({.kind = ir::StmtKind::For,
                        .name = counter->name,
                        .exprs = {extent},
                        .label = func_.name,
                        .var = loop.name,
                        .stage = stage_,
                        .loop = kind,
                        .lanes = loop.lanes,
                        .block_size = schedule_.block_size,
                        .carries = schedule_.is_parallel_scan && !loop.independent});
      offsets_[loop.id] = {simplify_(counter), simplify_(counter)};
      if (extent != exact) limit_to_extent(loop.id, loop.reduces);
      runs_at_once_ = runs_at_once_ ||
                      (!loop.independent && kind != LoopKind::Serial && kind != LoopKind::Unrolled);
    }
  }

  // Guards go as far out as their variables allow.
  void add_guard(const Expr& condition, Guard kind) {
    const Expr simple = simplify_(condition);
    size_t level = 0;
    const bool movable = !simple->reads_memory && host_can_compute_all(simple);
    while (movable && level < loops_.size() && !ir::uses_var(simple, loops_[level].name)) ++level;
    guards_.push_back({simple, kind, level});
  }

  Expr spanning(const Expr& value, const analysis::Interval& covered) const {
    for (auto loop = loops_.rbegin(); loop != loops_.rend(); ++loop) {
      if (ir::uses_var(value, loop->name)) return analysis::make_span(value, covered, loop->name);
    }
    return value;
  }

  void limit_to_extent(int id, bool reduces) {
    Offset& offset = offsets_.at(id);
    const Expr inside = simplify_(ir::lt(offset.plain, extents_.at(id)));
    if (ir::is_const(inside, 1)) return;
    add_guard(inside, reduces ? Guard::Logic : Guard::Tail);
    offset.spanned = spanning(offset.spanned, {ir::make_i32(0), simplify_(extents_.at(id) - 1)});
  }

  Tail tail_of(const Split& split) const {
    const bool may_round_up = production_.may_round_up && stage_ == 0;
    if (split.tail == Tail::RoundUp && !may_round_up) return Tail::Guard;
    if (split.tail != Tail::Auto) return split.tail;
    bool vectorized = false;
    for (const ir::StmtNode& loop : loops_) {
      vectorized = vectorized || (loop.loop == LoopKind::Vector &&
                                  ir::make_var(loop.name) == offsets_.at(split.inner).plain);
    }
    if (!vectorized || stage_ > 0) return Tail::Guard;
    // A CPU does not mind an unaligned last vector; a GPU prefers an aligned one that overshoots.
    if (!program_.options.device.is_gpu()) return Tail::ShiftInwards;
    return may_round_up && ir::as_int(extents_.at(split.whole)) ? Tail::RoundUp : Tail::Guard;
  }

  // Returns whether the caller must make the extent a multiple of the factor.
  bool check_named_tail(const Split& split, const Expr& extent, const Expr& factor) {
    const bool is_named = split.tail == Tail::RoundUp || split.tail == Tail::ShiftInwards;
    if (!is_named || !program_.options.check_output_tails || !firsts_.contains(split.whole) ||
        program_.pipeline.find_output(func_.name) == nullptr) {
      return false;
    }
    const bool rounds = split.tail == Tail::RoundUp;
    const Expr runs =
        ir::both(ir::all_of(known_), ir::all_of(program_.regions.at(func_.name).conditions));
    const Expr suits = rounds ? ir::eq(extent % factor, ir::make_i32(0)) : ir::le(factor, extent);
    program_.check(ir::either(ir::negation(runs), suits))
        << concat("output '", func_.name, "' has an extent of ") << extent << ", but its split by "
        << factor
        << (rounds ? " with TailStrategy::RoundUp needs a multiple of that"
                   : " with TailStrategy::ShiftInwards needs at least that")
        << ". Leave the tail strategy out, or use GuardWithIf.";
    return rounds;
  }

  void undo(const Split& split) {
    const Expr zero = ir::make_i32(0);
    if (split.is_fuse) {
      const Offset whole = offsets_.at(split.whole);
      const Expr row = max(extents_.at(split.inner), ir::make_i32(1));
      offsets_[split.inner] = {simplify_(whole.plain % row), simplify_(whole.spanned % row)};
      offsets_[split.outer] = {simplify_(whole.plain / row), simplify_(whole.spanned / row)};
      return;
    }
    const Expr& extent = extents_.at(split.whole);
    const Expr& factor = extents_.at(split.inner);
    const bool divides =
        check_named_tail(split, extent, factor) || simplify_.proves(ir::eq(extent % factor, zero));
    const Tail tail = tail_of(split);
    const auto joined = [&](Expr Offset::* form) {
      Expr base = offsets_.at(split.outer).*form * factor;
      if (tail == Tail::ShiftInwards && !divides) base = min(base, max(extent - factor, zero));
      return simplify_(base + offsets_.at(split.inner).*form);
    };
    offsets_[split.whole] = {joined(&Offset::plain), joined(&Offset::spanned)};
    if (divides) return;
    if (tail == Tail::RoundUp) {
      overshoots_ = true;
    } else {
      limit_to_extent(split.whole, split.reduces);
    }
  }

  void bind_coordinates() {
    for (const auto& [name, id] : schedule_.originals) {
      if (!firsts_.contains(id)) continue;
      const Expr& first = firsts_.at(id);
      const Expr position = simplify_(first + offsets_.at(id).spanned);
      plain_[name] = simplify_(first + offsets_.at(id).plain);
      // A tile's start and extent may vary together, which only their sum shows.
      const bool is_simple = ir::as_int(extents_.at(id)) && schedule_.splits.empty();
      spanned_[name] = overshoots_ || is_simple
                           ? position
                           : spanning(position, {first, simplify_(first + extents_.at(id) - 1)});
    }
    const Box& region = program_.regions.at(func_.name).stages[stage_];
    for (int d = 0; d < func_.rank() && (production_.needs_clipping || overshoots_); ++d) {
      if (!func_.is_pure_dim(stage_, d)) continue;
      const Expr& position = plain_.at(func_.dims[d].var);
      add_guard(ir::le(here(region[d].lo), position), Guard::Region);
      add_guard(ir::le(position, here(region[d].hi)), Guard::Region);
    }
  }

  Stmt make_provide() {
    ir::Substitution plain(plain_);
    ir::Substitution spanned(spanned_);
    for (const Expr& condition : ir::conjuncts(definition_.domain.predicate)) {
      add_guard(condition->reads_memory ? spanned(condition) : plain(condition), Guard::Logic);
    }
    ir::StmtNode provide{.kind = ir::StmtKind::Provide,
                         .name = func_.name,
                         .exprs = definition_.args,
                         .label = func_.name,
                         .stage = stage_,
                         .rank = func_.rank(),
                         .atomic = schedule_.atomic && runs_at_once_};
    const std::vector<Expr> values = provide.atomic ? atomic_values() : definition_.values;
    provide.exprs.insert(provide.exprs.end(), values.begin(), values.end());
    for (Expr& e : provide.exprs) e = simplify_(spanned(e));
    return ir::make_stmt(std::move(provide));
  }

  // (old + a) + b becomes old + (a + b), which one instruction can do.
  std::vector<Expr> atomic_values() const {
    const ir::Func alone{func_.name, func_.dims, {func_.stages[0], definition_}};
    const auto reduction = analysis::as_reduction(alone, 1);
    if (!reduction) return definition_.values;
    return reduction->combine(rewrite::call(func_, definition_.args), reduction->terms);
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  const ir::Func& func_;
  int stage_;
  const ir::Definition& definition_;
  const schedule::StageSchedule& schedule_;
  const Production& production_;
  std::vector<Expr> known_;

  schedule::ById firsts_, extents_;
  std::map<int, Offset> offsets_;
  std::vector<ir::StmtNode> loops_;  // innermost first
  std::vector<PlacedGuard> guards_;
  ir::Bindings plain_, spanned_;
  bool overshoots_ = false;
  bool runs_at_once_ = false;
};

}  // namespace

Stmt build_production(Program& program, const ir::Func& func, const Production& production) {
  std::vector<Stmt> stages;
  for (int stage = 0; stage < static_cast<int>(func.stages.size()); ++stage) {
    for (const Branch& branch : branches_of(program, func, stage, production.known)) {
      const Expr runs =
          ir::all_of(analysis::domain_conditions(branch.definition.domain, program.simplify));
      if (!branch.schedule->failure.empty() || ir::is_const(runs, 0)) continue;
      const Stmt nest = NestBuilder(program, func, stage, branch, production).build();
      stages.push_back(
          ir::make_if(ir::all_of(branch.conditions), nest, nullptr, Guard::Specialization));
    }
  }
  return ir::make_block(stages);
}

}  // namespace bromide::lower
