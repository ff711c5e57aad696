#include "rewrite/factor_window.h"

#include <bromide/error.h>

#include <algorithm>

#include "analysis/reduction.h"
#include "analysis/simplify.h"
#include "ir/build.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kMostFactors = 64, kDeepestSumOfSquares = 8;

struct Factor {
  Expr value;
  bool divides = false;
};
using Factors = std::vector<Factor>;

Expr scaled(Expr e, const Factors& factors) {
  for (const Factor& factor : factors) e = factor.divides ? e / factor.value : e * factor.value;
  return e;
}

// The term is read at `stride * var + direction * step`.
struct Slide {
  std::string var;
  int64_t stride = 0, direction = 0;
};

struct Factored {
  WindowAxis axis;
  Slide slide;
  std::vector<Expr> row_terms;  // one for each tuple element
  std::vector<Factors> weights;
};

class Factorer {
 public:
  Factorer(const ir::Pipeline& pipeline, const ir::Func& func, int stage, size_t var)
      : pipeline_(pipeline),
        func_(func),
        domain_(func.stages[stage].domain),
        axis_{stage, var},
        step_(domain_.vars[var].name) {}

  std::optional<Factored> run(const analysis::Reduction& reduction) {
    Factored result{axis_};
    std::vector<Factors> moving;
    for (size_t i = 0; i < reduction.terms.size(); ++i) {
      Factors factors;
      if (reduction.ops[i] == Op::Add) collect(reduction.terms[i], false, factors);
      if (reduction.ops[i] != Op::Add) factors = {{reduction.terms[i]}};
      Factors& weights = result.weights.emplace_back();
      moving.emplace_back();
      for (const Factor& factor : factors) {
        const bool is_weight = reduction.ops[i] == Op::Add && !runs_along_row(factor.value);
        (is_weight ? weights : moving.back()).push_back(factor);
      }
    }
    for (const Factors& factors : moving) {
      if (factors.empty()) return std::nullopt;
      const bool starts = !factors[0].divides;
      result.row_terms.push_back(
          simplify_(scaled(starts ? factors[0].value : ir::make_float(factors[0].value.type(), 1),
                           {factors.begin() + (starts ? 1 : 0), factors.end()})));
    }
    const auto slide = find_slide(result.row_terms);
    if (!slide) return std::nullopt;
    const Expr var = ir::make_var(slide->var);
    const Expr row = ir::make_var(step_);
    for (Expr& term : result.row_terms) {
      term = simplify_(
          ir::substitute(term, {{step_, (row - var * slide->stride) * slide->direction}}));
      if (ir::uses_var(term, slide->var)) return std::nullopt;
      term = ir::substitute(term, {{step_, var}});
    }
    result.slide = *slide;
    result.axis.stride = std::abs(slide->stride);
    return result;
  }

 private:
  bool runs_along_row(const Expr& e) const {
    return std::any_of(domain_.vars.begin(), domain_.vars.end(), [&](const ir::DomainVar& var) {
      return var.name != step_ && ir::uses_var(e, var.name);
    });
  }

  bool is_fixed(const Expr& e) const { return !runs_along_row(e) && !ir::uses_var(e, step_); }

  void collect(const Expr& e, bool divides, Factors& factors) {
    const bool is_float = e.type().is_float();
    if (++visits_ > kMostFactors || !runs_along_row(e) || !ir::uses_var(e, step_)) {
      factors.push_back({e, divides});
    } else if (e.op() == Op::Mul || (e.op() == Op::Div && is_float)) {
      collect(e[0], divides, factors);
      collect(e[1], divides != (e.op() == Op::Div), factors);
    } else if (e.op() == Op::Neg && is_float) {
      factors.push_back({ir::make_float(e.type(), -1)});
      collect(e[0], divides, factors);
    } else if (const Expr formula = formula_of_weight(e)) {
      collect(formula, divides, factors);
    } else if (const auto parts = e.op() == Op::Exp ? squares_in(e[0]) : std::nullopt) {
      for (const Expr& part : *parts) factors.push_back({ir::with_args(e, {part}), divides});
    } else {
      factors.push_back({e, divides});
    }
  }

  // A Func that is read at the domain's variables alone may hide a product.
  Expr formula_of_weight(const Expr& e) const {
    const ir::Func* weight = e.op() == Op::Call ? pipeline_.find_func(e->name) : nullptr;
    const auto moves = [&](const ir::FuncDim& dim) { return ir::uses_var(e, dim.var); };
    if (weight == nullptr || weight->has_updates() ||
        std::any_of(func_.dims.begin(), func_.dims.end(), moves))
      return {};
    ir::Bindings at;
    for (int d = 0; d < weight->rank(); ++d) at[weight->dims[d].var] = e[d];
    return ir::substitute(weight->stages[0].values[e->index], at);
  }

  std::optional<std::vector<Expr>> plain_squares_in(const Expr& e) const {
    const Expr& inner = e.op() == Op::Cast ? e[0] : e;
    const bool is_plain = inner.op() == Op::Add || (inner.op() == Op::Mul && inner[0] == inner[1]);
    return is_plain && e->depth <= kDeepestSumOfSquares ? squares_in(e) : std::nullopt;
  }

