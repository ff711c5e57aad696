// The adjoints of updates whose order matters. They run the other way.
//
//   f(r) = a(r) * f(r - 1) + ...      =>      d(r - 1) += a(r) * d(r), with r falling
#include <algorithm>

#include "analysis/calls.h"
#include "gradients/gather.h"
#include "gradients/sums.h"
#include "gradients/tape.h"

namespace bromide::gradients {
namespace {

// The dimension that follows one of the domain's loops: scale * loop + rest.
struct Axis {
  Loop loop;
  size_t dimension = 0;
  int64_t scale = 1;
  Expr rest;
};

// Innermost first. Loops without one are left out.
std::vector<Axis> axes_of(Workspace& work, const Step& step) {
  std::vector<Axis> axes;
  for (const Loop& loop : step.domain) {
    for (size_t d = 0; d < step.target.size(); ++d) {
      const auto form = as_linear(work, step.target[d], loop.var);
      if (!form || !loops_in({form->second}, step.domain).empty() ||
          analysis::calls(form->second, step.func.name))
        continue;
      axes.push_back({loop, d, form->first, form->second});
      break;
    }
  }
  return axes;
}

// Whether the element that is read, if it is written at all, is written by an earlier step.
Expr is_earlier(Workspace& work, const Step& step, const std::vector<Axis>& axes,
                const Expr& read) {
  Expr earlier = ir::make_bool(false);
  const Expr zero = ir::make_i32(0);
  for (const Axis& axis : axes) {
    const Expr ahead = (read[axis.dimension] - step.target[axis.dimension]) * axis.scale;
    earlier = either(lt(ahead, zero), both(le(ahead, zero), earlier));
  }
  return work.settle(step.loops(), earlier);
}

Step with_own_reads(Step step, FunctionRef<Expr(const Expr& read)> replace) {
  ir::ExprMap<Expr> memo;
  const auto rule = [&](const Expr& e) {
    return e.op() == Op::Call && e->name == step.func.name ? replace(e) : e;
  };
  for (Exprs* exprs : {&step.conditions, &step.target, &step.values}) {
    for (Expr& e : *exprs) e = ir::rewrite(e, rule, memo);
  }
  return step;
}

Expr element_at(const std::string& func, const Expr& like, const Exprs& point) {
  return ir::make_call(like.type(), func, point, static_cast<int>(like->index));
}

// Makes the Func in which each element has also the adjoints of the later ones made from it.
class ReverseScan {
 public:
  // The step reads `after` for what earlier steps wrote.
  ReverseScan(Workspace& work, const Step& step, const std::vector<Axis>& axes,
              const std::string& after)
      : work_(work), step_(step), axes_(axes), vars_(step.func.stages[0].args) {
    const auto is_after = [&](const Expr& leaf) { return leaf->name == after; };
    for (size_t i = 0; i < step.values.size(); ++i) {
      if (!step.values[i].type().is_float()) continue;
      floats_.push_back(i);
      const Share one{ir::make_float(adjoint_type(step.values[i].type()), 1), step.conditions};
      const auto as_it_is = [](const Share& share) { return share; };
      for (const auto& [read, share] : partials({{step.values[i], one}}, is_after, as_it_is))
        links_.push_back({i, read, masked(share.conditions, share.value)});
    }
  }

  Exprs run() {
    if (links_.empty()) return step_.adjoints;
    Exprs initial;
    for (const size_t i : floats_) {
      const Expr& adjoint = step_.adjoints[i];
      initial.push_back(adjoint ? adjoint : zero_of(adjoint_type(step_.values[i].type())));
    }
    func_ = work_.define(adjoint_name(step_.func.name), vars_, initial);
    Box support = step_.support;
    for (const Link& link : links_)
      analysis::include(support, work_.reach(step_.loops(), link.read->args), work_.simplify);
    if (!std::ranges::all_of(support, &Interval::bounded))
      Tape::refuse(step_, "it reads itself at a coordinate without limits. Wrap that in clamp().");
    if (!gather()) scatter();
    Exprs totals(step_.values.size());
    for (const size_t i : floats_) totals[i] = total(i, vars_);
    work_.supports[func_.name] = support;
    work_.add(std::move(func_));
    return totals;
  }

