#include "gradients/pieces.h"

#include <algorithm>

#include "analysis/exact_coordinates.h"
#include "gradients/gather.h"

namespace bromide::gradients {
namespace {

// Shortens a loop to where `condition` holds, if that compares it with a fixed limit.
bool narrow(Workspace& work, Loops& loops, const Expr& condition) {
  const Op op = condition.op();
  if ((op != Op::Lt && op != Op::Le && op != Op::Eq) || condition[0].type() != Int(32))
    return false;
  for (Loop& loop : loops) {
    const auto excess = as_linear(work, condition[0] - condition[1] + (op == Op::Lt), loop.var);
    if (!excess || std::abs(excess->first) != 1 || !ir::is_uniform(excess->second)) continue;
    const bool limits_above = excess->first > 0;
    const Expr limit = limits_above ? -excess->second : excess->second;
    if (limits_above || op == Op::Eq) loop.range.hi = work.simplify(min(loop.range.hi, limit));
    if (!limits_above || op == Op::Eq) loop.range.lo = work.simplify(max(loop.range.lo, limit));
    return true;
  }
  return false;
}

// A gather needs no promise, and sees through integer arithmetic better than through floats.
Expr plain_coordinate(Workspace& work, const Expr& position) {
  const Expr unpromised = ir::rewrite(position, [](const Expr& e) {
    return e.op() == Op::PromiseClamped && !e->reads_memory ? e[0] : e;
  });
  return analysis::with_exact_coordinates(unpromised, work.simplify);
}

}  // namespace

std::optional<Term> tidied(Workspace& work, Term term) {
  term.conditions = ir::conjuncts(work.settle(term.loops, ir::all_of(term.conditions)));
  std::erase_if(term.conditions,
                [&](const Expr& condition) { return narrow(work, term.loops, condition); });
  for (const Loop& loop : Loops(term.loops)) {
    if (work.simplify.proves(lt(loop.range.hi, loop.range.lo))) return std::nullopt;
    if (loop.range.is_point()) replace_loop(work, term, loop.var, loop.range.lo);
  }
  for (Expr& position : term.target)
    position = work.settle(term.loops, plain_coordinate(work, position));
  term.value = work.simplify(term.value);
  const Expr holds = work.simplify(ir::all_of(term.conditions));
  if (ir::is_const(holds, 0) || ir::as_float(term.value) == 0.0) return std::nullopt;
  term.conditions = ir::conjuncts(holds);
  return term;
}

Terms pieces_of(Workspace& work, const Term& term, size_t dimension) {
  Terms pieces;
  ir::for_each_node(term.target[dimension], [&](const Expr& e) {
    const bool compares = e.op() == Op::Lt || e.op() == Op::Le;
    if (!pieces.empty() || (!compares && e.op() != Op::Min && e.op() != Op::Max)) return;
    // An equal coordinate stays with the loop rather than with the limit.
    const Expr condition = compares ? e : e.op() == Op::Min ? le(e[0], e[1]) : le(e[1], e[0]);
    if (Loops loops = term.loops; !narrow(work, loops, condition)) return;
    for (const bool holds : {true, false}) {
      Term& piece = pieces.emplace_back(term);
      piece.conditions.push_back(holds ? condition : negation(condition));
      ir::ExprMap<Expr> known{{e, compares ? ir::make_bool(holds) : e[holds ? 0 : 1]}};
      piece.target[dimension] =
          ir::rewrite(term.target[dimension], [](const Expr& node) { return node; }, known);
    }
  });
  return pieces;
}

}  // namespace bromide::gradients
