#include "rewrite/rfactor.h"

#include <bromide/error.h>

#include <algorithm>

#include "analysis/reduction.h"
#include "ir/build.h"
#include "ir/visit.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;

analysis::Reduction checked_reduction(const ir::Func& func, int stage, const ir::Bindings& kept) {
  const auto reduction = analysis::as_reduction(func, stage);
  if (!reduction) {
    throw CompileError(concat("this update of '", func.name,
                              "' is not known to be associative. Write it as a sum, product, "
                              "minimum, maximum, bitwise operation, argmin or argmax."));
  }
  bool outside_kept = false;
  for (const ir::DomainVar& var : func.stages[stage].domain.vars) {
    if (outside_kept && !kept.contains(var.name) && !reduction->commutative) {
      throw CompileError(concat("this update of '", func.name,
                                "' depends on the order of its terms, so '", var.name,
                                "' must be kept along with the variables inside it."));
    }
    outside_kept = outside_kept || kept.contains(var.name);
  }
  return *reduction;
}

}  // namespace

void rfactor(ir::Pipeline& pipeline, const std::string& func_name, int stage,
             const std::vector<KeptVar>& kept, const std::string& name) {
  ir::Func& func = func_named(pipeline, func_name);
  ir::Definition& update = func.stages[stage];
  std::vector<std::string> vars = var_names(func);
  ir::Bindings renamed;
  for (const KeptVar& var : kept) {
    if (std::find(vars.begin(), vars.end(), var.pure_var) != vars.end() ||
        !renamed.emplace(var.domain_var, ir::make_var(var.pure_var)).second) {
      throw CompileError(concat("'", var.pure_var, "' or '", var.domain_var,
                                "' is used twice. Give each kept variable a new Var of its own."));
    }
    vars.push_back(var.pure_var);
  }
  const analysis::Reduction reduction = checked_reduction(func, stage, renamed);
  ir::Substitution rename(renamed);

  ir::Func partial = make_func(name, vars, reduction.identities);
  ir::Definition part{.domain = {.name = update.domain.name}, .location = update.location};
  ir::Definition merge{.domain = {.name = update.domain.name}, .location = update.location};
  for (const ir::DomainVar& var : update.domain.vars) {
    (renamed.contains(var.name) ? merge : part).domain.vars.push_back(var);
  }
  part.domain.predicate = rename(update.domain.predicate);
  for (const Expr& arg : update.args) part.args.push_back(rename(arg));
  merge.args = func.stages[0].args;
  std::vector<Expr> merged_at = merge.args;
  for (const KeptVar& var : kept) {
    part.args.push_back(ir::make_var(var.pure_var));
    merged_at.push_back(ir::make_var(var.domain_var));
  }
  std::vector<Expr> terms;
  for (const Expr& term : reduction.terms) terms.push_back(rename(term));
  part.values = reduction.combine(call(partial, part.args), terms);
  merge.values = reduction.combine(call(func, merge.args), call(partial, merged_at));

  partial.stages.push_back(std::move(part));
  update = std::move(merge);
  insert_before(pipeline, func_name, std::move(partial));
}

}  // namespace bromide::rewrite