 private:
  // An element of the target changes by `slope` for each unit of `read`.
  struct Link {
    size_t element = 0;
    Expr read, slope;
  };

  int slot_of(size_t element) const {
    return static_cast<int>(std::ranges::find(floats_, element) - floats_.begin());
  }
  Expr total(size_t element, const Exprs& point) const {
    return ir::make_call(func_.type(slot_of(element)), func_.name, point, slot_of(element));
  }
  void pass_on(Exprs& values, const Link& link, const Expr& amount) const {
    Expr& value = values[slot_of(link.read->index)];
    value = value + ir::cast(value.type(), amount);
  }

  // A term's pure loops become the Func's Vars. Only what reads at them needs their limits.
  void make_pure(Term& term) {
    for (size_t d = 0; d < vars_.size(); ++d) {
      if (!step_.func.is_pure_dim(step_.stage, static_cast<int>(d))) continue;
      Loop& loop = *std::ranges::find(term.loops, step_.target[d], &Loop::var);
      loop.is_loose = loops_in(analysis::calls_in(term.expressions()), {loop}).empty();
      replace_loop(work_, term, step_.target[d], vars_[d]);
    }
  }

  void add_update(const Loops& loops, const std::vector<bool>& falls, Exprs target, Exprs values) {
    ir::Bindings reversed;
    for (size_t i = 0; i < loops.size(); ++i) {
      const Loop& loop = loops[i];
      if (falls[i]) reversed[loop.var->name] = loop.range.lo + loop.range.hi - loop.var;
    }
    ir::Substitution reverse(reversed);
    for (Exprs* exprs : {&target, &values}) {
      for (Expr& e : *exprs) e = work_.simplify(reverse(e));
    }
    work_.update(func_, loops, target, values);
  }

  // If each read is the target shifted, an element can collect from the steps that read it. That is
  // a linear recurrence again, which can run in parallel.
  bool gather() {
    Exprs shifts;  // of each link along each axis, in steps
    Box reached;
    std::vector<bool> falls(axes_.size());
    for (const Link& link : links_) {
      Exprs expected = step_.target, steps;
      Loops inner;
      size_t decisive = 0;
      for (size_t i = 0; i < axes_.size(); ++i) {
        const Axis& axis = axes_[i];
        const size_t d = axis.dimension;
        const Expr shift = work_.simplify((step_.target[d] - link.read[d]) * axis.scale);
        inner.push_back(axis.loop);
        if (std::abs(axis.scale) != 1 || shift->reads_memory || !loops_in({shift}, inner).empty() ||
            !loops_in({shift, axis.rest}, step_.pure).empty())
          return false;
        if (work_.simplify.range(shift).lo > 0) decisive = i;
        shifts.push_back(shift);
        steps.push_back(axis.loop.var - shift);
        expected[d] = link.read[d];
      }
      if (link.read->args != expected || !is_fixed_off_axes()) return false;
      std::fill(falls.begin() + static_cast<std::ptrdiff_t>(decisive), falls.end(), true);
      analysis::include(reached, work_.reach(step_.domain, steps), work_.simplify);
    }
    const Loops loops = work_.new_loops(reached);
    Exprs target = step_.target;
    for (size_t d = 0; d < vars_.size(); ++d) {
      if (step_.func.is_pure_dim(step_.stage, static_cast<int>(d))) target[d] = vars_[d];
    }
    for (size_t i = 0; i < axes_.size(); ++i)
      target[axes_[i].dimension] = loops[i].var * axes_[i].scale + axes_[i].rest;
    Exprs values;
    for (const size_t i : floats_) values.push_back(total(i, target));
    for (size_t k = 0; k < links_.size(); ++k) {
      Term term{step_.loops(), {}, step_.target, links_[k].slope};
      make_pure(term);
      ir::Bindings reader;
      for (size_t i = axes_.size(); i-- > 0;) {
        const Expr at = loops[i].var + ir::substitute(shifts[k * axes_.size() + i], reader);
        replace_loop(work_, term, axes_[i].loop.var, reader[axes_[i].loop.var->name] = at);
      }
      const Expr slope = work_.settle(loops, masked(term.conditions, term.value));
      pass_on(values, links_[k], slope * total(links_[k].element, term.target));
    }
    add_update(loops, falls, target, values);
    return true;
  }

