#include "schedule/variants.h"

#include "analysis/calls.h"
#include "analysis/fold.h"
#include "analysis/simplify.h"
#include "ir/build.h"
#include "schedule/schedule.h"
#include "support/text.h"

namespace bromide::schedule {
namespace {

using ir::Expr;

Variant read_when(const ir::Pipeline& pipeline, const ir::Directive& directive) {
  const auto refuse = [&] {
    ir::fail_at(directive.location, concat(describe(directive),
                                           ": the condition must give parameters constant "
                                           "values. Write when(radius == 3 && taps == 5)."));
  };
  if (directive.args.size() != 1 || !directive.args[0].value ||
      !directive.args[0].value.type().is_bool())
    refuse();
  Variant variant{.condition = analysis::Simplifier()(directive.args[0].value)};
  for (const Expr& part : ir::conjuncts(variant.condition)) {
    if (part.op() != ir::Op::Eq || part[0].op() != ir::Op::Param || part[1].op() != ir::Op::Const ||
        pipeline.find_param(part[0]->name) == nullptr) {
      refuse();
    }
    // A float that equals zero may have either sign.
    if (ir::as_float(part[1]) != 0.0) variant.parameters[part[0]->name] = part[1];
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
  for (const auto& [name, value] : values)
    memo[ir::make_symbol(ir::Op::Param, value.type(), name)] = value;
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
