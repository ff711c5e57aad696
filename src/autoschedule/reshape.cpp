#include "autoschedule/reshape.h"

#include <algorithm>
#include <bit>

#include "analysis/calls.h"
#include "analysis/reduction.h"
#include "autoschedule/sizes.h"
#include "ir/build.h"
#include "rewrite/factor_stencil.h"
#include "rewrite/hoist_interpolation.h"
#include "rewrite/inline_updates.h"

namespace bromide::autoschedule {
namespace {

using Arg = ir::DirectiveArg;
using ir::Expr;

constexpr int64_t kMostExpandedSteps = 81;
constexpr int64_t kMostExpandedNodes = 6000;
constexpr int kMostRounds = 4;
constexpr double kFewestStepsForEach = 16;

void expand_short_updates(Draft& draft) {
  for (const std::string& name : draft.open_funcs()) {
    const ir::Func& func = draft.func(name);
    if (!func.has_updates()) continue;
    int64_t nodes = 0;
    ir::for_each_node(func.stages.back().values, [&](const Expr&) { ++nodes; });
    const int64_t steps = rewrite::count_update_steps(func).value_or(INT32_MAX);
    if (steps <= kMostExpandedSteps && steps * nodes <= kMostExpandedNodes)
      draft.at(name).call("inline_updates");
  }
}

// Whether successive terms, rather than neighbouring points, are neighbours in memory.
bool runs_along_memory(const ir::Func& func, const ir::Definition& update) {
  bool along = false;
  for (const Expr& call : analysis::calls_in(update.values)) {
    if (call->name == func.name || call->args.empty()) continue;
    if (func.rank() > 0 && ir::uses_var(call[0], func.dims[0].var)) return false;
    along = along || ir::uses_var(call[0], update.domain.vars[0].name);
  }
  return along;
}

class ReductionSplitter {
 public:
  ReductionSplitter(Draft& draft, analysis::Estimator& estimate)
      : draft_(draft), estimate_(estimate) {}

  bool run() {
    const auto shapes = estimate_shapes(with_promises_applied(draft_.pipeline()), estimate_);
    bool changed = false;
    for (const std::string& name : draft_.open_funcs()) {
      if (!shapes.contains(name) || partial_.contains(name)) continue;
      for (int stage = 1; stage < std::ssize(draft_.func(name).stages); ++stage) {
        changed = split(name, stage, volume(shapes.at(name))) || changed;
      }
    }
    return changed;
  }

 private:
  bool split(const std::string& name, int stage, double points) {
    const ir::Func func = draft_.func(name);
    const ir::Definition& update = func.stages[stage];
    const auto reduction =
        update.args == func.stages[0].args ? analysis::as_reduction(func, stage) : std::nullopt;
    if (!reduction || update.domain.vars.empty() || func.rank() + 2 > ir::kMaxRank ||
        (reduction->rounds() && !draft_.may_reorder_floats(name))) {
      return false;
    }
    const ir::DeviceProfile& device = draft_.options.device;
    const Shape domain = estimate_domain(update.domain, estimate_);
    const double busy = device.is_gpu() ? 1024.0 * device.multiprocessors : 64.0 * device.cpu_cores;
    double wanted = std::min(busy / points, volume(domain) / kFewestStepsForEach);
    if (volume(domain) <= kMostExpandedSteps) return false;

    Draft::Writer writer = draft_.at(name, stage);
    std::vector<Arg> kept;
    const auto keep = [&](const std::string& var, const char* role) {
      const std::string pure = writer.unused_var(role);
      kept.push_back(Arg::list({Arg::name(var), Arg::name(pure)}));
      return pure;
    };
    Names storage;
    const int fewest_lanes = device.is_gpu() ? device.warp_size : device.cpu_vector_bytes / 4;
    const Names vars{update.domain.vars[0].name, update.domain.vars.back().name};
    if (reduction->commutative && runs_along_memory(func, update) &&
        domain[0].extent >= fewest_lanes) {
      const double most = device.is_gpu() ? std::min(wanted, static_cast<double>(domain[0].extent) /
                                                                 (domain.size() > 1 ? 1 : 4))
                                          : 0;
      const int64_t lanes =
          std::max<int64_t>(fewest_lanes, std::bit_floor(static_cast<uint32_t>(most)));
      storage.push_back(keep(writer.split(vars[0], "lane", lanes), "lane"));
      wanted /= device.is_gpu() ? static_cast<double>(lanes) : 8;
    }
    const double outer = static_cast<double>(domain.back().extent) /
                         (domain.size() == 1 && !kept.empty() ? fewest_lanes : 1);
    const double chunks = std::min(wanted, outer);
    if (chunks >= 4 && (kept.empty() || domain.size() > 1 || !device.is_gpu())) {
      writer.split(vars[1], "step", static_cast<int64_t>((outer + chunks - 1) / chunks));
      keep(vars[1], "chunk");
    }
    if (kept.empty()) return false;
    const std::string part = writer.make("rfactor", "part", {Arg::list(kept)});
    partial_.insert(part);
    if (!storage.empty() && func.rank() > 0) {
      for (const ir::FuncDim& dim : func.dims) storage.push_back(dim.var);
      draft_.at(part).call("reorder_storage", storage);
    }
    return true;
  }

  Draft& draft_;
  analysis::Estimator& estimate_;
  std::set<std::string> partial_;
};

void simplify_arithmetic(Draft& draft) {
  for (const std::string& name : draft.open_funcs()) {
    const bool may_reorder = draft.may_reorder_floats(name);
    if (const auto type = rewrite::separable_stencil_type(draft.func(name));
        type && (may_reorder || !type->is_float())) {
      draft.at(name).make("factor_stencil", "rows");
    }
    // A row's share of the work is done once for the whole row.
    const ir::Func& func = draft.func(name);
    if (may_reorder && func.rank() > 1 &&
        rewrite::can_hoist_interpolation(func, func.dims[1].var)) {
      draft.at(name).make("hoist_interpolation", "row", {Arg::name(func.dims[1].var)});
    }
  }
}

}  // namespace

void reshape_algorithm(Draft& draft, analysis::Estimator& estimate) {
  expand_short_updates(draft);
  ReductionSplitter splitter(draft, estimate);
  const auto& funcs = draft.pipeline().funcs;
  for (int round = 0; round < kMostRounds; ++round) {
    if (std::none_of(funcs.begin(), funcs.end(),
                     [](const ir::Func& func) { return func.has_updates(); }) ||
        !splitter.run())
      break;
  }
  simplify_arithmetic(draft);
}

}  // namespace bromide::autoschedule
