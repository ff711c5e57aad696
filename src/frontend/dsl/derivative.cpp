// Walks from the result to the inputs, and through each Func's definitions from last to first.
#include <bromide/derivative.h>

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/footprint.h"
#include "frontend/dsl/adjoint_sums.h"
#include "frontend/dsl/freeze.h"
#include "frontend/dsl/partials.h"
#include "ir/build.h"

namespace bromide::dsl {

struct Adjoints {
  /// By the key of a Func, an input or a parameter, the definition, and the element.
  std::map<std::tuple<std::string, int, int>, Func> funcs;
};

namespace {

using analysis::Box;
using ir::Op;
using rules::fail;
using rules::quote;
using Exprs = std::vector<ir::Expr>;

ir::Expr value_at(const Func& func, const Exprs& point) {
  return call(Access::func(func), point)[0];
}

std::string name_for(const std::string& name) { return "d_" + (is_made_up(name) ? "f" : name); }

// The Func as its first `count` definitions leave it.
FuncPtr truncated(const FuncPtr& func, size_t count) {
  if (count == func->func.stages.size()) return func;
  FuncPtr copy = Access::func(Func(func->name));
  ir::Func definition = func->func;
  definition.name = copy->key;
  definition.stages.resize(count);
  transform(definition, [&](const ir::Expr& root) {
    return ir::rewrite(root, [&](const ir::Expr& e) {
      if (e.op() != Op::Call || e->name != func->key) return e;
      return ir::make_call(e.type(), copy->key, e->args, static_cast<int>(e->index));
    });
  });
  install(*copy, std::move(definition));
  return copy;
}

class Propagator {
 public:
  explicit Propagator(const FuncPtr& output) : funcs_(funcs_in_order({output})) {
    for (const FuncPtr& func : funcs_) {
      if (func->input == nullptr) pipeline_.funcs.push_back(func->func);
    }
  }

  Adjoints run(const Func& adjoint, const Region& region) {
    const FuncPtr& output = funcs_.back();
    Scatter seed;
    for (const Range& range : region) {
      const ir::DomainVar var{Var().name(), unwrap(cast<int>(range.min)),
                              unwrap(cast<int>(range.extent))};
      seed.vars.push_back(var);
      seed.target.push_back(ir::make_var(var.name));
      needed_[output->key].push_back({simplify_(var.min), simplify_(var.min + var.extent - 1)});
    }
    const Exprs values = call(Access::func(adjoint), seed.target);
    for (size_t i = 0; i < values.size(); ++i) {
      seed.value = ir::cast(output->types[i], values[i]);
      if (seed.value.type().is_float()) terms_[{output->key, i}].push_back(seed);
    }
    for (auto func = funcs_.rbegin(); func != funcs_.rend(); ++func) visit(*func);
    for (auto& [key, terms] : terms_) {
      const Type type = terms[0].value.type();
      const std::string name = name_for(rules::untagged(key.first));
      result_.funcs.emplace(std::tuple(key.first, 0, 0), sum_of(name, type, {}, terms, simplify_));
    }
    return std::move(result_);
  }

 private:
  // One definition, with variables that no other has.
  struct Step {
    FuncPtr func, before, after;
    ir::Definition definition;
    std::vector<ir::DomainVar> vars;  // the domain's, then the pure ones

    Scatter scatter(Exprs target, ir::Expr value) const {
      return {vars, definition.domain.predicate, std::move(target), std::move(value)};
    }
  };

  void visit(const FuncPtr& func) {
    const auto stages = static_cast<int>(std::max<size_t>(func->func.stages.size(), 1));
    analysis::StageRegions regions;
    if (func->input == nullptr)
      regions = analysis::stage_regions(func->func, needed_[func->key], values_, simplify_);
    for (int stage = stages - 1; stage >= 0; --stage) {
      std::map<int, Func> adjoints = take_adjoints(*func, stage);
      if (func->input != nullptr) return;
      const Box& region = regions.stages[stage];
      for (const auto& [name, box] :
           analysis::footprint(func->func, func->func.stages[stage], region, values_, simplify_)
               .read) {
        analysis::include(needed_[name], box, simplify_);
      }
      if (adjoints.empty()) continue;
      const Step step = step_of(func, stage, region);
      for (const auto& [element, adjoint] : adjoints) go_back(step, element, adjoint);
    }
  }

