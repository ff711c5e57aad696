#include "rewrite/inline_updates.h"

#include <bromide/error.h>

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/reduction.h"
#include "analysis/simplify.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;
using ir::Op;

constexpr int64_t kMostSteps = 512;

// One update with some of its domain's variables fixed. Each other one is a coordinate.
struct Step {
  ir::Definition definition;
  std::map<size_t, ir::DomainVar> swept;  // by dimension
};

class Expander {
 public:
  explicit Expander(const ir::Func& func) : func_(func) {}

  std::optional<std::vector<Step>> steps() {
    std::vector<Step> all;
    for (int stage = 0; stage < static_cast<int>(func_.stages.size()); ++stage) {
      for (const Expr& e : ir::expressions_of(func_.stages[stage])) {
        if (ir::any_node(e, [](const Expr& node) {
              return node.op() == Op::Undef || node.op() == Op::Print;
            })) {
          return std::nullopt;
        }
      }
      if (stage > 0 && !add_steps(stage, all)) return std::nullopt;
    }
    return all;
  }

 private:
  std::optional<size_t> dimension_swept_by(const ir::Definition& update, const ir::DomainVar& var) {
    std::optional<size_t> found;
    for (size_t d = 0; d < update.args.size(); ++d) {
      if (!ir::uses_var(update.args[d], var.name)) continue;
      if (found || !ir::is_uniform(simplify_(update.args[d] - ir::make_var(var.name))))
        return std::nullopt;
      found = d;
    }
    // An empty sweep has no point at which the value could safely be evaluated.
    return simplify_.proves(ir::lt(ir::make_i32(0), with_sizes_known(var.extent))) ? found
                                                                                   : std::nullopt;
  }

  static Expr with_sizes_known(const Expr& extent) {
    return ir::rewrite(extent, [](const Expr& e) {
      return e.op() == Op::Size || e.op() == Op::BufferExtent ? max(e, ir::make_i32(0)) : e;
    });
  }

  // Expands as few variables as will do, the outermost first.
  bool add_steps(int stage, std::vector<Step>& all) {
    const ir::Definition& update = func_.stages[stage];
    const std::vector<ir::DomainVar>& vars = update.domain.vars;
    for (size_t kept = vars.size() + 1; kept-- > 0;) {
      Step pattern{update, {}};
      std::vector<ir::DomainVar> expanded;
      for (size_t i = 0; i < vars.size(); ++i) {
        const auto dimension = i < kept ? dimension_swept_by(update, vars[i]) : std::nullopt;
        // Expanded variables become the outer loops, which must not change the order that matters.
        if (dimension &&
            (expanded.empty() || analysis::is_independent(func_, stage, vars[i].name))) {
          pattern.swept[*dimension] = vars[i];
        } else {
          expanded.push_back(vars[i]);
        }
      }
      std::vector<Step> steps;
      if (expand(pattern, expanded, {}, steps) &&
          std::ssize(all) + std::ssize(steps) <= kMostSteps) {
        all.insert(all.end(), steps.begin(), steps.end());
        return true;
      }
    }
    return false;
  }

  bool expand(const Step& pattern, std::vector<ir::DomainVar> vars, ir::Bindings fixed,
              std::vector<Step>& steps) {
    if (vars.empty()) return add_step(pattern, fixed, steps);
    int64_t count = 1;
    for (const ir::DomainVar& var : vars) {
      count *= std::clamp<int64_t>(ir::as_int(simplify_(var.extent)).value_or(kMostSteps + 1), 0,
                                   kMostSteps + 1);
      if (count > kMostSteps) return false;
    }
    const ir::DomainVar outer = vars.back();
    vars.pop_back();
    for (int64_t i = 0; count > 0 && i < *ir::as_int(simplify_(outer.extent)); ++i) {
      fixed[outer.name] = simplify_(outer.min + i);
      if (!expand(pattern, vars, fixed, steps)) return false;
    }
    return true;
  }

  bool add_step(Step step, const ir::Bindings& fixed, std::vector<Step>& steps) {
    ir::Definition& update = step.definition;
    ir::Substitution fix(fixed);
    analysis::map_definition(update, [&](const Expr& e) { return simplify_(fix(e)); });
    if (ir::is_const(update.domain.predicate, 0)) return true;
    if (update.domain.predicate && !ir::is_const(update.domain.predicate, 1)) return false;
    for (size_t d = 0; d < update.args.size(); ++d) {
      const Expr& arg = update.args[d];
      if (!step.swept.contains(d) && !ir::is_uniform(arg) && arg != func_.stages[0].args[d])
        return false;
    }
    for (const Expr& read : analysis::calls_to(update.values, func_.name)) {
      bool is_safe = step.swept.empty() || read->args == update.args;
      for (size_t d = 0; d < update.args.size(); ++d) {
        const bool differs = simplify_.proves(ir::binary(Op::Ne, read[d], update.args[d]));
        is_safe = is_safe || (!step.swept.contains(d) && differs);
      }
      if (!is_safe) return false;
    }
    steps.push_back(std::move(step));
    return true;
  }