  bool is_fixed_off_axes() const {
    for (size_t d = 0; d < vars_.size(); ++d) {
      const Expr& position = step_.target[d];
      const bool is_axis = std::ranges::count(axes_, d, &Axis::dimension) > 0;
      if (!is_axis && !step_.func.is_pure_dim(step_.stage, static_cast<int>(d)) &&
          !ir::is_uniform(position))
        return false;
    }
    return true;
  }

  // Each step hands its adjoint to the elements that it read, one after the other.
  void scatter() {
    const Loop which = work_.new_counter(ir::make_i32(std::ssize(links_)));
    Exprs target, amounts;
    for (const Link& link : links_) {
      Term term{step_.loops(), {}, link.read->args, link.slope};
      term.target.insert(term.target.end(), step_.target.begin(), step_.target.end());
      make_pure(term);
      const Exprs source(term.target.begin() + std::ssize(vars_), term.target.end());
      const Expr is_this = eq(which.var, ir::make_i32(std::ssize(amounts)));
      target.resize(vars_.size());
      for (size_t d = 0; d < vars_.size(); ++d)
        target[d] = amounts.empty() ? term.target[d] : select(is_this, term.target[d], target[d]);
      term.conditions.push_back(is_this);
      amounts.push_back(masked(term.conditions, term.value * total(link.element, source)));
    }
    Exprs values;
    for (const size_t i : floats_) values.push_back(total(i, target));
    for (size_t k = 0; k < links_.size(); ++k) pass_on(values, links_[k], amounts[k]);
    Loops loops = step_.domain;
    if (links_.size() > 1) loops.insert(loops.begin(), which);
    add_update(loops, std::vector<bool>(loops.size(), true), target, values);
  }

