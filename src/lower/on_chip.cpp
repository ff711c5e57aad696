#include "lower/on_chip.h"

#include <algorithm>

#include "ir/build.h"
#include "lower/accesses.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

bool is_region_guard(const Stmt& s) {
  return s->kind == StmtKind::If && s->guard == ir::Guard::Region;
}

class Checker {
 public:
  explicit Checker(Program& program) : program_(program), simplify_(program.simplify) {}

  bool is_safe(const Stmt& s) {
    if (s->kind == StmtKind::Provide) return is_safe_provide(s);
    if (std::any_of(s->exprs.begin(), s->exprs.end(),
                    [](const Expr& e) { return e->reads_memory; }))
      return false;
    const size_t outer = slack_.size();
    if (s->kind == StmtKind::If && s->body.size() == 1) {
      for (const Expr& part : ir::conjuncts(s->exprs[0])) {
        if (part.op() == Op::Lt && part[0].type() == Int(32))
          slack_.push_back(part[1] - part[0] - 1);
      }
    }
    const bool safe = std::all_of(s->body.begin(), s->body.end(),
                                  [&](const Stmt& child) { return is_safe(child); });
    slack_.resize(outer);
    return safe;
  }

 private:
  bool is_safe_provide(const Stmt& s) {
    bool safe = is_inside(s->name, target_of(s));
    ir::for_each_node(s->exprs, [&](const Expr& e) {
      safe = safe && e.op() != Op::Print && (e.op() != Op::Call || is_inside(e->name, e->args));
    });
    return safe;
  }

  bool is_inside(const std::string& name, const Coordinates& at) {
    const Storage& storage = program_.storage.at(name);
    if (storage.memory == ir::Memory::Global) return false;
    for (size_t d = 0; d < at.size(); ++d) {
      const Expr& extent = storage.extents[d];
      const auto is_below = [&](const Expr& slack) {
        return simplify_.proves(ir::lt(at[d] + slack, extent));
      };
      if (simplify_.range(at[d]).lo < 0 ||
          (!is_below(ir::make_i32(0)) && std::none_of(slack_.begin(), slack_.end(), is_below)))
        return false;
    }
    return true;
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  std::vector<Expr> slack_;  // what the guards that stay keep from being negative
};

// Idle lanes may as well fill their own registers, from the last busy lane's shared elements.
Stmt with_all_lanes_busy(Program& program, const Stmt& phase) {
  LoopNest nest = peel_loops(phase, ir::LoopKind::GpuThread);
  const Stmt& guard = nest.body;
  const Expr lane = ir::make_var(nest.loops.back()->name);
  if (!nest.loops.back()->lanes || guard->kind != StmtKind::If || guard->guard != ir::Guard::Tail ||
      guard->exprs[0].op() != Op::Lt || guard->exprs[0][0] != lane ||
      !ir::as_int(guard->exprs[0][1]) || ir::any_stmt(guard, [&](const Stmt& s) {
        return s->kind == StmtKind::Provide && !program.storage.at(s->name).is_in_lanes;
      })) {
    return phase;
  }
  ir::Substitution busy({{lane->name, min(lane, guard->exprs[0][1] - 1)}});
  nest.body = ir::rewrite_exprs(guard->body[0], [&](const Expr& e) {
    const bool is_shared = e.op() == Op::Call && !program.storage.at(e->name).is_in_lanes;
    return is_shared ? program.simplify(busy(e)) : e;
  });
  return nest.rebuilt();
}

}  // namespace

Stmt without_border(Program& program, const Stmt& phase) {
  const Stmt bare =
      ir::rewrite_stmts(phase, [](const Stmt& s) { return is_region_guard(s) ? s->body[0] : s; });
  if (!bare->is_loop(ir::LoopKind::GpuThread) || !Checker(program).is_safe(bare)) return phase;
  const Stmt busy = with_all_lanes_busy(program, bare);
  return busy == bare || Checker(program).is_safe(busy) ? busy : bare;
}

}  // namespace bromide::lower
