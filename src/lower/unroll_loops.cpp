#include <bromide/error.h>

#include "analysis/value_bounds.h"
#include "ir/build.h"
#include "lower/passes.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::LoopKind;
using ir::Stmt;
using ir::StmtKind;

constexpr int64_t kMostStatements = 1 << 16;

bool is_expanded(const Stmt& s, const Stmt& launch) {
  return s->is_loop(LoopKind::Unrolled) ||
         (s->is_loop(LoopKind::Vector) && launch->loop == LoopKind::GpuBlock);
}

// Counts before anything is expanded, so that a refusal is quick.
int64_t checked_size(const Stmt& s, const Stmt& launch) {
  int64_t statements = s->body.empty() ? 1 : 0;
  for (const Stmt& child : s->body) statements += checked_size(child, launch);
  if (!is_expanded(s, launch)) return statements;
  statements *= *ir::as_int(s->exprs[0]);
  if (statements > kMostStatements) {
    throw CompileError(concat("unrolling '", s->var, "' of '", s->label, "' would make more than ",
                              kMostStatements, " statements. Unroll or vectorize less."));
  }
  return statements;
}

Stmt expanded(Program& program, const Stmt& loop) {
  const int64_t extent = *ir::as_int(loop->exprs[0]);
  std::vector<Stmt> copies;
  for (int64_t i = 0; i < extent; ++i) {
    ir::Substitution iteration({{loop->name, ir::make_i32(i)}});
    copies.push_back(program.simplified(
        ir::map_exprs(loop->body[0], [&](const Expr& e) { return iteration(e); })));
  }
  return ir::make_block(copies);
}

// Unrolling leaves many loads from constant buffers at known places.
Stmt with_constants_folded(Program& program, const Stmt& s) {
  return program.simplified(ir::rewrite_exprs(s, [&](const Expr& e) {
    if (e.op() != ir::Op::Load) return e;
    const FlatBuffer& buffer = program.buffers.at(e->name);
    if (buffer.ref.kind != rt::BufferRef::Kind::Constant) return e;
    const ir::Constant& constant = program.pipeline.constants[buffer.ref.index];
    const int64_t position = ir::as_int(program.simplify(e[0])).value_or(-1);
    return position >= 0 && position < analysis::element_count(constant)
               ? analysis::element_of(constant, position)
               : e;
  }));
}

}  // namespace

void unroll_loops(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& launch) {
    if (launch->kind != StmtKind::Launch) return launch;
    checked_size(launch, launch);
    return ir::rewrite_stmts(
        launch, [&](const Stmt& s) { return is_expanded(s, launch) ? expanded(program, s) : s; });
  });
  if (!program.pipeline.constants.empty())
    program.body = with_constants_folded(program, program.body);
}

}  // namespace bromide::lower
