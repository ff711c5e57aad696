#include "schedule/variants.h"

#include "analysis/calls.h"
#include "analysis/estimator.h"
#include "analysis/fold.h"
#include "analysis/simplify.h"
#include "ir/build.h"
#include "schedule/schedule.h"
#include "support/text.h"

namespace bromide::schedule {
namespace {

using ir::Expr;

bool is_given(const ir::Pipeline& pipeline, const Expr& e) {
  return e.op() == ir::Op::Size ||
         (e.op() == ir::Op::Param && pipeline.find_param(e->name) != nullptr) ||
         (e.op() == ir::Op::BufferExtent && pipeline.find_input(e->name) != nullptr);
}

Variant read_when(const ir::Pipeline& pipeline, const ir::Directive& directive) {
  const auto refuse = [&] {
    ir::fail_at(directive.location,
                concat(describe(directive),
                       ": the condition must give parameters or inputs' sizes constant "
                       "values. Write when(radius == 3 && taps == 5)."));
  };
  if (directive.args.size() != 1 || !directive.args[0].value ||
      !directive.args[0].value.type().is_bool())
    refuse();
  Variant variant{.condition = analysis::Simplifier()(directive.args[0].value)};
  for (const Expr& part : ir::conjuncts(variant.condition)) {
    if (part.op() != ir::Op::Eq || !is_given(pipeline, part[0]) || part[1].op() != ir::Op::Const)
      refuse();
    // A float that equals zero may have either sign.
    if (ir::as_float(part[1]) != 0.0) variant.parameters.emplace_back(part[0], part[1]);
  }
  return variant;
}

}  // namespace

std::vector<Variant> split_variants(const ir::Pipeline& pipeline, const ir::Schedule& schedule) {
  ir::Schedule common;
  std::vector<Variant> variants;
  for (const ir::Directive& directive : schedule) {
    if (directive.method != "when" && directive.method != "otherwise") {
      (variants.empty() ? common : variants.back().directives).push_back(directive);
      continue;
    }
    if (!variants.empty() && !variants.back().condition) {
      ir::fail_at(
          directive.location,
          concat(describe(directive), ": no call is left after otherwise(). Move that last."));
    }
    variants.push_back(directive.method == "when" ? read_when(pipeline, directive) : Variant{});
    variants.back().directives = common;
  }
  if (variants.empty() || variants.back().condition) variants.push_back({.directives = common});
  return variants;
}

ir::Pipeline with_parameters(ir::Pipeline pipeline, const ParameterValues& values) {
  if (values.empty()) return pipeline;
  ir::ExprMap<Expr> memo;
  for (const auto& [symbol, value] : values) {
    memo[symbol] = value;
    if (symbol.op() == ir::Op::Size)
      memo[analysis::defining_extent(pipeline, symbol->name)] = value;
  }
  const auto fixed = [&](const Expr& e) { return ir::rewrite(e, &analysis::fold, memo); };
  for (ir::Func& func : pipeline.funcs) {
    for (ir::Definition& stage : func.stages) {
      analysis::map_definition(stage, fixed);
      for (ir::DomainVar& var : stage.domain.vars)
        var = {var.name, fixed(var.min), fixed(var.extent)};
    }
  }
  return pipeline;
}

}  // namespace bromide::schedule
