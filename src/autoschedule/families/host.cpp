#include "autoschedule/families/host.h"

#include <algorithm>

#include "analysis/calls.h"
#include "rewrite/edit.h"

namespace bromide::autoschedule {
namespace {

// The reader's Var for each coordinate, if it reads one point for each of its own.
std::optional<Names> pointwise_vars(const ir::Func& reader, const std::string& name) {
  const std::vector<ir::Expr> calls = analysis::calls_to(reader.stages[0].values, name);
  if (reader.has_updates() || calls.empty() || std::ssize(calls[0]->args) != reader.rank())
    return std::nullopt;
  Names vars;
  for (const ir::Expr& at : calls[0]->args) {
    if (at.op() != ir::Op::Var || std::find(vars.begin(), vars.end(), at->name) != vars.end())
      return std::nullopt;
    vars.push_back(at->name);
  }
  const auto agrees = [&](const ir::Expr& call) { return call->args == calls[0]->args; };
  return std::all_of(calls.begin(), calls.end(), agrees) ? std::optional(vars) : std::nullopt;
}

// A bounded Func is computed whole wherever it is placed.
bool is_bounded(const ir::Func& func) {
  return std::any_of(func.dims.begin(), func.dims.end(),
                     [](const ir::FuncDim& dim) { return dim.bound_min.get() != nullptr; });
}

}  // namespace

Names readers_of(const ir::Pipeline& pipeline, const std::string& name) {
  Names readers;
  for (const ir::Func& func : pipeline.funcs) {
    if (analysis::callees(func).contains(name)) readers.push_back(func.name);
  }
  return readers;
}

Host find_host(const Draft& draft, const std::string& name) {
  Host host{name, rewrite::var_names(draft.func(name))};
  while (draft.pipeline().find_output(host.name) == nullptr && !is_bounded(draft.func(name))) {
    const Names readers = readers_of(draft.pipeline(), host.name);
    if (readers.size() != 1 || draft.is_settled(readers[0])) break;
    const auto vars = pointwise_vars(draft.func(readers[0]), host.name);
    if (!vars) break;
    const Names own = rewrite::var_names(draft.func(host.name));
    for (std::string& var : host.vars)
      var = (*vars)[std::find(own.begin(), own.end(), var) - own.begin()];
    if (host.name != name) host.inlined.push_back(host.name);
    host.name = readers[0];
  }
  return host;
}

std::string occupy(Draft& draft, const std::string& name, const Host& host,
                   const std::string& suffix) {
  const std::string inner = host.name == name ? draft.at(name).make("separate", suffix) : name;
  for (const std::string& settled : host.inlined + Names{host.name, inner}) draft.settle(settled);
  if (draft.pipeline().find_output(host.name) == nullptr) draft.at(host.name).call("compute_root");
  return inner;
}

}  // namespace bromide::autoschedule