  // The terms that have come in for the values which this definition leaves.
  std::map<int, Func> take_adjoints(const FuncState& func, int stage) {
    std::map<int, Func> adjoints;
    for (int element = 0; element < std::ssize(func.types); ++element) {
      auto entry = terms_.extract({func.key, element});
      if (entry.empty()) continue;
      const Func sum = sum_of(name_for(func.name), func.types[element], func.args,
                              std::move(entry.mapped()), simplify_);
      adjoints.emplace(element, sum);
      result_.funcs.emplace(std::tuple(func.key, stage, element), sum);
    }
    return adjoints;
  }

  Step step_of(const FuncPtr& func, int stage, const Box& region) {
    Step step{func, stage > 0 ? truncated(func, stage) : nullptr, truncated(func, stage + 1),
              func->func.stages[stage]};
    step.vars = step.definition.domain.vars;
    for (int d = 0; d < func->rank; ++d) {
      if (!func->func.is_pure_dim(stage, d)) continue;
      if (!region[d].bounded()) refuse(step, "it is read at coordinates without known limits");
      step.vars.push_back(
          {func->func.dims[d].var, region[d].lo, simplify_(region[d].hi - region[d].lo + 1)});
    }
    ir::Bindings renamed;
    for (ir::DomainVar& var : step.vars) {
      const std::string fresh = Var().name();
      renamed[std::exchange(var.name, fresh)] = ir::make_var(fresh);
    }
    ir::Substitution rename(renamed);
    analysis::map_definition(step.definition, [&](const ir::Expr& e) { return rename(e); });
    Exprs controls = step.definition.args;
    controls.push_back(step.definition.domain.predicate);
    if (!analysis::calls_to(controls, func->key).empty())
      refuse(step, "an update's coordinates or condition read the Func itself");
    return step;
  }

  [[noreturn]] static void refuse(const Step& step, const char* reason) {
    fail("propagate_adjoints cannot differentiate ", quote(step.func->name), ": ", reason, ".");
  }

  void go_back(const Step& step, int element, const Func& adjoint) {
    const Exprs& target = step.definition.args;
    const ir::Expr& value = step.definition.values[element];
    if (!step.before) return spread(step, value, value_at(adjoint, target));

    const ir::Expr old = ir::make_call(value.type(), step.func->key, target, element);
    const Op op = value.op();
    const bool commutes = op == Op::Add || op == Op::Min || op == Op::Max;
    const size_t side = commutes && value[0] == old ? 1 : op == Op::Sub ? 1 : 0;
    if ((!commutes && op != Op::Sub) || value[1 - side] != old ||
        analysis::calls(value[side], step.func->key)) {
      return overwrite(step, element, adjoint);
    }
    Scatter kept = whole(step, adjoint);
    ir::Expr share = op == Op::Sub ? -value_at(adjoint, target) : value_at(adjoint, target);
    if (op == Op::Min || op == Op::Max) {
      // The terms that equal the extreme share its adjoint.
      const auto wins = [&](const ir::Expr& term, const Exprs& at) {
        return ir::cast(value.type(), ir::eq(term, call(step.after, at)[element]));
      };
      Scatter start = kept;
      start.value = wins(call(step.before, kept.target)[element], kept.target);
      const Func ties = sum_of("ties", value.type(), step.func->args,
                               {start, step.scatter(target, wins(value[side], target))}, simplify_);
      const ir::Expr one = ir::make_float(value.type(), 1);
      share = share * wins(value[side], target) / ir::max(value_at(ties, target), one);
      kept.value = kept.value * start.value / ir::max(value_at(ties, kept.target), one);
    }
    terms_[{step.func->key, element}].push_back(kept);
    spread(step, value[side], share);
  }

