// Boundary conditions and interpolations act on each axis separately, and so do their adjoints
// here: a stage sums the terms with one axis left as it is, and its consumer then maps that axis.
//
//   for x, y: sum(clamp(x), clamp(y)) += v
//     =>   for x, y: stage(x, clamp(y)) += v   and   for x, y: sum(clamp(x), y) += stage(x, y)
#include "gradients/sums.h"

#include <algorithm>

#include "gradients/gather.h"
#include "gradients/loop_sums.h"
#include "gradients/pieces.h"

namespace bromide::gradients {
namespace {

// A stage may have this many elements for each step of a term in it.
constexpr double kSparsestStage = 4;
constexpr size_t kMostCorners = 4;

// What is clamped, under arithmetic with fixed values.
Expr clamped_part(Expr e) {
  Expr found;
  while (e.op() >= Op::Add && e.op() <= Op::Max && ir::is_uniform(e[0]) != ir::is_uniform(e[1])) {
    const bool clamps = e.op() == Op::Min || e.op() == Op::Max;
    e = Expr(e[ir::is_uniform(e[0]) ? 1 : 0]);
    if (clamps) found = e;
  }
  return found;
}

// Takes the factors that depend on `loop` alone out of a product, and multiplies `weight` by them.
Expr without_weights(const Expr& e, const Loop& loop, const Loops& loops, Expr& weight) {
  if (e.op() == Op::Neg) return -without_weights(e[0], loop, loops, weight);
  for (size_t side = 0; e.op() == Op::Mul && side < 2; ++side) {
    const Loops used = loops_in({e[side]}, loops);
    if (used.size() > 1) continue;
    const bool is_weight = used.size() == 1 && used[0].var == loop.var;
    if (is_weight) weight = weight * e[side];
    const Expr rest = without_weights(e[1 - side], loop, loops, weight);
    return is_weight ? rest : rest * e[side];
  }
  if (e.op() != Op::Mul) return e;
  // Adjoints are multiplied from the right, so the left operand is the rest of the chain.
  return without_weights(e[0], loop, loops, weight) * e[1];
}

class Summer {
 public:
  Summer(Workspace& work, const std::string& name, const Exprs& vars, Type type)
      : work_(work), name_(name), vars_(vars), type_(type), axis_(work.new_loop({}).var) {}

  Expr run(const Terms& terms) {
    Box support;
    for (const Term& term : terms) {
      analysis::include(support, work_.reach(term.loops, term.target), work_.simplify);
      sort(term);
    }
    finish_stages();
    return define(support);
  }

 private:
  // sum(..., map(axis), ...) += weight(axis) * (the sum of `terms`)(..., axis, ...)
  struct Stage {
    size_t dimension = 0;
    Expr map, weight;
    Terms terms;
    Expr sum;
  };
  // The terms that have the same loops and target, and the same conditions outside those loops.
  struct Group {
    Loops loops;
    Exprs conditions, target;
    Expr value;
  };

  void sort(const Term& untidy, bool may_stage = true) {
    const std::optional<Term> term = tidied(work_, untidy);
    if (!term) return;
    for (size_t d = 0; d < vars_.size(); ++d) {
      if (term->target[d]->reads_memory) continue;
      if (may_stage && stage(*term, d)) return;
      const Terms pieces = pieces_of(work_, *term, d);
      for (const Term& piece : pieces) sort(piece, may_stage);
      if (!pieces.empty()) return;
    }
    group(gathered(work_, *term, vars_));
  }

  bool is_linear(const Term& term, const Expr& position) {
    return std::ranges::all_of(loops_in({position}, term.loops), [&](const Loop& loop) {
      return as_linear(work_, position, loop.var).has_value();
    });
  }

  bool stage(const Term& term, size_t d) {
    const Expr& position = term.target[d];
    const Loops loops = loops_in({position}, term.loops);
    const Expr clamped = clamped_part(position);
    if (is_linear(term, position) || (!clamped && loops.size() > 1)) return false;
    const Expr kept = clamped ? clamped : loops[0].var;
    bool is_only_work = kept.op() == Op::Var && (!clamped || term.value.op() == Op::Call);
    for (size_t other = 0; other < vars_.size(); ++other) {
      const Expr& at = term.target[other];
      if (other == d) continue;
      if (!clamped && !at->reads_memory && uses(at, loops[0])) return false;
      is_only_work = is_only_work && is_linear(term, at);
    }
    if (is_only_work) return false;

    Term inner = term;
    inner.target[d] = kept;
    const Loops elements = work_.new_loops(work_.reach(inner.loops, inner.target));
    if (work_.typical_volume(elements) > kSparsestStage * work_.typical_volume(term.loops))
      return false;
    Stage wanted{.dimension = d, .weight = ir::make_float(type_, 1)};
    if (!clamped) inner.value = without_weights(term.value, loops[0], term.loops, wanted.weight);
    ir::ExprMap<Expr> on_axis{{kept, axis_}};
    const auto same = [](const Expr& e) { return e; };
    wanted.map = ir::rewrite(position, same, on_axis);
    wanted.weight = ir::rewrite(wanted.weight, same, on_axis);
    auto found = std::ranges::find_if(stages_, [&](const Stage& stage) {
      return stage.dimension == d && stage.map == wanted.map && stage.weight == wanted.weight;
    });
    if (found == stages_.end()) found = stages_.insert(found, wanted);
    found->terms.push_back(std::move(inner));
    return true;
  }

