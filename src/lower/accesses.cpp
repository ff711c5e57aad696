#include "lower/accesses.h"

namespace bromide::lower {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

Coordinates target_of(const Stmt& provide) {
  return {provide->exprs.begin(), provide->exprs.begin() + provide->rank};
}

Stmt with_target(const Stmt& provide, const Coordinates& target) {
  ir::StmtNode node = *provide;
  node.exprs = target;
  node.exprs.insert(node.exprs.end(), provide->exprs.begin() + provide->rank, provide->exprs.end());
  node.rank = static_cast<int>(target.size());
  return ir::make_stmt(std::move(node));
}

Stmt map_accesses(const Stmt& s, const std::string& storage,
                  FunctionRef<Coordinates(const Coordinates&)> replace) {
  const Stmt with_calls = ir::rewrite_exprs(s, [&](const Expr& e) {
    return e.op() == ir::Op::Call && e->name == storage ? ir::with_args(e, replace(e->args)) : e;
  });
  return ir::rewrite_stmts(with_calls, [&](const Stmt& inner) {
    const bool writes = inner->kind == StmtKind::Provide && inner->name == storage;
    return writes ? with_target(inner, replace(target_of(inner))) : inner;
  });
}

Stmt LoopNest::rebuilt() const {
  Stmt result = body;
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop)
    result = ir::with_body(*loop, {result});
  return result;
}

LoopNest peel_loops(const Stmt& s, ir::LoopKind kind) {
  LoopNest nest{.body = s};
  std::vector<Stmt> guards;
  size_t guards_between = 0;
  for (Stmt next = s; next->is_loop(kind) || (next->kind == StmtKind::If && next->body.size() == 1);
       next = next->body[0]) {
    if (next->kind == StmtKind::If) {
      guards.push_back(next);
    } else {
      nest.loops.push_back(next);
      nest.body = next->body[0];
      guards_between = guards.size();
    }
  }
  while (guards_between > 0) nest.body = ir::with_body(guards[--guards_between], {nest.body});
  return nest;
}

Stmt with_loop_kind(const Stmt& loop, ir::LoopKind kind) {
  ir::StmtNode node = *loop;
  node.loop = kind;
  return ir::make_stmt(std::move(node));
}

}  // namespace bromide::lower
