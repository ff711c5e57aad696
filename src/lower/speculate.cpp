#include "lower/speculate.h"

#include "analysis/calls.h"
#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/clamp_vectors.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

class Speculator {
 public:
  Speculator(Program& program, bool on_gpu) : program_(program), on_gpu_(on_gpu) {}

  Stmt visit(const Stmt& s) {
    const bool is_guard = s->guard == ir::Guard::Tail || s->guard == ir::Guard::Region;
    if (s->kind == StmtKind::If && is_guard && !expanded_.empty() && is_harmless(s)) {
      lifted_.push_back(s);
      Stmt result = visit(s->body[0]);
      lifted_.pop_back();
      return result;
    }
    if (s->kind == StmtKind::Provide) return provide(s);
    if (s->is_loop(ir::LoopKind::Unrolled) || s->is_loop(ir::LoopKind::Vector))
      expanded_[s->name] = ir::make_i32(0);
    const Stmt result = ir::map_children(s, [&](const Stmt& child) { return visit(child); });
    if (s->kind == StmtKind::For) expanded_.erase(s->name);
    return result;
  }

 private:
  bool is_private(const std::string& storage) const {
    return program_.storage.at(storage).memory == ir::Memory::Private;
  }

  // Running it for a point outside must have no effect, and must not read what another thread
  // writes.
  bool is_harmless(const Stmt& guarded) const {
    return !ir::any_stmt(guarded, [&](const Stmt& s) {
      for (const Expr& e : s->exprs) {
        if (s->kind != StmtKind::Provide && e->reads_memory) return true;
        if (s->kind == StmtKind::Provide && !is_private(s->name) && analysis::calls(e, s->name))
          return true;
        if (ir::any_node(e, [](const Expr& node) { return node.op() == ir::Op::Print; }))
          return true;
      }
      return false;
    });
  }

  // Other coordinates take only values that they take under the guards too.
  bool is_affected(const Expr& position) const {
    if (position->reads_memory) return !lifted_.empty();
    for (const Stmt& guard : lifted_) {
      if ((guard->exprs[0]->variables & position->variables) == 0) continue;
      const auto shared = [&](const Expr& e) {
        return e.op() == ir::Op::Var && ir::uses_var(position, e->name);
      };
      if (ir::any_node(guard->exprs[0], shared)) return true;
    }
    return false;
  }

  bool is_inside(const Stmt& provide) {
    const Storage& storage = program_.storage.at(provide->name);
    for (int d = 0; d < provide->rank; ++d) {
      if (clamp_into(program_, provide->exprs[d], storage.extents[d]) != provide->exprs[d])
        return false;
    }
    return true;
  }

  Stmt provide(const Stmt& s) {
    if (lifted_.empty() && (!on_gpu_ || expanded_.empty())) return s;
    ir::ExprMap<Expr> memo;
    const auto clamp_call = [&](const Expr& e) {
      if (e.op() != ir::Op::Call) return e;
      const Storage& storage = program_.storage.at(e->name);
      Coordinates at = e->args;
      for (size_t d = 0; d < at.size(); ++d) {
        if (is_affected(at[d])) at[d] = clamp_into(program_, at[d], storage.extents[d]);
      }
      const Expr clamped = ir::with_args(e, std::move(at));
      const auto clamp =
          on_gpu_ && e->name != s->name ? find_vector_clamp(program_, e, expanded_) : std::nullopt;
      return clamp && (clamp->repeats_edge || clamped[clamp->dimension] != e[clamp->dimension])
                 ? with_vector_clamp(program_, clamped, *clamp)
                 : clamped;
    };
    ir::StmtNode node =
        *ir::map_own_exprs(s, [&](const Expr& e) { return ir::rewrite(e, clamp_call, memo); });
    // Nobody reads a private element outside the region, so it may as well be written.
    const bool writes_freely = is_private(s->name) && is_inside(s);
    std::vector<Expr> conditions;
    for (const Stmt& guard : lifted_) {
      if (!writes_freely || guard->guard == ir::Guard::Tail) conditions.push_back(guard->exprs[0]);
    }
    if (!conditions.empty()) node.predicate = ir::all_of(conditions);
    return ir::make_stmt(std::move(node));
  }

  Program& program_;
  bool on_gpu_;
  std::vector<Stmt> lifted_;
  ir::Bindings expanded_;  // the loops around, at their first iteration
};

}  // namespace

Stmt speculate(Program& program, const Stmt& tile, bool on_gpu) {
  return Speculator(program, on_gpu).visit(tile);
}

}  // namespace bromide::lower