  // All of `adjoint`, as a term.
  Scatter whole(const Step& step, const Func& adjoint) {
    Scatter term;
    const Box stored =
        analysis::stage_regions(step.func->func, needed_[step.func->key], values_, simplify_)
            .stored;
    for (const analysis::Interval& side : stored) {
      if (!side.bounded()) refuse(step, "it is used at coordinates without known limits");
      term.vars.push_back({Var().name(), side.lo, simplify_(side.hi - side.lo + 1)});
      term.target.push_back(ir::make_var(term.vars.back().name));
    }
    term.value = value_at(adjoint, term.target);
    return term;
  }

  // An update that writes each element once, from old values or, as a scan, from earlier steps.
  void overwrite(const Step& step, int element, const Func& adjoint) {
    const Exprs& target = step.definition.args;
    const std::vector<std::pair<size_t, int64_t>> axes = axes_of(step);
    const auto is_from_scan = [&](const ir::Expr& read) {
      if (axes.empty() || read->args == target) return false;
      if (step.func->types.size() > 1) refuse(step, "it scans a tuple");
      for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
        const analysis::Range gap =
            simplify_.difference(simplify_(read[axis->first]), simplify_(target[axis->first]));
        if (axis->second > 0 ? gap.hi < 0 : gap.lo > 0) return true;
        if (gap.lo != 0 || gap.hi != 0) break;
      }
      refuse(step, "an update may read an element that it overwrites later");
    };
    const ir::Expr value = ir::rewrite(step.definition.values[element], [&](const ir::Expr& e) {
      if (e.op() != Op::Call || e->name != step.func->key) return e;
      return call(is_from_scan(e) ? step.after : step.before, e->args)[e->index];
    });
    const Func written = scanned_back(step, value, adjoint);
    Func untouched(name_for(step.func->name));
    untouched(step.func->args) = written(step.func->args);
    add_in_order(untouched, step, step.scatter(target, ir::make_float(value.type(), 0)));
    terms_[{step.func->key, element}].push_back(whole(step, untouched));
    spread(step, value, value_at(written, target));
  }

  // For each of the domain's variables, the dimension that follows it, and in which direction.
  std::vector<std::pair<size_t, int64_t>> axes_of(const Step& step) {
    std::vector<std::pair<size_t, int64_t>> axes;
    const Exprs& target = step.definition.args;
    for (size_t i = 0; i < step.definition.domain.vars.size(); ++i) {
      const ir::Expr var = ir::make_var(step.vars[i].name);
      for (size_t d = 0; d < target.size() && axes.size() == i; ++d) {
        const int64_t scale = simplify_.linear(simplify_(target[d])).scale_of(var);
        if (scale != 0 && ir::is_uniform(simplify_(target[d] - var * scale)))
          axes.emplace_back(d, scale);
      }
      if (axes.size() == i) {
        refuse(step,
               "an update that may write an element several times must be a sum, a minimum or a "
               "maximum");
      }
    }
    return axes;
  }

  // Runs the scan backwards, so that each element collects the adjoints of those made from it.
  static Func scanned_back(const Step& step, const ir::Expr& value, const Func& adjoint) {
    Func total(name_for(step.func->name));
    total(step.func->args) = adjoint(step.func->args);
    const Exprs& target = step.definition.args;
    const ir::Expr which = ir::make_var(Var().name());
    Scatter back = step.scatter({}, {});
    int64_t count = 0;
    for (const auto& [read, share] : partials(value, value_at(total, target))) {
      if (read.op() != Op::Call || read->name != step.after->key) continue;
      const ir::Expr is_this = ir::eq(which, ir::make_i32(count));
      if (count++ == 0) back = step.scatter(read->args, share);
      const auto choose = [&](ir::Expr& chosen, const ir::Expr& own) {
        if (chosen != own) chosen = ir::select(is_this, own, chosen);
      };
      for (size_t d = 0; d < target.size(); ++d) choose(back.target[d], read[d]);
      choose(back.value, share);
    }
    if (count == 0) return adjoint;
    back.value = value_at(total, back.target) + back.value;
    ir::Bindings reversed;
    for (size_t i = 0; i < step.definition.domain.vars.size(); ++i) {
      const ir::DomainVar& var = step.vars[i];
      reversed[var.name] = var.min * 2 + var.extent - 1 - ir::make_var(var.name);
    }
    back = substituted(back, reversed);
    if (count > 1)
      back.vars.insert(back.vars.begin(), {which->name, ir::make_i32(0), ir::make_i32(count)});
    add_in_order(total, step, back);
    return total;
  }