  Workspace& work_;
  const Step& step_;
  const std::vector<Axis>& axes_;
  const Exprs& vars_;
  std::vector<size_t> floats_;  // the elements that have an adjoint in `func_`
  std::vector<Link> links_;
  ir::Func func_;
};

}  // namespace

bool go_back_scan(Tape& tape, const Step& given) {
  Workspace& work = tape.work;
  const std::vector<Axis> axes = axes_of(work, given);
  if (axes.size() < given.domain.size()) return false;
  const std::string before = tape.version(given.func, given.stage - 1);
  const std::string after = tape.version(given.func, given.stage);
  Step step = with_own_reads(given, [&](const Expr& read) {
    return work.simplify(select(is_earlier(work, given, axes, read),
                                element_at(after, read, read->args),
                                element_at(before, read, read->args)));
  });
  step.adjoints = ReverseScan(work, step, axes, after).run();

  const Term one_write{step.loops(), step.conditions, step.target, ir::make_float(Float(32), 1)};
  const Expr writes = sum_of(work, adjoint_name(step.func.name) + "_written",
                             step.func.stages[0].args, {one_write});
  for (size_t i = 0; i < step.adjoints.size(); ++i) {
    if (!step.adjoints[i]) continue;
    tape.carry(step, i, [&](const Exprs& point) {
      return Share{.conditions = {eq(ir::with_args(writes, point), zero_of(Float(32)))}};
    });
    tape.spread(step.loops(), step.values[i], {step.adjoint_here(i), step.conditions}, after);
  }
  return true;
}

// The repeating loops become one more dimension, which keeps every round's values.
bool go_back_iteration(Tape& tape, const Step& step) {
  Workspace& work = tape.work;
  const std::vector<Axis> axes = axes_of(work, step);
  Loops rounds = step.domain, sweeps;
  for (const Axis& axis : axes) {
    std::erase_if(rounds, [&](const Loop& loop) { return loop.var == axis.loop.var; });
    sweeps.push_back(axis.loop);
  }
  const auto is_prefix = [&](const Loops& loops) {
    return std::ranges::mismatch(loops, step.domain, {}, &Loop::var, &Loop::var).in1 == loops.end();
  };
  const bool rounds_are_inner = !is_prefix(sweeps);
  const Exprs reads = analysis::calls_to(step.expressions(), step.func.name);
  const bool reads_others =
      std::ranges::any_of(reads, [&](const Expr& read) { return read->args != step.target; });
  if (!loops_in(step.target, rounds).empty() || step.func.rank() == ir::kMaxRank ||
      !analysis::calls_to(step.target, step.func.name).empty() ||
      (reads_others && rounds_are_inner && !is_prefix(rounds)))
    return false;

  Expr count = ir::make_i32(1);
  for (const Loop& loop : rounds) count = count * max(loop.extent(), ir::make_i32(0));
  const Loop round = work.new_loop({ir::make_i32(0), count - 1});
  ir::Bindings plain;
  Expr left = round.var;
  for (const Loop& loop : rounds) {
    const bool is_last = loop.var == rounds.back().var;
    plain[loop.var->name] = loop.range.lo + (is_last ? left : left % loop.extent());
    left = left / loop.extent();
  }
  Exprs vars = step.func.stages[0].args, initial;
  for (size_t d = 0; d < vars.size(); ++d) {
    if (step.func.is_pure_dim(step.stage, static_cast<int>(d)))
      plain[step.target[d]->name] = vars[d];
  }
  for (int i = 0; i < step.func.tuple_size(); ++i)
    initial.push_back(
        ir::make_call(step.func.type(i), tape.version(step.func, step.stage - 1), vars, i));
  std::string round_name = "round";
  while (std::ranges::count(vars, ir::make_var(round_name)) > 0) round_name += '_';
  vars.push_back(ir::make_var(round_name));
  ir::Func history = work.define(adjoint_name(step.func.name).substr(2) + "_rounds", vars, initial);

  const auto in_round = [&](Exprs point, const Expr& index) {
    point.push_back(index);
    return point;
  };
  const Step rewritten = with_own_reads(step, [&](const Expr& read) {
    const Expr earlier = is_earlier(work, step, axes, read);
    Exprs same;
    for (const Axis& axis : axes)
      same.push_back(eq(read[axis.dimension], step.target[axis.dimension]));
    const Expr index =
        rounds_are_inner
            ? select(earlier, count, select(ir::all_of(same), round.var, ir::make_i32(0)))
            : select(earlier, round.var + 1, round.var);
    return element_at(history.name, read, in_round(read->args, index));
  });
  ir::Substitution unfold(plain);
  Exprs target = in_round(step.target, round.var + 1), values;
  for (int i = 0; i < history.tuple_size(); ++i) {
    const Expr old =
        ir::make_call(history.type(i), history.name, in_round(step.target, round.var), i);
    values.push_back(
        work.simplify(unfold(select(ir::all_of(rewritten.conditions), rewritten.values[i], old))));
  }
  for (Expr& position : target) position = unfold(position);
  sweeps.insert(rounds_are_inner && reads_others ? sweeps.begin() : sweeps.end(), round);
  work.update(history, sweeps, target, values);
  history.stages[1].location = step.func.stages[step.stage].location;
  work.add(history);

  for (size_t i = 0; i < step.adjoints.size(); ++i) {
    if (!step.adjoints[i]) continue;
    const Loops loops = work.new_loops(work.supports.at(step.adjoints[i]->name));
    tape.add(element_at(history.name, initial[i], vars),
             {loops,
              {},
              in_round(vars_of(loops), count),
              ir::with_args(step.adjoints[i], vars_of(loops))});
  }
  tape.go_through_helper(history);
  return true;
}

}  // namespace bromide::gradients
