#include "lower/accesses.h"
#include "lower/passes.h"
#include "lower/sink_loop.h"

namespace bromide::lower {
namespace {

using ir::LoopKind;
using ir::Stmt;
using ir::StmtKind;

bool is_straight(const Stmt& s) {
  return !ir::any_stmt(s, [](const Stmt& inner) {
    const bool expands = inner->loop == LoopKind::Unrolled || inner->loop == LoopKind::Vector;
    return inner->kind == StmtKind::Realize || (inner->kind == StmtKind::For && !expands);
  });
}

bool must_run_in_turn(const Stmt& s) {
  if (s->atomic) return true;
  for (const ir::Expr& e : s->exprs) {
    if (ir::any_node(e, [](const ir::Expr& node) { return node.op() == ir::Op::Print; }))
      return true;
  }
  return false;
}

}  // namespace

void sink_vector_loops(Program& program) {
  const Stmt sunk = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    if (!s->is_loop(LoopKind::Vector)) return s;
    const Stmt result = sink_loop(program, s, &is_straight);
    return result ? result : with_loop_kind(s, LoopKind::Serial);
  });
  program.body = ir::rewrite_stmts(sunk, [](const Stmt& s) {
    const bool expands =
        s->is_loop(LoopKind::Vector) &&
        (ir::has_loop(s->body[0], LoopKind::Vector) || ir::any_stmt(s, &must_run_in_turn));
    return expands ? with_loop_kind(s, LoopKind::Unrolled) : s;
  });
}

}  // namespace bromide::lower
