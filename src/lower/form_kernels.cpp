#include <bromide/error.h>

#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/async_stages.h"
#include "lower/passes.h"
#include "lower/sink_loop.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::LoopKind;
using ir::Stmt;
using ir::StmtKind;

constexpr int64_t kLongestGridSide = 65535;  // CUDA's limit in y and z
constexpr int64_t kThreadsForUnknownExtent = 256;

bool has_gpu_loop(const Stmt& s) {
  return ir::has_loop(s, LoopKind::GpuBlock) || ir::has_loop(s, LoopKind::GpuThread);
}

Stmt with_serial(const Stmt& s, LoopKind kind) {
  return ir::rewrite_stmts(s, [&](const Stmt& inner) {
    return inner->is_loop(kind) ? with_loop_kind(inner, LoopKind::Serial) : inner;
  });
}

class KernelFormer {
 public:
  explicit KernelFormer(Program& program) : program_(program), simplify_(program.simplify) {}

  Stmt on_host(const Stmt& s, bool at_root) {
    if (s->is_empty()) return s;
    if (is_product(s)) return product_launch(s);
    if (s->is_loop(LoopKind::GpuBlock) || s->is_loop(LoopKind::GpuThread)) return gpu_launch(s);
    if (s->is_loop(LoopKind::Parallel) && !has_gpu_loop(s)) return cpu_launch(s);
    const bool stays_at_root =
        at_root &&
        (s->kind == StmtKind::Block ||
         (s->kind == StmtKind::If && host_can_compute_all(s->exprs[0])) ||
         (s->kind == StmtKind::Realize && program_.storage.at(s->name).outlives_kernels));
    if (!stays_at_root && !has_gpu_loop(s) && !ir::has_loop(s, LoopKind::Parallel) &&
        !hands_over_async_stage(program_, s))
      return cpu_launch(s);
    for (const Expr& e : s->exprs) {
      if (host_can_compute_all(e)) continue;
      // Only a kernel can evaluate this, and kernels do not launch kernels.
      if (has_gpu_loop(s)) return gpu_launch(s);
      return cpu_launch(with_serial(s, LoopKind::Parallel));
    }
    if (s->kind == StmtKind::Realize) program_.storage.at(s->name).outlives_kernels = true;
    const Stmt result =
        ir::map_children(s, [&](const Stmt& child) { return on_host(child, stays_at_root); });
    return s->kind == StmtKind::For ? with_loop_kind(result, LoopKind::Serial) : result;
  }

 private:
  bool is_product(const Stmt& s) const {
    return s->kind == StmtKind::For && program_.options.device.is_gpu() &&
           program_.scheduled.funcs.contains(s->label) &&
           program_.scheduled.funcs.at(s->label).product;
  }

  // Until tile_products, one thread runs the loops as they are. The label says whose they are.
  Stmt product_launch(const Stmt& s) {
    return ir::make_stmt({.kind = StmtKind::Launch,
                          .name = program_.fresh("kernel"),
                          .body = {s},
                          .label = s->label,
                          .loop = LoopKind::GpuBlock,
                          .block_size = 1});
  }

  Expr position_in_grid(int axis, const Expr& extent, std::vector<std::pair<Expr, Expr>>& lets) {
    const Expr var = program_.counter(concat("block.", "xyz"[axis]), extent);
    lets.emplace_back(var, ir::make_symbol(ir::Op::Thread, Int(32), "", axis + 1));
    return var;
  }

