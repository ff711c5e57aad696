#include <algorithm>

#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

bool has_shuffle(const Stmt& s) {
  bool found = false;
  ir::for_each_node(ir::all_exprs(s), [&](const Expr& e) { found |= e.op() == Op::Shuffle; });
  return found;
}

// All its shuffles can run before it.
bool is_straight(const Stmt& root) {
  return !ir::any_stmt(root,
                       [](const Stmt& s) { return s->kind == StmtKind::For && has_shuffle(s); });
}

class Converger {
 public:
  Converger(Program& program, const std::map<std::string, int64_t>& sizes, const std::string& lane)
      : program_(program), simplify_(program.simplify), sizes_(sizes), lane_(ir::make_var(lane)) {}

  Stmt run(const Stmt& body) {
    const Stmt plain = ir::rewrite_exprs(
        body, [&](const Expr& e) { return e.op() == Op::Shuffle ? from_one_register(e) : e; });
    return converged(plain, ir::make_bool(true));
  }

 private:
  bool varies(const Expr& e) const { return ir::uses_var(e, lane_->name); }

  // The sender picks the register, so where readers differ they get every candidate and choose.
  Expr from_one_register(const Expr& shuffle) {
    const Expr& load = shuffle[0];
    if (shuffle[1] == lane_) return load;
    const int64_t size = sizes_.at(load->name);
    // A shuffle also runs where its guards fail, and its index may then be anything.
    const auto fetch = [&](const Expr& index) {
      const Expr inside = clamp_into(program_, simplify_(index), ir::make_i32(size));
      return ir::with_args(shuffle, {ir::with_args(load, {inside}), shuffle[1]});
    };
    if (!varies(load[0])) return fetch(load[0]);

    analysis::Linear choice;
    for (const analysis::Linear::Term& term : simplify_.linear(load[0]).terms) {
      if (varies(term.atom)) choice.terms.push_back(term);
    }
    analysis::Range values = simplify_.range(choice);
    int64_t step = choice.common_scale();
    if (!values.within(-size, size)) {
      choice = simplify_.linear(load[0]);
      values = {0, size - 1};
      step = 1;
    }
    const Expr chosen = choice.to_expr();
    const Expr common = simplify_(load[0] - chosen);
    const int64_t first = values.lo + (step - values.lo % step) % step;
    Expr result = fetch(common + first);
    for (int64_t value = first + step; value <= values.hi; value += step)
      result = ir::select(ir::eq(chosen, ir::make_i32(value)), fetch(common + value), result);
    return result;
  }

  // `s` under `guard`, which some lanes may fail, with the shuffles outside that.
  Stmt converged(const Stmt& s, const Expr& guard) {
    if (!has_shuffle(s)) return ir::make_if(guard, s);
    if (s->kind == StmtKind::If && varies(s->exprs[0])) {
      std::vector<Stmt> branches{converged(s->body[0], simplify_(ir::both(guard, s->exprs[0])))};
      if (s->body.size() > 1) {
        branches.push_back(
            converged(s->body[1], simplify_(ir::both(guard, ir::negation(s->exprs[0])))));
      }
      return ir::make_block(branches);
    }
    const bool is_guarded = !ir::is_const(guard, 1);
    // Lanes may retry an atomic update different numbers of times.
    if (s->atomic || (is_guarded && is_straight(s))) return with_shuffles_first(s, guard);
    if (s->kind != StmtKind::Block || !is_guarded)
      return ir::map_children(s, [&](const Stmt& child) { return converged(child, guard); });
    std::vector<Stmt> runs;
    for (auto first = s->body.begin(); first != s->body.end();) {
      const auto end = std::max(first + 1, std::find_if_not(first, s->body.end(), is_straight));
      runs.push_back(converged(ir::make_block({first, end}), guard));
      first = end;
    }
    return ir::make_block(runs);
  }

  Stmt with_shuffles_first(const Stmt& s, const Expr& guard) {
    const Expr zero = ir::make_i32(0);
    std::vector<Stmt> fetches;
    ir::ExprMap<Expr> held;
    const Stmt rest = ir::rewrite_exprs(s, [&](const Expr& e) {
      if (e.op() != Op::Shuffle) return e;
      Expr& value = held[e];
      if (value) return value;
      const std::string label = program_.buffers.at(e[0]->name).label;
      const std::string name = program_.fresh(label);
      program_.buffers[name] = {.label = label, .type = e.type(), .memory = ir::Memory::Private};
      fetches.push_back(ir::make_stmt({.kind = StmtKind::Store, .name = name, .exprs = {zero, e}}));
      return value = ir::make({Op::Load, e.type(), {zero}, name});
    });
    Stmt result = ir::make_block({ir::make_block(fetches), ir::make_if(guard, rest)});
    for (const Stmt& fetch : fetches) {
      result = ir::make_stmt({.kind = StmtKind::Allocate,
                              .name = fetch->name,
                              .exprs = {ir::make_i32(1)},
                              .body = {result},
                              .memory = ir::Memory::Private,
                              .type = fetch->exprs[1].type()});
    }
    return result;
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  const std::map<std::string, int64_t>& sizes_;
  Expr lane_;
};

Stmt in_phases(Program& program, const Stmt& s, std::map<std::string, int64_t>& sizes) {
  if (s->kind == StmtKind::Allocate) sizes[s->name] = ir::as_int(s->exprs[0]).value_or(0);
  if (!s->is_loop(ir::LoopKind::GpuThread))
    return ir::map_children(s, [&](const Stmt& child) { return in_phases(program, child, sizes); });
  LoopNest nest = peel_loops(s, ir::LoopKind::GpuThread);
  if (!nest.loops.back()->lanes || !has_shuffle(s)) return s;
  nest.body = Converger(program, sizes, nest.loops.back()->name).run(nest.body);
  return nest.rebuilt();
}

}  // namespace

void converge_shuffles(Program& program) {
  std::map<std::string, int64_t> sizes;
  program.body = in_phases(program, program.body, sizes);
}

}  // namespace bromide::lower
