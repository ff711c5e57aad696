#include <algorithm>

#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/interior.h"
#include "lower/on_chip.h"
#include "lower/passes.h"
#include "lower/roll_steps.h"
#include "lower/speculate.h"

namespace bromide::lower {
namespace {

using ir::LoopKind;
using ir::Stmt;
using ir::StmtKind;

// A longer serial loop is not part of a tile: one iteration at the border would slow all of them.
constexpr int64_t kLongestLoopInTile = 16;
constexpr int64_t kNodesWorthAVersion = 24;

bool expands(const Stmt& s) {
  return s->is_loop(LoopKind::Unrolled) || s->is_loop(LoopKind::Vector);
}

int64_t size_of(const Stmt& s) {
  int64_t nodes = 0;
  ir::for_each_node(ir::all_exprs(s), [&](const ir::Expr&) { ++nodes; });
  return nodes;
}

class BorderSplitter {
 public:
  explicit BorderSplitter(Program& program) : program_(program) {}

  // A phase decides for the whole block, so no warp diverges. One that is as long as a row always
  // has a tail, so there each thread decides for itself.
  Stmt on_gpu(const Stmt& original) {
    if (!original->is_loop(LoopKind::GpuThread))
      return ir::map_children(original, [&](const Stmt& child) { return on_gpu(child); });
    const Stmt s = without_border(program_, original);
    LoopNest nest = peel_loops(s, LoopKind::GpuThread);
    const auto is_open = [](const Stmt& loop) { return !ir::as_int(loop->exprs[0]); };
    const bool by_thread =
        std::any_of(nest.loops.begin(), nest.loops.end(), is_open) && ir::any_stmt(s, &expands);
    const Interior interior =
        find_interior(program_, nest.rebuilt(), by_thread ? Tests::GuardsByThread : Tests::Borders);
    const Stmt inside = trim_reductions(speculate(program_, interior.body, true));
    if (!by_thread || inside->is_empty())
      return ir::make_if(interior.condition, inside,
                         ir::is_const(interior.condition, 1) ? nullptr : at_border(s));
    nest.body = ir::make_if(interior.condition, peel_loops(inside, LoopKind::GpuThread).body,
                            speculate(program_, nest.body, true));
    return nest.rebuilt();
  }

  Stmt on_cpu(const Stmt& s) {
    if (!ir::any_stmt(s, &expands)) return s;
    if (s->kind == StmtKind::For || s->kind == StmtKind::Realize) {
      const Interior interior = find_interior(program_, s, Tests::Borders);
      if (!sweeps(s, interior)) {
        if (ir::is_const(interior.condition, 1))
          return trim_reductions(speculate(program_, interior.body, false));
        return ir::make_if(interior.condition,
                           trim_reductions(speculate(program_, interior.body, false)),
                           rolled(speculate(program_, s, false)));
      }
    }
    return ir::map_children(s, [&](const Stmt& child) { return on_cpu(child); });
  }

 private:
  // Conditions on the rows can keep inlined Funcs from sharing their work. The blocks at the left
  // and right edges, which are many, then get a version without them.
  Stmt at_border(const Stmt& phase) {
    const auto straightened = [&](const Stmt& s) {
      return trim_reductions(with_guarded_steps_rolled(program_, speculate(program_, s, true)));
    };
    const Stmt anywhere = straightened(phase);
    const Interior sides = find_interior(program_, phase, Tests::AcrossRows);
    return size_of(phase) > 2 * size_of(sides.body) + kNodesWorthAVersion
               ? ir::make_if(sides.condition, straightened(sides.body), anywhere)
               : anywhere;
  }

  static bool sweeps(const Stmt& tile, const Interior& interior) {
    return ir::any_stmt(tile, [&](const Stmt& s) {
      return s->is_loop(LoopKind::Serial) && interior.loops_involved.contains(s->name) &&
             (s->stage == 0 || ir::as_int(s->exprs[0]).value_or(INT32_MAX) > kLongestLoopInTile);
    });
  }

  // Border code is seldom run, so on the CPU its size matters more than its speed.
  static Stmt rolled(const Stmt& s) {
    if (s->is_loop(LoopKind::Vector)) return s;
    const Stmt result = ir::map_children(s, [](const Stmt& child) { return rolled(child); });
    return s->is_loop(LoopKind::Unrolled) ? with_loop_kind(result, LoopKind::Serial) : result;
  }

  // The unrolled steps of a split reduction test its end once, not each for itself.
  Stmt trim_reductions(const Stmt& s) {
    if (!expands(s))
      return ir::map_children(s, [&](const Stmt& child) { return trim_reductions(child); });
    if (!ir::any_stmt(s, [](const Stmt& inner) { return inner->kind == StmtKind::If; })) return s;
    const Interior interior = find_interior(program_, s, Tests::AllGuards);
    if (interior.loops_involved.empty()) return s;
    return ir::make_if(interior.condition, interior.body, with_guarded_steps_rolled(program_, s));
  }

  Program& program_;
};

}  // namespace

void split_borders(Program& program) {
  BorderSplitter splitter(program);
  program.body = program.simplified(ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    if (s->kind != StmtKind::Launch) return s;
    return s->loop == LoopKind::GpuBlock ? splitter.on_gpu(s) : splitter.on_cpu(s);
  }));
}

}  // namespace bromide::lower
