#include "autoschedule/families/reduce.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/calls.h"
#include "analysis/reduction.h"
#include "autoschedule/sizes.h"
#include "autoschedule/structure.h"
#include "ir/visit.h"
#include "rewrite/edit.h"
#include "rewrite/inline_updates.h"
#include "support/text.h"

namespace bromide::autoschedule {
namespace {

using Arg = ir::DirectiveArg;

constexpr double kLongestWholeReduction = 81;
constexpr double kFewestStepsForEach = 16, kStepsOfAMerge = 64;
constexpr double kPointsOfATile = 8, kStepsOfALongPart = 512;
constexpr double kLongestPrivateScatter = 511;  // the Bins family takes longer ones
constexpr double kMostContendedBins = 32;
constexpr int64_t kMostLanesOfARow = 256, kLongestMerge = 16;
constexpr int kMostRounds = 4;

// A variable of the domain whose successive terms, rather than neighbouring points, are neighbours
// in memory. The channels of a pixel count as one element.
struct AlongMemory {
  size_t var = 0;
  int bytes = 4;  // of the narrowest element
};

std::optional<AlongMemory> along_memory(const Draft& draft, const ir::Func& func,
                                        const ir::Definition& update,
                                        const std::map<std::string, Shape>& shapes) {
  const size_t first =
      update.domain.vars.size() > 1 &&
              ir::as_int(update.domain.vars[0].extent).value_or(INT32_MAX) <= kMostChannels
          ? 1
          : 0;
  const int across = func.rank() > 0 && shapes.at(func.name)[0].extent <= kMostChannels ? 1 : 0;
  std::optional<AlongMemory> along;
  for (const ir::Expr& call : analysis::calls_in(update.values)) {
    if (call->name == func.name || call->args.empty() || !shapes.contains(call->name)) continue;
    const bool is_func = draft.pipeline().find_func(call->name) != nullptr;
    int inner = is_func ? draft.schedule_of(call->name).storage_order[0] : 0;
    if (inner == 0 && call->args.size() > 1 && shapes.at(call->name)[0].extent <= kMostChannels)
      inner = 1;
    if (across < func.rank() && ir::uses_var(call[inner], func.dims[across].var)) {
      if (call->args.size() > 1) return std::nullopt;
    } else if (ir::uses_var(call[inner], update.domain.vars[first].name)) {
      along = {first, std::min(along.value_or(AlongMemory{}).bytes, call.type().bytes())};
    }
  }
  return along;
}

int64_t power_of_two_below(double value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max(value, 1.0))));
}

class ReductionSplitter {
 public:
  ReductionSplitter(Draft& draft, analysis::Estimator& estimate)
      : draft_(draft), device_(draft.options.device), estimate_(estimate) {}

  bool run() {
    shapes_ = estimate_shapes(draft_.analysed(), estimate_);
    bool changed = false;
    for (const std::string& name : draft_.open_funcs()) {
      if (!shapes_.contains(name) || done_.contains(name)) continue;
      for (int stage = 1; stage < std::ssize(draft_.func(name).stages); ++stage)
        changed = split(name, stage, shapes_.at(name)) || changed;
    }
    return changed;
  }

 private:
  static Arg keep(Draft::Writer& writer, const std::string& var, const std::string& role) {
    return Arg::list({Arg::name(var), Arg::name(writer.unused_var(role))});
  }

  // A lane is innermost in memory, so that the merge reads neighbours.
  std::string make_part(Draft::Writer& writer, const ir::Func& func, const std::vector<Arg>& kept,
                        bool has_lanes) {
    const std::string part = writer.make("rfactor", "part", {Arg::list(kept)});
    done_.insert(part);
    if (has_lanes && func.rank() > 0)
      draft_.at(part).call("reorder_storage",
                           Names{kept[0].items[1].text} + rewrite::var_names(func));
    return part;
  }

