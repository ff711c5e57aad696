// The adjoints of updates whose steps may be taken in any order, or of which only one counts.
#include <algorithm>

#include "analysis/calls.h"
#include "analysis/fold.h"
#include "analysis/reduction.h"
#include "gradients/tape.h"

namespace bromide::gradients {
namespace {

Expr no_step() { return ir::make_i32(-1); }

// Counts the steps of the domain from 0.
Expr step_number(const Step& step) {
  Expr number = ir::make_i32(0);
  for (auto loop = step.domain.rbegin(); loop != step.domain.rend(); ++loop)
    number = number * loop->extent() + (loop->var - loop->range.lo);
  return number;
}

// A Func that takes the step's steps with values of its own, which `next` makes from its old ones.
Exprs follower(Tape& tape, const Step& step, const char* role, Exprs initial,
               FunctionRef<Exprs(const Exprs& old)> next) {
  const Exprs& vars = step.func.stages[0].args;
  ir::Func func = tape.work.define(adjoint_name(step.func.name) + role, vars, std::move(initial));
  Exprs old;
  for (int i = 0; i < func.tuple_size(); ++i)
    old.push_back(ir::make_call(func.type(i), func.name, step.target, i));
  tape.work.update(func, step.domain, step.target, next(old));
  ir::Definition& update = func.stages[1];
  ir::Bindings own;
  for (size_t d = 0; d < vars.size(); ++d) {
    if (step.func.is_pure_dim(step.stage, static_cast<int>(d))) own[step.target[d]->name] = vars[d];
  }
  for (size_t i = 0; i < step.domain.size(); ++i)
    own[step.domain[i].var->name] = ir::make_var(update.domain.vars[i].name);
  if (!step.conditions.empty()) update.domain.predicate = ir::all_of(step.conditions);
  ir::Substitution rename(own);
  analysis::map_definition(update, [&](const Expr& e) { return tape.work.simplify(rename(e)); });
  tape.work.add(std::move(func));
  return old;
}

Expr before(Tape& tape, const Step& step, size_t element, const Exprs& point) {
  const int index = static_cast<int>(element);
  return ir::make_call(step.func.type(index), tape.version(step.func, step.stage - 1), point,
                       index);
}

// The step that `winner` names takes the whole adjoint; with none, the old value does.
void give_to_winner(Tape& tape, const Step& step, size_t element, const Expr& winner,
                    const Expr& term) {
  Share share{step.adjoint_here(element), step.conditions};
  share.conditions.push_back(eq(winner, step_number(step)));
  tape.spread(step.loops(), term, share);
  tape.carry(step, element, [&](const Exprs& point) {
    return Share{.conditions = {eq(ir::with_args(winner, point), no_step())}};
  });
}

// Comparing a term with the result would not do: computed twice, it may be rounded differently.
Expr best_step(Tape& tape, const Step& step, size_t key, const Expr& term, bool lowest_wins,
               bool last_wins, bool drops_nan) {
  Expr start = before(tape, step, key, step.func.stages[0].args);
  if (drops_nan) {
    start = lowest_wins ? min(start, analysis::highest_of(start.type()))
                        : max(start, analysis::lowest_of(start.type()));
  }
  return follower(tape, step, "_winner", {no_step(), start}, [&](const Exprs& old) {
    const Op beats = last_wins ? Op::Le : Op::Lt;
    const Expr wins = lowest_wins ? binary(beats, term, old[1]) : binary(beats, old[1], term);
    return Exprs{select(wins, step_number(step), old[0]), select(wins, term, old[1])};
  })[0];
}

// Zeros are counted apart, so that the product of the other factors is always a quotient.
void go_back_product(Tape& tape, const Step& step, size_t element, const Expr& term) {
  const Type type = adjoint_type(term.type());
  const Expr factor = ir::cast(type, term), one = ir::make_float(type, 1), none = ir::make_i32(0);
  const Expr is_zero = eq(factor, zero_of(type));
  const Expr zeros = ir::cast(Int(32), is_zero), nonzero = select(is_zero, one, factor);
  const Exprs totals = follower(tape, step, "_factors", {one, none}, [&](const Exprs& old) {
    return Exprs{old[0] * nonzero, old[1] + zeros};
  });
  const Expr start = ir::cast(type, before(tape, step, element, step.target));
  Share share{step.adjoint_here(element) * (start * totals[0] / nonzero), step.conditions};
  share.conditions.push_back(eq(totals[1], zeros));
  tape.spread(step.loops(), term, share);
  tape.carry(step, element, [&](const Exprs& point) {
    return Share{ir::with_args(totals[0], point), {eq(ir::with_args(totals[1], point), none)}};
  });
}

std::optional<analysis::Reduction> as_reduction(const Step& step) {
  ir::Func func = step.func;
  ir::Definition& update = func.stages[step.stage];
  update = {step.target, step.values, {.predicate = ir::all_of(step.conditions)}};
  for (int i = 0; i < func.tuple_size(); ++i) {
    Expr& value = update.values[i];
    const Expr old = ir::make_call(value.type(), func.name, step.target, i);
    if (value == old)
      value = binary(old.type().is_bool() ? Op::Or : Op::Add, old, zero_of(old.type()));
    if (value.op() == Op::Div && value.type().is_float() && value[0] == old)
      value = old * (ir::make_float(value.type(), 1) / value[1]);
  }
  return analysis::as_reduction(func, step.stage);
}

}  // namespace

bool go_back_reduction(Tape& tape, const Step& step, bool only_sums) {
  const auto reduction = as_reduction(step);
  if (!reduction) return false;
  for (size_t i = 0; i < step.adjoints.size(); ++i) {
    if (only_sums && step.adjoints[i] && reduction->ops[i] != Op::Add) return false;
  }
  Expr best_tuple;
  for (size_t i = 0; i < step.adjoints.size(); ++i) {
    if (!step.adjoints[i]) continue;
    const Expr& term = reduction->terms[i];
    const Op op = reduction->ops[i];
    if (op == Op::Add) {
      tape.spread(step.loops(), term, {step.adjoint_here(i), step.conditions});
      tape.carry(step, i, [](const Exprs&) { return Share(); });
    } else if (op == Op::Mul) {
      go_back_product(tape, step, i, term);
    } else if (op != Op::Select) {
      const Expr winner = best_step(tape, step, i, term, op == Op::Min, false, true);
      give_to_winner(tape, step, i, winner, term);
    } else {
      if (!best_tuple) {
        best_tuple = best_step(tape, step, reduction->key, reduction->terms[reduction->key],
                               reduction->lowest_wins, reduction->last_wins, false);
      }
      give_to_winner(tape, step, i, best_tuple, term);
    }
  }
  return true;
}

bool go_back_last_write(Tape& tape, const Step& step) {
  if (!analysis::calls_to(step.expressions(), step.func.name).empty()) return false;
  const Expr last = follower(tape, step, "_writer", {no_step()}, [&](const Exprs& old) {
    return Exprs{max(old[0], step_number(step))};
  })[0];
  for (size_t i = 0; i < step.adjoints.size(); ++i) {
    if (step.adjoints[i]) give_to_winner(tape, step, i, last, step.values[i]);
  }
  return true;
}

}  // namespace bromide::gradients
