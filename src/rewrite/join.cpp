#include "rewrite/join.h"

#include <bromide/error.h>

#include <algorithm>

#include "analysis/calls.h"
#include "ir/visit.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;

// The Func and all that it reads, directly or not.
std::set<std::string> sources_of(const ir::Pipeline& pipeline, const std::string& name) {
  std::set<std::string> sources{name};
  for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
    if (sources.contains(func->name)) sources.merge(analysis::callees(*func));
  }
  return sources;
}

// A definition of `func` in the Vars of `like`, as the elements of `name` from `first_element` on.
ir::Definition restated(const ir::Func& func, size_t stage, const ir::Func& like,
                        const std::string& name, int first_element) {
  ir::Bindings vars;
  for (int d = 0; d < func.rank(); ++d) vars[func.dims[d].var] = like.stages[0].args[d];
  ir::Substitution rename(vars);
  ir::Definition definition = func.stages[stage];
  analysis::map_definition(definition, [&](const Expr& root) {
    return ir::rewrite(rename(root), [&](const Expr& e) {
      if (e.op() != ir::Op::Call || e->name != func.name) return e;
      return ir::make_call(e.type(), name, e->args, first_element + static_cast<int>(e->index));
    });
  });
  return definition;
}

}  // namespace

bool can_join(const ir::Pipeline& pipeline, const ir::Func& first, const ir::Func& second) {
  if (first.rank() != second.rank() || first.stages.size() != second.stages.size()) return false;
  for (size_t k = 0; k < first.stages.size(); ++k) {
    const ir::Definition& one = first.stages[k];
    const ir::Definition other = restated(second, k, first, second.name, 0);
    const auto is_undefined = [](const Expr& value) { return value.op() == ir::Op::Undef; };
    if (one.args != other.args || one.domain != other.domain ||
        std::any_of(one.values.begin(), one.values.end(), is_undefined) ||
        std::any_of(other.values.begin(), other.values.end(), is_undefined)) {
      return false;
    }
  }
  return !sources_of(pipeline, first.name).contains(second.name) &&
         !sources_of(pipeline, second.name).contains(first.name);
}

void join(ir::Pipeline& pipeline, const std::string& first, const std::string& second,
          const std::string& name) {
  const ir::Func like = func_named(pipeline, first);
  if (!can_join(pipeline, like, func_named(pipeline, second))) {
    throw CompileError(concat("'", first, "' and '", second,
                              "' must have definitions with the same coordinates and domains, and "
                              "neither may read the other."));
  }
  // All that the second reads must come before the first, and so before the tuple.
  std::set<std::string> sources = sources_of(pipeline, first);
  sources.merge(sources_of(pipeline, second));
  sources.erase(first);
  sources.erase(second);
  std::vector<ir::Func> later;
  std::vector<ir::Func> ordered;
  for (ir::Func& func : pipeline.funcs)
    (sources.contains(func.name) ? ordered : later).push_back(func);
  const std::string next = later.front().name;
  ordered.insert(ordered.end(), later.begin(), later.end());

  ir::Func both = make_func(name, var_names(like), {});
  both.stages.clear();
  for (size_t k = 0; k < like.stages.size(); ++k) {
    std::vector<Expr>& values = both.stages.emplace_back(restated(like, k, like, name, 0)).values;
    const std::vector<Expr> more =
        restated(func_named(pipeline, second), k, like, name, like.tuple_size()).values;
    values.insert(values.end(), more.begin(), more.end());
  }
  pipeline.funcs = std::move(ordered);
  insert_before(pipeline, next, both);
  for (const std::string& part : {first, second}) {
    ir::Func& func = func_named(pipeline, part);
    const std::vector<Expr> all = call(both, func.stages[0].args);
    const auto start = all.begin() + (part == first ? 0 : like.tuple_size());
    func.stages[0].values = {start, start + func.tuple_size()};
    func.stages.resize(1);
  }
}

}  // namespace bromide::rewrite
