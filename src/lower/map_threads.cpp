#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/passes.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::LoopKind;
using ir::Stmt;

// Unrolled rounds let a thread have the loads of all of them in flight at once.
constexpr int64_t kMostUnrolledRounds = 8;
constexpr int64_t kMostUnrolledNodes = 1500;

class ThreadMapper {
 public:
  ThreadMapper(Program& program, int threads)
      : program_(program),
        threads_(threads),
        thread_(program.counter("thread", ir::make_i32(threads))) {}

  Stmt run(const Stmt& body) {
    return ir::make_let(thread_->name, ir::make_symbol(ir::Op::Thread, Int(32), ""),
                        visit(body, false));
  }

 private:
  Stmt visit(const Stmt& s, bool at_border) {
    if (s->is_loop(LoopKind::GpuThread))
      return phase(peel_loops(s, LoopKind::GpuThread), at_border);
    return ir::map_children(s, [&](const Stmt& child) {
      return visit(child, at_border || (s->kind == ir::StmtKind::If && child != s->body[0]));
    });
  }

  // The points of a phase are numbered in 32 bits.
  void check_countable(const LoopNest& nest) {
    Expr points = ir::make_int(Int(64), 1);
    const Expr most = ir::make_int(Int(64), kLargestNarrowBuffer);
    for (const Stmt& loop : nest.loops) {
      if (!ir::is_uniform(loop->exprs[0])) continue;
      points = min(points * ir::cast(Int(64), max(loop->exprs[0], ir::make_i32(0))), most + 1);
    }
    program_.check(ir::le(points, most))
        << concat("the thread loops of '", nest.loops[0]->label, "' have more than ",
                  kLargestNarrowBuffer, " points in one block. Spread them with gpu_blocks().");
  }

  Stmt phase(const LoopNest& nest, bool at_border) {
    analysis::Simplifier& simplify = program_.simplify;
    check_countable(nest);
    Expr points = ir::make_i32(1);
    for (const Stmt& loop : nest.loops) points = points * max(loop->exprs[0], ir::make_i32(0));
    const Expr rounds = simplify(ir::ceil_div(points, ir::make_i32(threads_)));
    const Expr round = program_.counter("round", rounds);
    const Expr flat = simplify(round * threads_ + thread_);

    std::vector<Expr> positions(nest.loops.size());
    Expr rest = flat;
    for (size_t i = positions.size(); i-- > 0;) {
      const Expr count = max(nest.loops[i]->exprs[0], ir::make_i32(1));
      positions[i] = simplify(i == 0 ? rest : rest % count);
      rest = rest / count;
    }
    Stmt body = nest.body;
    for (size_t i = positions.size(); i-- > 0;)
      body = ir::make_let(nest.loops[i]->name, positions[i], body);
    body = ir::make_if(simplify(ir::lt(flat, points)), body);
    if (ir::is_const(rounds, 1)) return body;

    const int64_t count = ir::as_int(rounds).value_or(INT32_MAX);
    int64_t nodes = 0;
    ir::for_each_node(ir::all_exprs(body), [&](const Expr&) { nodes += count; });
    if (at_border || count > kMostUnrolledRounds || nodes > kMostUnrolledNodes) {
      return ir::make_for(round->name, rounds, LoopKind::Serial, body);
    }
    return ir::make_for(round->name, rounds, LoopKind::Unrolled, body);
  }

  Program& program_;
  int64_t threads_;
  Expr thread_;
};

}  // namespace

void map_threads(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    if (s->kind != ir::StmtKind::Launch || s->loop != LoopKind::GpuBlock) return s;
    return ir::with_body(s, {ThreadMapper(program, s->block_size).run(s->body[0])});
  });
}

}  // namespace bromide::lower