  bool split(const std::string& name, int stage, const Shape& shape) {
    const ir::Func func = draft_.func(name);
    const ir::Definition& update = func.stages[stage];
    const auto reduction = analysis::as_reduction(func, stage);
    Shape domain = estimate_domain(update.domain, estimate_);
    if (!reduction || volume(domain) <= kLongestWholeReduction || func.rank() + 3 > ir::kMaxRank ||
        (reduction->rounds() && !draft_.may_reorder_floats(name))) {
      return false;
    }
    const bool scatters = update.args != func.stages[0].args;
    double points = 1;
    for (int d = 0; d < func.rank(); ++d) {
      if (func.is_pure_dim(stage, d)) points *= static_cast<double>(shape[d].extent);
      if (!func.is_pure_dim(stage, d) && (!shape[d].is_fixed || !update.args[d]->reads_memory))
        return false;
    }
    // A warp's floats would queue for so few shared bins.
    const bool has_few_bins = scatters && reduction->rounds() &&
                              volume(shape) / points * func.tuple_size() <= kMostContendedBins;
    if (scatters &&
        (!device_.is_gpu() || (volume(domain) > kLongestPrivateScatter && !has_few_bins)))
      return false;
    const double busy =
        device_.is_gpu() ? 1024.0 * device_.multiprocessors : 64.0 * device_.cpu_cores;
    const bool was_split = !split_.emplace(name, stage).second;
    double wanted = std::min(busy / points,
                             volume(domain) / (was_split ? kStepsOfAMerge : kFewestStepsForEach));
    // Merging costs little beside parts this long, and they leave room for tiles of registers.
    wanted = std::max(wanted, std::min(kPointsOfATile * busy / points,
                                       device_.is_gpu() ? volume(domain) / kStepsOfALongPart : 0));
    const auto along = along_memory(draft_, func, update, shapes_);
    const bool has_lanes = reduction->commutative && (!scatters || has_few_bins) && along;
    std::vector<ir::DomainVar> vars = update.domain.vars;
    if (has_lanes && along->var == 1) {
      vars.erase(vars.begin());
      domain.erase(domain.begin());
    }
    const Values steps = draft_.choices.turn(
        about(func, "split_reduction", Scope::Pipeline, shape),
        {{"parts", 0, {-2, -1, 1, 2}},
         {"lanes", 0, has_lanes && device_.is_gpu() ? Values{-2, -1, 1} : Values{}}});
    wanted = std::ldexp(wanted, static_cast<int>(steps[0]));

    Draft::Writer writer = draft_.at(name, stage);
    std::vector<Arg> kept;
    int64_t lanes = 0;
    auto outer = static_cast<double>(domain.back().extent);
    if (has_lanes) {
      lanes = count_lanes(domain, wanted);
      if (lanes > 0 && steps[1] != 0) lanes = std::max<int64_t>(doubled(lanes, steps[1]), 8);
      // A GPU's thread takes a vector of neighbours at a time.
      const int64_t run =
          device_.is_gpu() && lanes > 0
              ? std::min<int64_t>(16 / along->bytes,
                                  power_of_two_below(static_cast<double>(domain[0].extent) /
                                                     static_cast<double>(lanes)))
              : 1;
      if (run > 1) writer.split(vars[0].name, "run", run);
      if (lanes > 0) {
        kept.push_back(keep(writer, writer.split(vars[0].name, "lane", lanes), "lane"));
        wanted /= device_.is_gpu() ? static_cast<double>(lanes) : 8;
        if (domain.size() == 1) outer /= static_cast<double>(lanes * run);
      }
    }
    // Outer variables that are too short to fill the device, such as channels, each give their
    // parts.
    std::vector<Arg> whole;
    size_t last = domain.size() - 1;
    while (last > 1 && reduction->commutative && 2 * outer <= wanted &&
           func.rank() + std::ssize(whole) + 4 <= ir::kMaxRank) {
      whole.insert(whole.begin(), keep(writer, vars[last].name, concat("slab", last)));
      wanted /= outer;
      outer = static_cast<double>(domain[--last].extent);
    }
    const double chunks = std::min(wanted, outer);
    if (chunks >= 2 && (kept.empty() || domain.size() > 1 || !device_.is_gpu())) {
      const std::string& var = vars[last].name;
      writer.split(var, "step", static_cast<int64_t>((outer + chunks - 1) / chunks));
      kept.push_back(keep(writer, var, "chunk"));
    }
    kept.insert(kept.end(), whole.begin(), whole.end());
    if (kept.empty()) return false;
    make_part(writer, func, kept, lanes > 0);
    if (device_.is_gpu() && kept.size() == 1 && lanes > 0 && lanes <= kMostLanesOfARow)
      merge_lanes(func, stage, kept[0].items[0].text, lanes);
    return true;
  }

  int64_t count_lanes(const Shape& domain, double wanted) const {
    const auto row = static_cast<double>(domain[0].extent);
    if (!device_.is_gpu())
      return domain[0].extent >= device_.cpu_vector_bytes / 4 ? device_.cpu_vector_bytes / 4 : 0;
    const double steps = domain.size() > 1 ? 4 : kFewestStepsForEach;
    const int64_t lanes = power_of_two_below(std::min(
        row / steps, domain.size() > 1 ? wanted : std::max<double>(wanted, kMostLanesOfARow)));
    return domain[0].extent >= 32 ? std::max<int64_t>(lanes, 8) : 0;
  }

  // Two short rounds, each written out, are as quick as a tree.
  void merge_lanes(const ir::Func& func, int stage, const std::string& var, int64_t lanes) {
    Names merges{func.name};
    if (lanes > kLongestMerge) {
      Draft::Writer writer = draft_.at(func.name, stage);
      const std::string group = writer.split(var, "group", lanes >= 128 ? 16 : 8);
      merges.push_back(make_part(writer, func, {keep(writer, group, "group")}, true));
    }
    for (const std::string& name : merges) {
      if (rewrite::count_update_steps(draft_.func(name)).value_or(INT32_MAX) <= kLongestMerge)
        draft_.at(name).call("inline_updates");
    }
  }

  Draft& draft_;
  const ir::DeviceProfile& device_;
  analysis::Estimator& estimate_;
  std::map<std::string, Shape> shapes_;
  std::set<std::string> done_;
  std::set<std::pair<std::string, int>> split_;
};

}  // namespace

void split_reductions(Draft& draft, analysis::Estimator& estimate) {
  ReductionSplitter splitter(draft, estimate);
  const auto& funcs = draft.pipeline().funcs;
  for (int round = 0; round < kMostRounds; ++round) {
    if (std::none_of(funcs.begin(), funcs.end(),
                     [](const ir::Func& func) { return func.has_updates(); }) ||
        !splitter.run())
      break;
  }
}

}  // namespace bromide::autoschedule