  // Each of the grid's axes takes one loop, innermost first, and the last takes all the rest.
  Stmt launch(LoopNest nest, LoopKind kind, int block_size) {
    ir::StmtNode node{.kind = StmtKind::Launch,
                      .name = program_.fresh("kernel"),
                      .loop = kind,
                      .block_size = block_size};
    std::erase_if(nest.loops, [](const Stmt& loop) { return ir::is_const(loop->exprs[0], 1); });
    const int axes = kind == LoopKind::GpuBlock ? 3 : 1;
    std::vector<std::pair<Expr, Expr>> lets;
    std::vector<std::pair<Expr, Expr>> host_loops;
    for (int axis = 0; axis < axes && !nest.loops.empty(); ++axis) {
      const size_t first = axis + 1 == axes ? 0 : nest.loops.size() - 1;
      Expr total = ir::make_i32(1);
      for (size_t i = first; i < nest.loops.size(); ++i)
        total = total * max(nest.loops[i]->exprs[0], ir::make_i32(0));
      Expr extent = simplify_(total);
      Expr position = position_in_grid(axis, extent, lets);
      if (axis > 0 && simplify_.upper_limit(extent).value_or(INT32_MAX) > kLongestGridSide) {
        const Expr parts = simplify_(ir::ceil_div(extent, ir::make_i32(kLongestGridSide)));
        const Expr part = program_.counter("part", parts);
        host_loops.emplace_back(part, parts);
        position = position + part * kLongestGridSide;
        extent = min(extent - part * kLongestGridSide, ir::make_i32(kLongestGridSide));
      }
      node.exprs.push_back(simplify_(extent));
      for (; nest.loops.size() > first; nest.loops.pop_back()) {
        const Expr count = max(nest.loops.back()->exprs[0], ir::make_i32(1));
        const bool is_last = nest.loops.size() == first + 1;
        lets.emplace_back(ir::make_var(nest.loops.back()->name),
                          simplify_(is_last ? position : position % count));
        position = position / count;
      }
    }
    Stmt body = nest.body;
    for (auto let = lets.rbegin(); let != lets.rend(); ++let)
      body = ir::make_let(let->first->name, let->second, body);
    node.body = {body};
    Stmt result = ir::make_stmt(std::move(node));
    for (const auto& [part, parts] : host_loops)
      result = ir::make_for(part->name, parts, LoopKind::Serial, result);
    return result;
  }

  // A loop whose extent depends on an outer one cannot be an axis of the same grid.
  static LoopNest grid_loops(const Stmt& s, LoopKind kind) {
    if (!s->is_loop(kind)) return {.body = s};
    LoopNest nest = peel_loops(s, kind);
    for (size_t inner = 1; inner < nest.loops.size(); ++inner) {
      for (size_t outer = 0; outer < inner; ++outer) {
        const Expr& extent = nest.loops[inner]->exprs[0];
        if (!ir::uses_var(extent, nest.loops[outer]->name) && host_can_compute_all(extent))
          continue;
        const auto split = nest.loops.begin() + static_cast<std::ptrdiff_t>(inner);
        return {{nest.loops.begin(), split},
                LoopNest{{split, nest.loops.end()}, nest.body}.rebuilt()};
      }
    }
    return nest;
  }

  Stmt cpu_launch(const Stmt& s) {
    LoopNest nest = grid_loops(s, LoopKind::Parallel);
    nest.body = with_serial(nest.body, LoopKind::Parallel);
    return launch(std::move(nest), LoopKind::Parallel, 1);
  }

  // A serial loop between the block loops of one stage goes inside them.
  Stmt with_blocks_outermost(const Stmt& s) const {
    if (s->body.size() != 1 || (s->kind != StmtKind::For && s->kind != StmtKind::If)) return s;
    const Stmt result = ir::with_body(s, {with_blocks_outermost(s->body[0])});
    const bool is_in_turn = s->is_loop(LoopKind::Serial) || s->is_loop(LoopKind::Unrolled);
    return is_in_turn ? moved_inside(result, LoopKind::GpuBlock) : result;
  }

  Stmt gpu_launch(const Stmt& s) {
    LoopNest nest = grid_loops(with_blocks_outermost(s), LoopKind::GpuBlock);
    const Stmt body =
        ir::rewrite_stmts(nest.body, [&](const Stmt& inner) { return in_kernel(inner); });
    nest.body = in_phases(body);
    const int64_t limit = program_.options.device.max_block_threads;
    if (s->block_size > limit) {
      throw CompileError(concat("'", s->label, "' asks for blocks of ", s->block_size,
                                " threads, and the device allows ", limit,
                                ". Lower its gpu_block_size()."));
    }
    const int64_t threads =
        s->block_size > 0 ? s->block_size : std::min(largest_phase(nest.body), limit);
    return launch(std::move(nest), LoopKind::GpuBlock, static_cast<int>(threads));
  }

