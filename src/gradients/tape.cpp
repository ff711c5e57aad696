#include "gradients/tape.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/footprint.h"
#include "frontend/rules/messages.h"
#include "gradients/sums.h"

namespace bromide::gradients {
namespace {

// No adjoint is stored along a coordinate that data can move further than this.
constexpr double kFurthestGather = 8192;
constexpr int64_t kMostCases = 32;

Expr renamed_calls(const Expr& root, const std::string& from, const std::string& to) {
  return ir::rewrite(root, [&](const Expr& e) {
    if (e.op() != Op::Call || e->name != from) return e;
    return ir::make_call(e.type(), to, e->args, static_cast<int>(e->index));
  });
}

// Whether it is short and chooses between expressions, as the index of a mux does.
bool chooses_cases(const Loop& loop, const Expr& value) {
  const auto lo = ir::as_int(loop.range.lo), hi = ir::as_int(loop.range.hi);
  return lo && hi && *hi - *lo < kMostCases &&
         ir::any_node(
             value,
             [&](const Expr& e) {
               return (e.op() == Op::Eq || e.op() == Op::Ne) && e[0] == loop.var &&
                      ir::as_int(e[1]);
             });
}

// The cases then go through what they have in common together.
std::vector<Partial> written_out(Workspace& work, const Partial& root, const Loop& loop) {
  std::vector<Partial> cases;
  for (int64_t i = *ir::as_int(loop.range.lo); i <= *ir::as_int(loop.range.hi); ++i) {
    ir::Substitution fix({{loop.var->name, ir::make_i32(i)}});
    const Expr holds = work.simplify(fix(ir::all_of(root.share.conditions)));
    cases.push_back({work.simplify(fix(root.of)),
                     {work.simplify(fix(root.share.value)), ir::conjuncts(holds)}});
  }
  return cases;
}

std::string stem_of(const std::string& name) {
  const std::string plain = rules::untagged(name);
  return plain.substr(0, plain.find("$$"));
}

}  // namespace

std::string adjoint_name(const std::string& name) { return "d_" + stem_of(name); }

Exprs buffer_vars(size_t rank) {
  Exprs vars;
  for (size_t d = 0; d < rank; ++d)
    vars.push_back(ir::make_var(d < 3 ? std::string(1, "xyz"[d]) : concat('v', d)));
  return vars;
}

Loops Step::loops() const {
  Loops all = pure;
  all.insert(all.end(), domain.begin(), domain.end());
  return all;
}

Exprs Step::expressions() const {
  Exprs all = values;
  for (const Exprs* more : {&target, &conditions})
    all.insert(all.end(), more->begin(), more->end());
  return all;
}

void Tape::refuse(const Step& step, const std::string& reason) {
  ir::fail_at(step.func.stages[step.stage].location,
              concat(step.stage > 0 ? concat("update ", step.stage - 1, " of ") : "",
                     rules::quote(step.func.name), " cannot be differentiated: ", reason));
}

const std::string& Tape::origin_of(const std::string& name) const {
  const auto found = origins_.find(name);
  return found == origins_.end() ? name : found->second;
}

void Tape::add(const Expr& leaf, Term term) {
  waiting_[{origin_of(leaf->name), static_cast<int>(leaf->index)}].push_back(std::move(term));
}

// A costly share gets a Func, or each tap would compute it again.
Share Tape::kept(const Loops& loops, const Share& share) {
  Term term{{}, share.conditions, {}, share.value};
  const Exprs calls = analysis::calls_in(term.expressions());
  const auto is_forward = [&](const Expr& call) {
    return call->variables != 0 && !work.supports.contains(call->name);
  };
  term.loops = loops_in(term.expressions(), loops);
  if (std::ranges::count_if(calls, is_forward) < 2 || term.loops.size() > ir::kMaxRank)
    return share;
  term.target = vars_of(term.loops);
  const Expr sum = sum_of(work, "share", buffer_vars(term.loops.size()), {term});
  return {ir::with_args(sum, term.target)};
}

// The value of a pure Func that data indexes without limits, as a warp does a boundary condition.
Expr Tape::looked_through(const Loops& loops, const Expr& leaf) {
  const Box reach = work.reach(loops, leaf->args);
  bool is_far = false;
  for (size_t d = 0; d < reach.size(); ++d) {
    is_far = is_far || !reach[d].bounded() ||
             (leaf[d]->reads_memory && work.typical_length(reach[d]) > kFurthestGather);
  }
  const ir::Func* func = is_far ? work.pipeline.find_func(leaf->name) : nullptr;
  if (func == nullptr || func->has_updates() || origins_.contains(leaf->name)) return {};
  result_.bypassed.insert(func->name);
  ir::Bindings point;
  for (int d = 0; d < func->rank(); ++d) point[func->dims[d].var] = leaf[d];
  return ir::substitute(func->stages[0].values[leaf->index], point);
}

void Tape::spread(Loops loops, const Expr& value, const Share& share, const std::string& done) {
  std::vector<Partial> roots{{work.simplify(value), share}};
  const auto chooses = [&](const Loop& loop) { return chooses_cases(loop, roots[0].of); };
  if (const auto index = std::ranges::find_if(loops, chooses); index != loops.end()) {
    roots = written_out(work, roots[0], *index);
    loops.erase(index);
  }
  const auto is_wanted = [&](const Expr& leaf) {
    return leaf->name != done && varying_.contains(origin_of(leaf->name));
  };
  const auto keep = [&](const Share& common) { return kept(loops, common); };
  for (const auto& [leaf, part] : partials(roots, is_wanted, keep)) {
    if (const Expr definition = looked_through(loops, leaf)) {
      spread(loops, definition, part);
    } else {
      add(leaf, {loops, part.conditions, leaf->args, part.value});
    }
  }
}

void Tape::carry(const Step& step, size_t element, FunctionRef<Share(const Exprs& point)> factor) {
  const Expr& adjoint = step.adjoints[element];
  Term term{.loops = work.new_loops(work.supports.at(adjoint->name))};
  term.target = vars_of(term.loops);
  const Share share = factor(term.target);
  term.conditions = share.conditions;
  term.value = ir::with_args(adjoint, term.target);
  if (share.value) term.value = term.value * share.value;
  waiting_[{step.func.name, static_cast<int>(element)}].push_back(std::move(term));
}

std::string Tape::version(const ir::Func& func, int stage) {
  if (stage + 1 == std::ssize(func.stages)) return func.name;
  if (const auto known = versions_.find({func.name, stage}); known != versions_.end())
    return known->second;
  Exprs initial = func.stages[0].values;
  for (int i = 0; stage > 0 && i < func.tuple_size(); ++i)
    initial[i] = ir::make_call(func.type(i), version(func, stage - 1), func.stages[0].args, i);
  // Whatever an element holds before its first write, nothing may depend on it.
  for (Expr& value : initial) value = value.op() == Op::Undef ? zero_of(value.type()) : value;
  ir::Func copy =
      work.define(concat(stem_of(func.name), "_at", stage), func.stages[0].args, initial);
  if (stage > 0) {
    analysis::map_definition(copy.stages.emplace_back(func.stages[stage]),
                             [&](const Expr& e) { return renamed_calls(e, func.name, copy.name); });
  }
  origins_[copy.name] = func.name;
  return versions_[{func.name, stage}] = work.add(std::move(copy))->name;
}

Step Tape::step_of(const ir::Func& func, int stage, Exprs adjoints) {
  Step step{func, stage, std::move(adjoints)};
  for (const Expr& adjoint : step.adjoints) {
    if (adjoint) analysis::include(step.support, work.supports.at(adjoint->name), work.simplify);
  }
  if (!std::ranges::all_of(step.support, &Interval::bounded))
    refuse(step, "it is read at a coordinate that has no known limits. Wrap that in clamp().");

  // A domain's condition may be all that keeps the reads in range, so the loops follow it.
  const ir::Definition& definition = func.stages[stage];
  ir::Definition variables{.domain = definition.domain};
  for (int d = 0; d < func.rank(); ++d) {
    if (func.is_pure_dim(stage, d)) variables.args.push_back(func.stages[0].args[d]);
  }
  const size_t pure_count = variables.args.size();
  for (const ir::DomainVar& var : definition.domain.vars)
    variables.args.push_back(ir::make_var(var.name));
  const auto ranges = [&] {
    return analysis::footprint(func, variables, step.support, work.values, work.simplify).written;
  };
  const Box narrowed = ranges();
  variables.domain.predicate = {};
  const Box whole = ranges();
  ir::Bindings loops;
  for (size_t i = 0; i < whole.size(); ++i) {
    if (!whole[i].bounded()) refuse(step, "its domain has no known limits. Use simpler bounds.");
    Loop loop = work.new_loop(narrowed[i]);
    // If the condition never holds, a clamped variable must still lie in the domain.
    if (loop.range.lo != whole[i].lo)
      loop.readable.lo = work.simplify(min(loop.range.lo, whole[i].hi));
    if (loop.range.hi != whole[i].hi)
      loop.readable.hi = work.simplify(max(loop.range.hi, whole[i].lo));
    loops[variables.args[i]->name] = loop.var;
    (i < pure_count ? step.pure : step.domain).push_back(loop);
  }
  ir::Substitution rename(loops);
  for (const Expr& arg : definition.args) step.target.push_back(work.simplify(rename(arg)));
  for (int i = 0; i < func.tuple_size(); ++i) {
    const Expr& value = definition.values[i];
    const bool keeps_old = value.op() == Op::Undef && stage > 0;
    step.values.push_back(keeps_old ? ir::make_call(value.type(), func.name, step.target, i)
                                    : work.simplify(rename(value)));
  }
  step.conditions = ir::conjuncts(work.simplify(rename(definition.domain.predicate)));
  return step;
}

void Tape::go_through(const ir::Func& func) {
  for (int stage = static_cast<int>(func.stages.size()) - 1; stage >= 0; --stage) {
    Exprs adjoints(func.tuple_size());
    for (int i = 0; i < func.tuple_size(); ++i) {
      const auto terms = waiting_.extract({func.name, i});
      if (terms.empty()) continue;
      adjoints[i] = sum_of(work, adjoint_name(func.name), func.stages[0].args, terms.mapped());
      result_.of[{func.name, stage, i}] = adjoints[i];
    }
    if (std::ranges::none_of(adjoints, [](const Expr& e) { return static_cast<bool>(e); })) return;
    const Step step = step_of(func, stage, std::move(adjoints));
    if (stage == 0) {
      for (size_t i = 0; i < step.values.size(); ++i) {
        if (step.adjoints[i]) spread(step.pure, step.values[i], {step.adjoint_here(i)});
      }
    } else if (!go_back_reduction(*this, step, true) && !go_back_scan(*this, step) &&
               !go_back_reduction(*this, step, false) && !go_back_last_write(*this, step) &&
               !go_back_iteration(*this, step)) {
      refuse(step,
             "it may write an element several times, at steps that cannot be told in advance, and "
             "it is no sum, product, minimum or maximum. Make it one of those, or give each step "
             "an element of its own by making the domain's variables coordinates.");
    }
  }
}

void Tape::go_through_helper(const ir::Func& func) {
  varying_.insert(func.name);
  go_through(func);
}

Adjoints Tape::finish() {
  for (const auto& [key, terms] : waiting_) {
    result_.of[{key.first, 0, 0}] =
        sum_of(work, adjoint_name(key.first), buffer_vars(terms[0].target.size()), terms);
  }
  return std::move(result_);
}

Adjoints propagate(Workspace& work, const std::vector<Seed>& seeds, std::set<std::string> varying) {
  const std::vector<ir::Func> forward = work.pipeline.funcs;
  for (const ir::Func& func : forward) {
    for (const ir::Definition& stage : func.stages) {
      ir::for_each_node(stage.values, [&](const Expr& e) {
        const bool is_leaf = e.op() == Op::Call || e.op() == Op::Param;
        if (is_leaf && e.type().is_float() && varying.contains(e->name)) varying.insert(func.name);
      });
    }
  }
  Tape tape(work, varying);
  for (const Seed& seed : seeds) {
    if (!varying.contains(seed.func->name)) continue;
    Term term{.loops = work.new_loops(seed.region)};
    term.target = vars_of(term.loops);
    term.value = ir::cast(adjoint_type(seed.func.type()), ir::with_args(seed.adjoint, term.target));
    tape.add(seed.func, std::move(term));
  }
  for (auto func = forward.rbegin(); func != forward.rend(); ++func) tape.go_through(*func);
  return tape.finish();
}

}  // namespace bromide::gradients
