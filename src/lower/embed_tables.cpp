#include "lower/embed_tables.h"

#include "analysis/fold.h"
#include "analysis/value_bounds.h"
#include "ir/build.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;

Stmt with_table(Program& program, const Stmt& launch, const ir::Constant& table) {
  const Type bits = UInt(8 * table.type.bytes());
  const auto element = [&](const Expr& index) {
    const Expr word = ir::make({Op::Load, bits, {index}, table.name});
    return ir::make(table.type.is_float() ? Op::Reinterpret : Op::Cast, table.type, {word});
  };
  bool is_read = false;
  const auto reads_table = [&](const Expr& e) {
    return e.op() == Op::Load && e->name == table.name;
  };
  const Stmt body = ir::rewrite_exprs(launch->body[0], [&](const Expr& e) {
    // The source's arrays are not aligned for vectors.
    if (e.op() == Op::Lane && reads_table(e[0])) return element(e[0][0] + e->index);
    is_read = is_read || reads_table(e);
    return reads_table(e) && e.type().is_scalar() ? element(e[0]) : e;
  });
  if (!is_read) return launch;
  ir::Constant words = table;
  words.type = bits;
  std::vector<Expr> exprs{ir::make_i32(analysis::element_count(table))};
  for (int64_t i = 0; i < analysis::element_count(table); ++i)
    exprs.push_back(analysis::element_of(words, i));
  program.buffers.at(table.name).memory = ir::Memory::Private;
  return ir::with_body(launch, {ir::make_stmt({.kind = ir::StmtKind::Allocate,
                                               .name = table.name,
                                               .exprs = std::move(exprs),
                                               .body = {body},
                                               .memory = ir::Memory::Private,
                                               .type = bits})});
}

}  // namespace

void embed_tables(Program& program, size_t first) {
  for (const ir::Constant& table : std::span(program.pipeline.constants).subspan(first)) {
    program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
      return s->kind == ir::StmtKind::Launch ? with_table(program, s, table) : s;
    });
  }
}

}  // namespace bromide::lower
