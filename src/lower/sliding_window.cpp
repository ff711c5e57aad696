#include "lower/sliding_window.h"

#include "ir/build.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

bool depends_on(const analysis::Interval& side, const std::string& var) {
  return ir::uses_var(side.lo, var) || ir::uses_var(side.hi, var);
}

// Sliding takes the previous iteration's values for granted, so it must have got as far as this
// one.
bool previous_got_past(Program& program, const Stmt& s, const std::string& var,
                       ir::Substitution& previous) {
  if (s->kind != StmtKind::For && s->kind != StmtKind::If) return true;
  const Expr& control = s->exprs[0];
  if (control->reads_memory) return false;
  if (!ir::uses_var(control, var)) return true;
  if (control.op() != ir::Op::Lt && control.op() != ir::Op::Le) return false;
  const Expr excess = control[0] - control[1];
  return control[0].type() == Int(32) && program.simplify.proves(ir::le(previous(excess), excess));
}

std::optional<size_t> only_moving_dimension(const ir::Func& func, const analysis::Box& tile,
                                            const std::string& var) {
  std::optional<size_t> found;
  for (size_t d = 0; d < tile.size(); ++d) {
    if (!depends_on(tile[d], var)) continue;
    if (found) return std::nullopt;
    found = d;
  }
  for (size_t stage = 0; found && stage < func.stages.size(); ++stage) {
    if (!func.is_pure_dim(static_cast<int>(stage), static_cast<int>(*found))) return std::nullopt;
  }
  return found;
}

}  // namespace

std::optional<Slide> find_slide(Program& program, const ir::Func& func, const analysis::Box& tile,
                                std::span<const Stmt> path) {
  // The outermost loop that works saves the most.
  for (size_t position = 0; position < path.size(); ++position) {
    const Stmt& loop = path[position];
    if (!loop->is_loop(ir::LoopKind::Serial) && !loop->is_loop(ir::LoopKind::Unrolled)) continue;
    const auto dimension = only_moving_dimension(func, tile, loop->name);
    if (!dimension) continue;
    const analysis::Interval& side = tile[*dimension];
    const Expr counter = ir::make_var(loop->name);
    ir::Substitution previous({{loop->name, counter - 1}});
    bool slides = true;
    for (const Stmt& inner : path.subspan(position + 1)) {
      slides = slides && previous_got_past(program, inner, loop->name, previous);
      if (inner->kind == StmtKind::For && !ir::is_const(inner->exprs[0], 1)) {
        slides = slides && !depends_on(side, inner->name);
      }
    }
    if (!slides || program.simplify.proves(ir::lt(previous(side.hi), side.lo))) continue;
    const Expr continues =
        ir::both(ir::lt(ir::make_i32(0), counter), ir::le(previous(side.lo), side.lo));
    const Expr first_new = ir::select(continues, max(side.lo, previous(side.hi) + 1), side.lo);
    return Slide{position, *dimension, program.simplify(first_new)};
  }
  return std::nullopt;
}

}  // namespace bromide::lower