  // The parts of a multiple of a sum of squares. They have one sign, so that no exponential of one
  // overflows while another's vanishes.
  std::optional<std::vector<Expr>> squares_in(const Expr& e) const {
    if (e.op() == Op::Mul && e[0] == e[1]) return std::vector{e};
    if (e.op() == Op::Add && (e.type().is_float() || ir::is_index_type(e.type()))) {
      auto parts = plain_squares_in(e[0]);
      const auto more = plain_squares_in(e[1]);
      if (!parts || !more) return std::nullopt;
      parts->insert(parts->end(), more->begin(), more->end());
      return parts;
    }
    const bool scales = e.op() == Op::Mul || (e.op() == Op::Div && e.type().is_float());
    const bool keeps_sums =
        (e.op() == Op::Neg && !e.type().is_uint()) || (e.op() == Op::Cast && e.type().is_float());
    if (!scales && !keeps_sums) return std::nullopt;
    const size_t side = e.op() == Op::Mul && is_fixed(e[0]) ? 1 : 0;
    auto parts = !scales || is_fixed(e[1 - side]) ? squares_in(e[side]) : std::nullopt;
    for (size_t i = 0; parts && i < parts->size(); ++i) {
      std::vector<Expr> args = e->args;
      args[side] = (*parts)[i];
      (*parts)[i] = ir::with_args(e, args);
    }
    return parts;
  }

  std::optional<Slide> find_slide(const std::vector<Expr>& terms) {
    std::optional<Slide> slide;
    ir::for_each_node(terms, [&](const Expr& e) {
      if (slide || e.type() != Int(32) || (e.op() != Op::Add && e.op() != Op::Sub)) return;
      const analysis::Linear sum = simplify_.linear(e);
      const int64_t direction = sum.scale_of(ir::make_var(step_));
      for (const ir::FuncDim& dim : func_.dims) {
        const int64_t stride = sum.scale_of(ir::make_var(dim.var));
        if (stride != 0 && std::abs(direction) == 1) slide = {dim.var, stride, direction};
      }
    });
    return slide;
  }

  const ir::Pipeline& pipeline_;
  const ir::Func& func_;
  const ir::Domain& domain_;
  WindowAxis axis_;
  std::string step_;
  analysis::Simplifier simplify_;
  int visits_ = 0;
};

bool may_regroup(const analysis::Reduction& reduction) {
  for (size_t i = 0; i < reduction.ops.size(); ++i) {
    const Type type = reduction.terms[i].type();
    const auto is_ordered = [](const Expr& e) {
      return e.op() == Op::StrictFloat || e.op() == Op::Print;
    };
    if (reduction.ops[i] == Op::Select || ir::any_node(reduction.terms[i], is_ordered) ||
        (type.is_float() && type.bits() < 32 && reduction.rounds()))
      return false;
  }
  return reduction.commutative;
}

std::optional<Factored> factored(const ir::Pipeline& pipeline, const ir::Func& func) {
  for (int stage = 1; stage < std::ssize(func.stages); ++stage) {
    const ir::Definition& update = func.stages[stage];
    if (update.domain.vars.size() < 2 || update.domain.predicate ||
        update.args != func.stages[0].args)
      continue;
    const auto reduction = analysis::as_reduction(func, stage);
    for (size_t var = update.domain.vars.size();
         reduction && may_regroup(*reduction) && var-- > 0;) {
      if (auto result = Factorer(pipeline, func, stage, var).run(*reduction)) return result;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<WindowAxis> separable_window(const ir::Pipeline& pipeline, const ir::Func& func) {
  const auto found = factored(pipeline, func);
  return found ? std::optional(found->axis) : std::nullopt;
}

int factor_window(ir::Pipeline& pipeline, const std::string& func_name, const std::string& name) {
  ir::Func& func = func_named(pipeline, func_name);
  const auto found = factored(pipeline, func);
  if (!found) {
    throw CompileError(concat("'", func_name,
                              "' has no reduction over a window whose terms separate along two "
                              "axes. The domain must be a box, and a sum's weights a product."));
  }
  const analysis::Reduction reduction = *analysis::as_reduction(func, found->axis.stage);
  ir::Definition& update = func.stages[found->axis.stage];
  const ir::DomainVar step = update.domain.vars[found->axis.var];

  std::vector<std::string> vars = var_names(func);
  std::erase_if(vars, [&](const std::string& var) {
    return std::none_of(found->row_terms.begin(), found->row_terms.end(),
                        [&](const Expr& term) { return ir::uses_var(term, var); });
  });
  ir::Func rows = make_func(name, vars, reduction.identities);
  ir::Definition along = update;
  along.args = rows.stages[0].args;
  along.values = reduction.combine(call(rows, along.args), found->row_terms);
  along.domain.vars.erase(along.domain.vars.begin() + static_cast<ptrdiff_t>(found->axis.var));

  const Slide& slide = found->slide;
  const Expr row = analysis::Simplifier()(ir::make_var(slide.var) * slide.stride +
                                          ir::make_var(step.name) * slide.direction);
  std::vector<Expr> terms = call(rows, along.args);
  for (size_t i = 0; i < terms.size(); ++i)
    terms[i] = scaled(ir::substitute(terms[i], {{slide.var, row}}), found->weights[i]);
  update.values = reduction.combine(call(func, update.args), terms);
  update.domain.vars = {step};
  rows.stages.push_back(std::move(along));
  insert_before(pipeline, func_name, std::move(rows));
  return found->axis.stage;
}

}  // namespace bromide::rewrite