  // Applied bottom-up; leaves thread loops only in unbroken nests.
  Stmt in_kernel(const Stmt& s) {
    if (s->kind != StmtKind::For) return s;
    const bool is_gpu_loop = s->loop == LoopKind::GpuBlock || s->loop == LoopKind::GpuThread;
    if (is_gpu_loop && ir::is_const(s->exprs[0], 1)) return s->body[0];
    if (s->loop == LoopKind::Parallel) return with_loop_kind(s, LoopKind::Serial);
    if (s->loop == LoopKind::GpuBlock) {
      throw CompileError(concat(
          "the block loop '", s->var, "' of '", s->label,
          "' is inside a GPU kernel. Block loops must "
          "be adjacent and outside all thread loops, with nothing computed between them. Reorder "
          "them, or use gpu_threads() for a Func that is computed within a block."));
    }
    if (s->loop != LoopKind::GpuThread) return inside_threads(s);
    const Stmt sunk = sink_loop(program_, s, [&](const Stmt& inner) {
      if (!inner->is_loop(LoopKind::GpuThread)) return !ir::has_loop(inner, LoopKind::GpuThread);
      const Expr& extent = inner->exprs[0];
      return !extent->reads_memory && !ir::uses_var(extent, s->name);
    });
    if (sunk) return sunk;
    // Without a common extent the inner loops cannot share a block, and each thread runs its own.
    return ir::with_body(s, {with_serial(s->body[0], LoopKind::GpuThread)});
  }

  // An unrolled or reducing loop around nothing but the threads of its own stage can go inside
  // them. That spares a barrier in each iteration, and lets the iterations share loads.
  Stmt inside_threads(const Stmt& loop) const {
    if (loop->label.empty() || loop->carries ||
        (loop->loop != LoopKind::Unrolled && !is_reduction(loop)))
      return loop;
    return moved_inside(loop, LoopKind::GpuThread);
  }

  // Exchanges `loop` with the nest of that kind in it, if that nest runs over the stage's pure
  // Vars.
  Stmt moved_inside(const Stmt& loop, LoopKind kind) const {
    LoopNest nest = peel_loops(loop->body[0], kind);
    for (const Stmt& inner : nest.loops) {
      const Expr& extent = inner->exprs[0];
      const bool is_fixed =
          kind == LoopKind::GpuBlock ? ir::is_uniform(extent) : extent.op() == ir::Op::Const;
      if (inner->label != loop->label || inner->stage != loop->stage || !is_fixed ||
          is_reduction(inner))
        return loop;
    }
    if (nest.loops.empty() || loop->exprs[0]->reads_memory) return loop;
    nest.body = ir::with_body(loop, {nest.body});
    return nest.rebuilt();
  }

  // Also true of a loop that only a specialization has.
  bool is_reduction(const Stmt& loop) const {
    if (loop->stage == 0) return false;
    for (const schedule::Loop& known :
         program_.scheduled.funcs.at(loop->label).stages[loop->stage].loops) {
      if (known.name == loop->var) return known.reduces;
    }
    return true;
  }

  // What is outside all thread loops runs on one thread.
  Stmt in_phases(const Stmt& s) {
    if (s->is_loop(LoopKind::GpuThread)) return peel_loops(s, LoopKind::GpuThread).rebuilt();
    if (ir::has_loop(s, LoopKind::GpuThread)) {
      return ir::map_children(s, [&](const Stmt& child) { return in_phases(child); });
    }
    const Expr one = ir::make_i32(1);
    return ir::make_for(program_.counter("single", one)->name, one, LoopKind::GpuThread, s);
  }

  int64_t largest_phase(const Stmt& s) const {
    if (!s->is_loop(LoopKind::GpuThread)) {
      int64_t largest = 1;
      for (const Stmt& child : s->body) largest = std::max(largest, largest_phase(child));
      return largest;
    }
    int64_t threads = 1;
    for (const Stmt& loop : peel_loops(s, LoopKind::GpuThread).loops) {
      const auto extent = ir::as_int(loop->exprs[0]);
      if (!extent) return kThreadsForUnknownExtent;
      threads = std::min<int64_t>(threads * *extent, INT32_MAX);
    }
    return threads;
  }

  Program& program_;
  analysis::Simplifier& simplify_;
};

}  // namespace

void form_kernels(Program& program) {
  program.body = KernelFormer(program).on_host(program.body, true);
}

}  // namespace bromide::lower