  // The two ends of an interpolation differ only in their weights, so they share a stage.
  void finish_stages() {
    for (Stage& stage : stages_) {
      const Stage& first = *std::ranges::find_if(stages_, [&](const Stage& other) {
        return std::ranges::is_permutation(other.terms, stage.terms);
      });
      stage.sum = first.sum ? first.sum : sum_of(work_, name_ + "_stage", vars_, stage.terms);
      Term term{.loops = work_.new_loops(work_.supports.at(stage.sum->name))};
      term.target = vars_of(term.loops);
      ir::Substitution along({{axis_->name, term.target[stage.dimension]}});
      term.value = ir::with_args(stage.sum, term.target) * along(stage.weight);
      term.target[stage.dimension] = along(stage.map);
      sort(term, false);
    }
  }

  void group(Term term) {
    Group wanted;
    // Loops of one range are the same loop to every term.
    ir::Bindings shared;
    for (const Loop& loop : term.loops) {
      if (counters_.size() == shared.size()) counters_.push_back(work_.new_loop({}).var);
      wanted.loops.push_back({counters_[shared.size()], loop.range, loop.readable});
      shared[loop.var->name] = wanted.loops.back().var;
    }
    ir::Substitution rename(shared);
    term.map([&](const Expr& e) { return rename(e); });
    const Expr holds = work_.settle(wanted.loops, ir::all_of(term.conditions));
    if (ir::is_const(holds, 0)) return;
    Exprs inside;
    for (const Expr& condition : ir::conjuncts(holds)) {
      const bool is_outside = term.target == vars_ && loops_in({condition}, wanted.loops).empty();
      (is_outside ? wanted.conditions : inside).push_back(condition);
    }
    wanted.target = term.target;
    wanted.value = masked_product(work_, inside, term.value);
    const auto found = std::ranges::find_if(groups_, [&](const Group& group) {
      return Term{group.loops, group.conditions, group.target} ==
             Term{wanted.loops, wanted.conditions, wanted.target};
    });
    if (found == groups_.end()) return groups_.push_back(std::move(wanted));
    found->value = found->value + wanted.value;
  }

  Expr define(const Box& support) {
    Expr total;
    for (const Group& group : groups_) {
      if (group.target != vars_) continue;
      const Expr part = masked(group.conditions,
                               summed_over(work_, name_ + "_sum", vars_, group.loops, group.value));
      total = total ? total + part : part;
    }
    std::erase_if(groups_, [&](const Group& group) { return group.target == vars_; });
    if (total && groups_.empty() && is_same_adjoint(total, support)) return total;
    ir::Func func = work_.define(name_, vars_, {total ? total : zero_of(type_)});
    while (!groups_.empty()) {
      const Group scatter = take_scatter();
      work_.update(func, scatter.loops, scatter.target,
                   {ir::make_call(type_, func.name, scatter.target) + scatter.value});
    }
    work_.supports[func.name] = support;
    return work_.add(std::move(func));
  }

  // The corners of an interpolation take turns in one update, so that its loads are made once.
  Group take_scatter() {
    std::vector<Group> corners{groups_[0]};
    groups_.erase(groups_.begin());
    std::erase_if(groups_, [&](const Group& group) {
      bool fits = corners.size() < kMostCorners && Term{group.loops} == Term{corners[0].loops} &&
                  group.loops.size() < ir::kMaxRank;
      for (size_t d = 0; d < vars_.size(); ++d) {
        const Expr &one = corners[0].target[d], &other = group.target[d];
        fits = fits && (one == other || (one->reads_memory && other->reads_memory));
      }
      if (fits) corners.push_back(group);
      return fits;
    });
    Group all = corners[0];
    if (corners.size() == 1) return all;
    const Loop corner = work_.new_counter(ir::make_i32(std::ssize(corners)));
    all.loops.insert(all.loops.begin(), corner);
    for (int i = 1; i < std::ssize(corners); ++i) {
      const auto choose = [&](Expr& chosen, const Expr& own) {
        if (chosen != own) chosen = select(eq(corner.var, ir::make_i32(i)), own, chosen);
      };
      for (size_t d = 0; d < vars_.size(); ++d) choose(all.target[d], corners[i].target[d]);
      choose(all.value, corners[i].value);
    }
    return all;
  }

  bool is_same_adjoint(const Expr& e, const Box& support) const {
    const auto same = [](const Interval& a, const Interval& b) {
      return a.lo == b.lo && a.hi == b.hi;
    };
    return e.op() == Op::Call && e->args == vars_ && work_.supports.contains(e->name) &&
           std::ranges::equal(work_.supports.at(e->name), support, same);
  }

  Workspace& work_;
  const std::string& name_;
  const Exprs& vars_;
  const Type type_;
  const Expr axis_;
  std::vector<Stage> stages_;
  std::vector<Group> groups_;
  Exprs counters_;
};

}  // namespace

Expr sum_of(Workspace& work, const std::string& name, const Exprs& vars, const Terms& terms) {
  return Summer(work, name, vars, terms[0].value.type()).run(terms);
}

}  // namespace bromide::gradients