  // The step's pure Vars stay pure.
  static void add_in_order(const Func& func, const Step& step, Scatter update) {
    ir::Bindings pure;
    for (size_t i = step.definition.domain.vars.size(); i < step.vars.size(); ++i) {
      const ir::DomainVar& var = step.vars[i];
      const Exprs& target = step.definition.args;
      const ir::Expr own = unwrap(
          step.func->args[std::ranges::find(target, ir::make_var(var.name)) - target.begin()]);
      pure[var.name] = own;
      update.vars.pop_back();
    }
    add_update(func, substituted(update, pure));
  }

  void spread(const Step& step, const ir::Expr& value, const ir::Expr& adjoint) {
    for (const auto& [leaf, share] : partials(value, adjoint)) {
      if (step.before && leaf->name == step.after->key) continue;  // The scan has passed it on.
      const bool is_old = step.before && leaf->name == step.before->key;
      terms_[{is_old ? step.func->key : leaf->name, leaf->index}].push_back(
          step.scatter(leaf->args, share));
    }
  }

  std::vector<FuncPtr> funcs_;
  ir::Pipeline pipeline_;
  analysis::Simplifier simplify_;
  analysis::ValueBounds values_{pipeline_, simplify_};
  std::map<std::string, Box> needed_;
  std::map<std::pair<std::string, int64_t>, std::vector<Scatter>> terms_;
  Adjoints result_;
};

Func gradient(const Adjoints* adjoints, const std::string& key, int stage,
              const std::vector<Type>& types, const std::vector<Var>& args) {
  if (adjoints == nullptr) fail("an empty Derivative is used. Get one from propagate_adjoints.");
  std::vector<Expr> values;
  for (int element = 0; element < std::ssize(types); ++element) {
    const auto found = adjoints->funcs.find({key, stage, element});
    if (found == adjoints->funcs.end()) {
      values.push_back(cast(types[element], 0));
    } else if (types.size() == 1) {
      return found->second;
    } else {
      values.push_back(found->second(args));
    }
  }
  Func func(name_for(rules::untagged(key)));
  func(args) = Tuple(values);
  return func;
}

}  // namespace
}  // namespace bromide::dsl

namespace bromide {

using dsl::Access;

Func Derivative::operator()(const Func& func, int update) const {
  if (update != -1) func.update(update);
  return dsl::gradient(state_.get(), Access::func(func)->key, update + 1, func.types(),
                       func.args());
}

Func Derivative::operator()(const Parameter& scalar) const {
  if (scalar.is_buffer()) rules::fail(rules::quote(scalar.name()), " is not a scalar.");
  return dsl::gradient(state_.get(), Access::state(scalar)->key, 0, {scalar.type()}, {});
}

Derivative propagate_adjoints(const Func& output, const Func& adjoint, const Region& region) {
  if (output.dimensions() != std::ssize(region) || output.outputs() != adjoint.outputs()) {
    rules::fail("propagate_adjoints needs an adjoint and a region with the ",
                rules::count_of(output.dimensions(), "dimension"), " and ",
                rules::count_of(output.outputs(), "value"), " of ", rules::quote(output.name()),
                ".");
  }
  const dsl::FuncPtr state = Access::func(Pipeline(output).outputs()[0]);
  return Access::make<Derivative>(
      std::make_shared<const dsl::Adjoints>(dsl::Propagator(state).run(adjoint, region)));
}

Derivative propagate_adjoints(const Func& output, const RawBuffer& adjoint) {
  Region region;
  for (const Dimension& dimension : adjoint.shape())
    region.emplace_back(dimension.min, dimension.extent);
  return propagate_adjoints(output, Func(adjoint), region);
}

Derivative propagate_adjoints(const Func& output) {
  Func one("adjoint");
  one(output.args()) = Tuple(std::vector<Expr>(output.outputs(), 1.0f));
  return propagate_adjoints(output, one, Region(output.dimensions(), {0, 1}));
}

}  // namespace bromide
