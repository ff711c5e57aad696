#include "rewrite/merge_reduction.h"

#include <bromide/error.h>

#include <algorithm>
#include <set>

#include "analysis/reduction.h"
#include "ir/visit.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;

std::optional<analysis::Reduction> as_plain_reduction(const ir::Func& func, int stage) {
  const auto found =
      stage > 0 && func.tuple_size() == 1 ? analysis::as_reduction(func, stage) : std::nullopt;
  return found && found->commutative ? found : std::nullopt;
}

}  // namespace

const ir::Func* mergeable_reduction(const ir::Pipeline& pipeline, const ir::Func& func, int stage) {
  const ir::Definition& update = func.stages[stage];
  const auto outer = as_plain_reduction(func, stage);
  if (!outer || outer->terms[0].op() != ir::Op::Call || update.args != func.stages[0].args ||
      update.domain.predicate) {
    return nullptr;
  }
  const Expr& read = outer->terms[0];
  const ir::Func* part = pipeline.find_func(read->name);
  if (part == nullptr || part->stages.size() != 2) return nullptr;
  const auto inner = as_plain_reduction(*part, 1);
  if (!inner || inner->ops != outer->ops || inner->identities != part->stages[0].values)
    return nullptr;

  std::set<std::string> unread;
  for (const ir::FuncDim& dim : func.dims) unread.insert(dim.var);
  for (const ir::DomainVar& var : update.domain.vars) unread.insert(var.name);
  for (const ir::DomainVar& var : part->stages[1].domain.vars) {
    if (unread.contains(var.name)) return nullptr;
  }
  for (int d = 0; d < part->rank(); ++d) {
    if (read[d].op() != ir::Op::Var || unread.erase(read[d]->name) == 0) return nullptr;
    // An output's buffer may not hold every bin.
    const bool may_scatter = pipeline.find_output(func.name) == nullptr &&
                             std::count(update.args.begin(), update.args.end(), read[d]) == 1;
    if (!part->is_pure_dim(1, d) && !may_scatter) return nullptr;
  }
  return unread.empty() ? part : nullptr;
}

void merge_reduction(ir::Pipeline& pipeline, const std::string& func_name, int stage) {
  ir::Func& func = func_named(pipeline, func_name);
  const ir::Func* part = mergeable_reduction(pipeline, func, stage);
  if (part == nullptr) {
    throw CompileError(concat("this is not an update of '", func_name,
                              "' that only gathers the partial results of one like reduction."));
  }
  const analysis::Reduction outer = *analysis::as_reduction(func, stage);
  const Expr read = outer.terms[0];
  const ir::Definition& inner = part->stages[1];
  ir::Bindings positions;
  for (int d = 0; d < part->rank(); ++d) positions[part->dims[d].var] = read[d];
  ir::Substitution at_read(positions);

  ir::Definition& update = func.stages[stage];
  for (Expr& arg : update.args)
    arg = at_read(
        inner.args[std::find(read->args.begin(), read->args.end(), arg) - read->args.begin()]);
  update.values =
      outer.combine(call(func, update.args), {at_read(analysis::as_reduction(*part, 1)->terms[0])});
  update.domain.vars.insert(update.domain.vars.begin(), inner.domain.vars.begin(),
                            inner.domain.vars.end());
  update.domain.predicate = at_read(inner.domain.predicate);
}

}  // namespace bromide::rewrite
