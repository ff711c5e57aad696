#include "autoschedule/obvious_inlining.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/exact_coordinates.h"
#include "analysis/inliner.h"
#include "autoschedule/sizes.h"
#include "ir/build.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kMostRounds = 8;
constexpr int kDeepestResult = 1500;
constexpr int kMostOpsToSpecialize = 12;

struct Site {
  Expr call;
  const ir::Func* reader = nullptr;
  const ir::Definition* stage = nullptr;
};

// Each point is read once, by the same point of the reader.
bool is_read_pointwise(const std::vector<Site>& sites) {
  const Site& site = sites[0];
  for (const Site& other : sites) {
    if (other.stage != site.stage || other.call->args != site.call->args) return false;
  }
  if (site.stage != site.reader->stages.data() || site.call->args.size() != site.stage->args.size())
    return false;
  for (size_t d = 0; d < site.call->args.size(); ++d) {
    const Expr& at = site.call[d];
    if ((at.op() == Op::Add && at[1].op() == Op::Const ? at[0] : at) != site.stage->args[d])
      return false;
  }
  return true;
}

// A light Func whose constant coordinates choose among its reads folds away to one of them.
bool is_switch(const ir::Func& func, const std::vector<Site>& sites) {
  ir::Bindings constants;
  for (int d = 0; d < func.rank(); ++d) {
    if (std::all_of(sites.begin(), sites.end(),
                    [&](const Site& site) { return ir::is_uniform(site.call[d]); })) {
      constants[func.dims[d].var] = ir::make_symbol(Op::Param, Int(32), "constant");
    }
  }
  const auto is_constant = [&](const Expr& e) {
    return !ir::any_node(e, [&](const Expr& node) {
      return node.op() == Op::Var && !constants.contains(node->name);
    });
  };
  if (constants.empty()) return false;
  bool chooses = false;
  int ops = 0;
  ir::for_each_node(func.stages[0].values, [&](const Expr& e) {
    if (ops > kMostOpsToSpecialize || e->args.empty() || is_constant(e)) return;
    const bool selects = e.op() == Op::Select && is_constant(e[0]);
    chooses = chooses || selects;
    for (size_t d = 0; e.op() == Op::Call && d < e->args.size(); ++d) {
      chooses = chooses || (e[d]->depth > 3 && e[d]->variables != 0 && is_constant(e[d]));
    }
    ops += !selects && e->reads_memory && e.op() != Op::Call && e.type() != Int(32) ? 1 : 0;
  });
  return chooses && ops <= kMostOpsToSpecialize;
}

bool is_obvious(const ir::Func& func, const std::vector<Site>& sites) {
  bool reads = false;
  for (const Expr& value : func.stages[0].values) reads = reads || value->reads_memory;
  const bool is_folded = !reads && std::all_of(sites.begin(), sites.end(), [](const Site& site) {
    return std::all_of(site.call->args.begin(), site.call->args.end(), ir::is_uniform);
  });
  return is_folded || is_read_pointwise(sites) || is_switch(func, sites);
}

// Returns whether anything was inlined.
bool inline_round(const Draft& draft, ir::Pipeline& pipeline, analysis::Simplifier& simplify) {
  std::map<std::string, std::vector<Site>> sites;
  std::set<std::string> chosen;
  std::set<std::string> needed;
  std::map<std::string, int> depths;  // of what will be built around each Func's value
  for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
    const bool is_output = pipeline.find_output(func->name) != nullptr;
    if (!is_output && !sites.contains(func->name)) continue;
    needed.insert(func->name);
    int depth = 0;
    for (const Expr& value : func->stages[0].values) depth = std::max(depth, value->depth);
    const bool stays_inline =
        draft.schedule_of(func->name).compute.kind == schedule::Level::Kind::Inline;
    const bool is_chosen =
        !is_output && !func->has_updates() && stays_inline &&
        (draft.is_settled(func->name) ||
         (depths[func->name] + depth < kDeepestResult && is_obvious(*func, sites.at(func->name))));
    if (is_chosen) chosen.insert(func->name);
    // A Func that is inlined at several places passes each of its reads on several times.
    const bool multiplies = is_chosen && !is_read_pointwise(sites.at(func->name));
    for (const ir::Definition& stage : func->stages) {
      for (const Expr& call : analysis::calls_in(ir::expressions_of(stage))) {
        sites[call->name].push_back({call, &*func, &stage});
        if (multiplies) sites[call->name].push_back({call, &*func, nullptr});
        depths[call->name] =
            std::max(depths[call->name], depth + (is_chosen ? depths[func->name] : 0));
      }
    }
  }
  analysis::Inliner inliner(simplify);
  std::vector<ir::Func> kept;
  for (ir::Func& func : pipeline.funcs) {
    if (chosen.contains(func.name)) {
      inliner.add(func);
    } else if (needed.contains(func.name)) {
      for (ir::Definition& stage : func.stages)
        analysis::map_definition(stage, [&](const Expr& e) { return inliner(e); });
      kept.push_back(std::move(func));
    }
  }
  pipeline.funcs = std::move(kept);
  return !chosen.empty();
}

}  // namespace

ir::Pipeline with_obvious_inlining(const Draft& draft) {
  ir::Pipeline pipeline = draft.analysed();
  analysis::Simplifier simplify;
  for (int round = 0; round < kMostRounds && inline_round(draft, pipeline, simplify); ++round) {
  }
  for (ir::Func& func : pipeline.funcs) {
    for (ir::Definition& stage : func.stages) {
      if (draft.options.precision == ir::Precision::Strict) continue;
      analysis::map_definition(
          stage, [&](const Expr& e) { return analysis::with_exact_coordinates(e, simplify); });
    }
  }
  return pipeline;
}

}  // namespace bromide::autoschedule
