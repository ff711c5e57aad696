#include "lower/sink_loop.h"

#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/constant_size.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

class Sinker {
 public:
  Sinker(Program& program, const Stmt& loop, FunctionRef<bool(const Stmt&)> may_stay_inside)
      : program_(program),
        loop_(loop),
        may_stay_inside_(may_stay_inside),
        intervals_(program.simplify) {
    vary_loop(intervals_, loop);
  }

  bool is_possible(const Stmt& s) {
    if (may_stay_inside_(s)) return true;
    if (s->kind == StmtKind::For && !common_extent(s)) return false;
    if (s->kind == StmtKind::Realize && !ir::is_uniform(loop_->exprs[0])) return false;
    for (const Stmt& child : s->body) {
      if (!is_possible(child)) return false;
    }
    return true;
  }

  Stmt sink(const Stmt& s) {
    if (may_stay_inside_(s)) return wrap(s);
    if (s->kind == StmtKind::Realize) return ir::with_body(s, {sink(widened(s))});
    if (s->kind == StmtKind::If && differs(s->exprs[0])) return sink_guarded(s, s->body[0]);
    if (s->kind != StmtKind::For || !differs(s->exprs[0])) {
      return ir::map_children(s, [&](const Stmt& child) { return sink(child); });
    }
    ir::StmtNode longest = *s;
    longest.exprs = {common_extent(s)};
    const Stmt guard = ir::make_stmt(
        {.kind = StmtKind::If, .exprs = {ir::lt(ir::make_var(s->name), s->exprs[0])}});
    longest.body = {sink_guarded(guard, s->body[0])};
    return ir::make_stmt(std::move(longest));
  }

 private:
  bool differs(const Expr& e) const { return e->reads_memory || ir::uses_var(e, loop_->name); }

  Expr common_extent(const Stmt& inner) {
    const Expr& extent = inner->exprs[0];
    if (!differs(extent)) return extent;
    if (const auto limit = constant_size(program_, extent)) return ir::make_i32(*limit);
    return extent->reads_memory ? Expr() : intervals_.of(extent).hi;
  }

  Stmt sink_guarded(const Stmt& guard, const Stmt& body) {
    guards_.push_back(guard);
    Stmt result = sink(body);
    guards_.pop_back();
    return result;
  }

  Stmt wrap(Stmt s) const {
    for (auto guard = guards_.rbegin(); guard != guards_.rend(); ++guard)
      s = ir::with_body(*guard, {s});
    return ir::with_body(loop_, {s});
  }

  Stmt widened(const Stmt& realize) {
    const auto add = [&](std::vector<Expr> list, const Expr& added) {
      list.insert(loop_->loop == ir::LoopKind::Vector ? list.begin() : list.end(), added);
      return list;
    };
    Storage& storage = program_.storage.at(realize->name);
    storage.extents = add(storage.extents, loop_->exprs[0]);
    return map_accesses(realize->body[0], realize->name,
                        [&](const Coordinates& at) { return add(at, ir::make_var(loop_->name)); });
  }

  Program& program_;
  const Stmt& loop_;
  FunctionRef<bool(const Stmt&)> may_stay_inside_;
  analysis::IntervalAnalysis intervals_;
  std::vector<Stmt> guards_;
};

}  // namespace

Stmt sink_loop(Program& program, const Stmt& loop, FunctionRef<bool(const Stmt&)> may_stay_inside) {
  Sinker sinker(program, loop, may_stay_inside);
  return sinker.is_possible(loop->body[0]) ? sinker.sink(loop->body[0]) : nullptr;
}

}  // namespace bromide::lower
