#include "lower/interior.h"

#include <algorithm>

#include "ir/build.h"
#include "lower/accesses.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

// Interval analysis is exact for these, on the host and on every device.
bool is_integer_arithmetic(const Expr& root) {
  return !root->reads_memory && root.type() == Int(32) && !ir::any_node(root, [](const Expr& e) {
    return e.type().is_float() || !analysis::host_can_compute(e.op());
  });
}

class Finder {
 public:
  Finder(Program& program, Tests tests)
      : program_(program),
        simplify_(program.simplify),
        intervals_(program.simplify),
        within_thread_(program.simplify),
        tests_(tests) {}

  Interior run(const Stmt& tile) {
    Interior interior{.body = program_.simplified(visit(tile)), .loops_involved = involved_};
    std::vector<Expr> conditions;
    for (const Limit& limit : limits_)
      conditions.push_back(ir::le(limit.sum, ir::make_i32(-limit.offset)));
    interior.condition = simplify_(ir::all_of(conditions));
    return interior;
  }

 private:
  struct Limit {  // sum + offset <= 0
    Expr sum;
    int64_t offset = 0;
  };

  // The loop as far as its lanes are used, around what those do. Null if none is idle.
  static Stmt without_idle_lanes(const Stmt& loop) {
    const Stmt& guard = loop->body[0];
    if (!loop->lanes || guard->kind != StmtKind::If || guard->body.size() != 1) return nullptr;
    const Expr& used = guard->exprs[0];
    if (used.op() != Op::Lt || used[0] != ir::make_var(loop->name) || !ir::as_int(used[1]))
      return nullptr;
    ir::StmtNode busy = *loop;
    busy.exprs = {used[1]};
    busy.body = guard->body;
    return ir::make_stmt(std::move(busy));
  }

  Stmt visit(const Stmt& s) {
    if (const Stmt busy = s->kind == StmtKind::For ? without_idle_lanes(s) : nullptr)
      return ir::with_body(s, {ir::with_body(s->body[0], visit(busy)->body)});
    if (s->kind == StmtKind::For) {
      vary_loop(intervals_, s);
      if (s->loop != ir::LoopKind::GpuThread || tests_ != Tests::GuardsByThread)
        vary_loop(within_thread_, s);
      loops_.insert(s->name);
      const bool is_along_row =
          s->loop == ir::LoopKind::Vector ||
          (s->loop == ir::LoopKind::GpuThread && !ir::has_loop(s->body[0], s->loop));
      if (is_along_row && tests_ == Tests::AcrossRows) undecided_.insert(s->name);
      return ir::with_body(s, {visit(s->body[0])});
    }
    Stmt result = ir::map_own_exprs(s, [&](const Expr& e) { return in_value(e); });
    if (s->kind == StmtKind::Provide) {
      Coordinates target = target_of(result);
      for (Expr& position : target) position = in_coordinate(position);
      return with_target(result, target);
    }
    const bool decidable =
        s->guard == ir::Guard::Tail || s->guard == ir::Guard::Region || tests_ == Tests::AllGuards;
    if (s->kind == StmtKind::If && decidable && s->body.size() == 1 &&
        assume(result->exprs[0], true)) {
      return visit(s->body[0]);
    }
    return ir::map_children(result, [&](const Stmt& child) { return visit(child); });
  }

  Expr in_value(const Expr& root) {
    const auto rule = [&](const Expr& e) {
      if (e.op() == Op::Select && e[1].op() == Op::Likely && assume(e[0], false)) return e[1][0];
      if (e.op() == Op::Select && e[2].op() == Op::Likely && assume(ir::negation(e[0]), false))
        return e[2][0];
      if (e.op() != Op::Call) return e;
      Coordinates at = e->args;
      for (Expr& position : at) position = in_coordinate(position);
      return ir::with_args(e, std::move(at));
    };
    return ir::rewrite(root, rule, values_);
  }

  // A clamp of a moving coordinate to a fixed limit is taken to be a boundary condition.
  Expr in_coordinate(const Expr& root) {
    const auto rule = [&](const Expr& e) {
      if ((e.op() != Op::Min && e.op() != Op::Max) || !ir::is_uniform(e[1]) || e->reads_memory)
        return e;
      return assume(e.op() == Op::Min ? ir::le(e[0], e[1]) : ir::le(e[1], e[0]), false) ? e[0] : e;
    };
    return root->reads_memory ? root : ir::rewrite(root, rule, coordinates_);
  }

  // Adds what makes `condition` hold all over the tile, unless that can never be.
  bool assume(const Expr& condition, bool is_guard) {
    std::vector<Limit> needed;
    std::set<std::string> involved;
    for (const Expr& part : ir::conjuncts(simplify_(condition))) {
      if ((part.op() != Op::Lt && part.op() != Op::Le) || part[0].type() != Int(32)) return false;
      const Expr excess = simplify_(part[0] - part[1] + (part.op() == Op::Lt ? 1 : 0));
      if (!is_integer_arithmetic(excess)) return false;
      ir::for_each_node(excess, [&](const Expr& e) {
        if (e.op() == Op::Var && loops_.contains(e->name)) involved.insert(e->name);
      });
      const auto is_used = [&](const std::string& loop) { return involved.contains(loop); };
      if (std::ranges::any_of(undecided_, is_used)) return false;
      const Expr worst = (is_guard ? within_thread_ : intervals_).of(excess).hi;
      if (!worst || simplify_.range(worst).lo > 0) return false;
      const analysis::Linear& form = simplify_.linear(worst);
      if (!form.fits(Int(32))) return false;
      if (contradicts_others(form)) return false;
      if (simplify_.range(worst).hi > 0) needed.push_back({form.variable_part(), form.constant});
    }
    if (involved.empty() && !is_guard) return false;
    involved_.merge(involved);
    for (const Limit& limit : needed) add(limit);
    return true;
  }

  // An interior that no tile is in would be dead code, and leave all the work to the border's.
  bool contradicts_others(const analysis::Linear& added) {
    return std::ranges::any_of(limits_, [&](const Limit& limit) {
      const analysis::Linear other = simplify_.linear(limit.sum).plus({.constant = limit.offset});
      for (const auto& [atom, scale] : added.terms) {
        const int64_t opposite = other.scale_of(atom);
        if (opposite == 0 || (opposite < 0) == (scale < 0)) continue;
        // Neither is positive, so nor is the sum in which this term cancels.
        return simplify_.range(added.times(std::abs(opposite)).plus(other, std::abs(scale))).lo > 0;
      }
      return false;
    });
  }

  void add(const Limit& added) {
    for (Limit& limit : limits_) {
      if (limit.sum != added.sum) continue;
      limit.offset = std::max(limit.offset, added.offset);
      return;
    }
    limits_.push_back(added);
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  analysis::IntervalAnalysis intervals_, within_thread_;
  Tests tests_;
  std::set<std::string> loops_, involved_, undecided_;
  std::vector<Limit> limits_;
  ir::ExprMap<Expr> values_, coordinates_;
};

}  // namespace

Interior find_interior(Program& program, const Stmt& tile, Tests tests) {
  if (program.options.compact && ir::has_loop(tile, ir::LoopKind::GpuThread))
    return {.condition = ir::make_bool(false), .body = ir::make_block({})};
  return Finder(program, tests).run(tile);
}

}  // namespace bromide::lower