  const ir::Func& func_;
  analysis::Simplifier simplify_;
};

class Applier {
 public:
  Applier(ir::Pipeline& pipeline, const ir::Func& func)
      : pipeline_(pipeline), func_(func), state_(func.stages[0].values) {}

  std::vector<Expr> run(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      if (step.definition.args == func_.stages[0].args) {
        state_ = reading_state(step.definition.values);
      } else {
        apply_partial(step);
      }
    }
    return state_;
  }

 private:
  Expr state_at(size_t element, const std::vector<Expr>& at) {
    ir::Bindings point;
    for (size_t d = 0; d < at.size(); ++d) {
      if (at[d] != func_.stages[0].args[d]) point[func_.dims[d].var] = at[d];
    }
    return point.empty() ? state_[element]
                         : simplify_(ir::substitute(state_[element], std::move(point)));
  }

  std::vector<Expr> reading_state(std::vector<Expr> values) {
    for (Expr& value : values) {
      value = ir::rewrite(value, [&](const Expr& e) {
        return e.op() == Op::Call && e->name == func_.name
                   ? state_at(static_cast<size_t>(e->index), e->args)
                   : e;
      });
    }
    return values;
  }

  void apply_partial(const Step& step) {
    const ir::Definition& update = step.definition;
    std::vector<std::string> vars;
    std::vector<Expr> point = func_.stages[0].args;
    std::vector<Expr> on_slice;
    std::vector<Expr> in_sweep;
    ir::Bindings positions;
    for (size_t d = 0; d < point.size(); ++d) {
      if (ir::is_uniform(update.args[d])) {
        on_slice.push_back(ir::eq(std::exchange(point[d], update.args[d]), update.args[d]));
        continue;
      }
      vars.push_back(func_.dims[d].var);
      const auto swept = step.swept.find(d);
      if (swept == step.swept.end()) continue;
      const ir::DomainVar& var = swept->second;
      const Expr position = point[d] - (update.args[d] - ir::make_var(var.name));
      const Expr last = var.min + var.extent - 1;
      in_sweep.insert(in_sweep.end(), {ir::le(var.min, position), ir::le(position, last)});
      positions[var.name] = simplify_(ir::clamp(position, var.min, last));
    }
    std::vector<Expr> values = update.values;
    for (Expr& value : values) value = ir::substitute(value, positions);
    values = reading_state(values);
    for (size_t i = 0; i < values.size(); ++i) {
      const Expr hinted = ir::make(Op::Likely, values[i].type(), {values[i]});
      values[i] = simplify_(ir::select(ir::all_of(in_sweep), hinted, state_at(i, point)));
    }
    const ir::Func part =
        make_func(unused_name(pipeline_, concat(func_.name, "_step", ++parts_)), vars, values);
    const std::vector<Expr> written = call(part, part.stages[0].args);
    for (size_t i = 0; i < values.size(); ++i) {
      state_[i] =
          on_slice.empty() ? written[i] : ir::select(ir::all_of(on_slice), written[i], state_[i]);
    }
    insert_before(pipeline_, func_.name, part);
  }

  ir::Pipeline& pipeline_;
  const ir::Func& func_;
  std::vector<Expr> state_;  // the Func's values so far, in terms of its Vars
  analysis::Simplifier simplify_;
  int parts_ = 0;
};

}  // namespace

std::optional<int64_t> count_update_steps(const ir::Func& func) {
  const auto steps = Expander(func).steps();
  return steps ? std::optional(std::ssize(*steps)) : std::nullopt;
}

void inline_updates(ir::Pipeline& pipeline, const std::string& name) {
  const ir::Func func = func_named(pipeline, name);
  const auto steps = Expander(func).steps();
  if (!steps) {
    throw CompileError(concat("the updates of '", name, "' do not expand to at most ", kMostSteps,
                              " steps at known places. Schedule them as loops."));
  }
  const std::vector<Expr> values = Applier(pipeline, func).run(*steps);
  std::vector<ir::Definition>& stages = func_named(pipeline, name).stages;
  stages.resize(1);
  stages[0].values = values;
}

}  // namespace bromide::rewrite
