#include "autoschedule/autoschedule.h"

#include <algorithm>

#include "analysis/calls.h"
#include "autoschedule/families/contraction.h"
#include "autoschedule/families/product.h"
#include "autoschedule/families/scan.h"
#include "autoschedule/families/sweeps.h"
#include "autoschedule/fusion.h"
#include "autoschedule/layouts.h"
#include "autoschedule/mobile.h"
#include "autoschedule/reshape.h"
#include "autoschedule/staged_updates.h"
#include "autoschedule/structure.h"
#include "autoschedule/unbounded_reads.h"
#include "autoschedule/write_kernels.h"
#include "ir/build.h"
#include "schedule/variants.h"
#include "support/large_stack.h"
#include "support/text.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;
using ir::Op;

struct Attempt {
  Result result;
  VolumeLoops last_alternative = VolumeLoops::Expanded;
  double largest_intermediate = 0;  // in bytes

  double microseconds() const {
    double total = 0;
    for (const KernelForecast& kernel : result.kernels) total += kernel.microseconds;
    return total;
  }
};

Attempt attempt(const ir::Pipeline& pipeline, const ir::Schedule& pinned, const Options& options,
                analysis::Estimator& estimate, VolumeLoops volume_loops) {
  Draft draft(pipeline, pinned, options);
  settle_unbounded_funcs(draft);
  follow_layouts(draft, estimate);
  schedule_products(draft, estimate);
  schedule_contractions(draft, estimate);
  const VolumeLoops last_alternative = reshape_algorithm(draft, estimate, volume_loops);
  transpose_serial_sweeps(draft, estimate);
  schedule_scans(draft, estimate);
  const std::set<std::string> staged = schedule_staged_updates(draft, estimate);
  const Graph graph = build_graph(draft, staged, estimate);
  const auto model = options.device.is_gpu() ? gpu_cost_model(graph, draft.options.device)
                                             : cpu_cost_model(graph, options.device);
  KernelPlanner planner(graph, *model, options.variation);
  const bool may_stage = !options.device.is_gpu() || options.device.max_shared_bytes > 0;
  const Places places = search_fusion(graph, planner, draft.choices, may_stage);
  write_kernels(draft, graph, places, planner);
  double largest = 0;
  for (size_t id = 0; id < graph.size(); ++id) {
    if (places[id] == Place::Root && graph[id].kind != Node::Kind::Buffer && !graph[id].is_output)
      largest = std::max(largest, graph[id].bytes());
  }
  choose_textures(draft, pipeline, pinned);
  return {{.schedule = draft.directives(),
           .kernels = std::move(draft.forecasts),
           .decisions = std::move(draft.choices.made)},
          last_alternative,
          largest};
}

Attempt best_attempt(const ir::Pipeline& pipeline, const ir::Schedule& pinned, const Options& given,
                     analysis::Estimator& estimate, bool needs_staging) {
  Choices habits(given.advisor);
  const Options options = with_mobile_habits(given, pipeline, needs_staging, habits);
  const Question question{
      .kind = "volume_loops", .structure = structure_of(pipeline), .knobs = {"on"}};
  Choices choices(options.advisor);
  VolumeLoops last = VolumeLoops::Exchanged;
  Attempt best = *choices.pick<Attempt>(question, [&](Menu<Attempt>& menu) {
    for (int kind = 0; kind <= static_cast<int>(last); ++kind) {
      if (!menu.wants({kind})) continue;
      const Attempt tried =
          attempt(pipeline, pinned, options, estimate, static_cast<VolumeLoops>(kind));
      last = tried.last_alternative;
      menu.add({kind}, tried.microseconds(), tried);
    }
  });
  std::vector<Decision>& decisions = best.result.decisions;
  if (last != VolumeLoops::Expanded) decisions.insert(decisions.begin(), choices.made[0]);
  decisions.insert(decisions.begin(), habits.made.begin(), habits.made.end());
  return best;
}

Result schedule_variant(const ir::Pipeline& pipeline, const ir::Schedule& pinned,
                        const Options& options, analysis::Estimator& estimate) {
  Attempt best = best_attempt(pipeline, pinned, options, estimate, false);
  // Staging seldom pays on a phone, but its memory runs out before its time does.
  if (options.device.mobile != ir::MobileGpu::None &&
      best.largest_intermediate > kBytesThatAPhoneSpares) {
    Attempt staged = best_attempt(pipeline, pinned, options, estimate, true);
    if (staged.largest_intermediate < best.largest_intermediate) best = std::move(staged);
  }
  return std::move(best.result);
}

// An extent of an input as small as a filter's weights. Such a size is as steady as a parameter.
bool is_size_of_weights(const ir::Pipeline& pipeline, const Expr& e,
                        analysis::Estimator& estimate) {
  constexpr double kMostWeights = 1024;
  if (e.op() != Op::Size && e.op() != Op::BufferExtent) return false;
  const Expr extent = e.op() == Op::Size ? analysis::defining_extent(pipeline, e->name) : e;
  const ir::Input* input = pipeline.find_input(extent->name);
  if (input == nullptr || ir::as_int(input->dims[extent->index].extent)) return false;
  const auto elements = [&](const ir::Input& any) {
    double count = 1;
    for (int d = 0; d < std::ssize(any.dims); ++d)
      count *= static_cast<double>(estimate.extent(any.name, d));
    return count;
  };
  // Beside no larger input it is only a small image.
  return elements(*input) <= kMostWeights &&
         std::any_of(pipeline.inputs.begin(), pipeline.inputs.end(),
                     [&](const ir::Input& other) { return elements(other) > 64 * kMostWeights; });
}

// The parameters that set the length of a loop or the extent of a scatter, and whose usual value is
// known. With constants in their place, loops unroll and storage gets a fixed size.
schedule::ParameterValues structural_parameters(const ir::Pipeline& pipeline,
                                                const Options& options,
                                                analysis::Estimator& estimate) {
  std::vector<Expr> structure;
  for (const ir::Func& func : pipeline.funcs) {
    for (const ir::Definition& stage : func.stages) {
      for (const ir::DomainVar& var : stage.domain.vars) structure.push_back(var.extent);
      structure.insert(structure.end(), stage.args.begin(), stage.args.end());
    }
  }
  schedule::ParameterValues values;
  ir::for_each_node(structure, [&](const Expr& e) {
    const ir::Param* param = e.op() == Op::Param ? pipeline.find_param(e->name) : nullptr;
    const bool is_known = param != nullptr && (param->estimate || param->default_value ||
                                               options.estimates.params.contains(e->name));
    if (!is_known && !is_size_of_weights(pipeline, e, estimate)) return;
    const Expr value = estimate(e);
    const bool is_small = e.type().is_float()
                              ? ir::as_float(value) > 0.0
                              : std::abs(ir::as_int(value).value_or(INT32_MAX)) <= 64;
    if (is_small && !e.type().is_bool()) values.emplace_back(e, value);
  });
  std::stable_sort(values.begin(), values.end(),
                   [](const auto& a, const auto& b) { return a.first->name < b.first->name; });
  return values;
}

}  // namespace

Result schedule(const ir::Pipeline& pipeline, const ir::Schedule& pinned, const Options& options) {
  Result result;
  on_large_stack([&] {
    analysis::Estimator estimate(pipeline, options.estimates);
    const bool is_open =
        std::all_of(pinned.begin(), pinned.end(), is_fact) && !pipeline.outputs.empty();
    const auto parameters =
        is_open ? structural_parameters(pipeline, options, estimate) : schedule::ParameterValues{};
    if (std::any_of(pinned.begin(), pinned.end(),
                    [](const ir::Directive& directive) { return directive.method == "when"; })) {
      result.schedule = pinned;
      result.notes.emplace_back("The schedule has when() sections, so it is taken as complete.");
      return;
    }
    result = options.usual_only && !parameters.empty()
                 ? Result{.schedule = pinned}
                 : schedule_variant(pipeline, pinned, options, estimate);
    if (!parameters.empty()) {
      std::vector<Expr> conditions;
      for (const auto& [symbol, value] : parameters) conditions.push_back(ir::eq(symbol, value));
      Result usual = schedule_variant(schedule::with_parameters(pipeline, parameters), pinned,
                                      options, estimate);
      ir::Schedule& special = usual.schedule;
      const std::string& output = pipeline.outputs[0].func;
      special.insert(special.begin() + std::ssize(pinned),
                     {.func = output,
                      .method = "when",
                      .args = {ir::DirectiveArg::of(ir::all_of(conditions))}});
      special.push_back({.func = output, .method = "otherwise"});
      // Every first run waits for this section too, and textures make a driver's compiler slow.
      std::remove_copy_if(result.schedule.begin() + std::ssize(pinned), result.schedule.end(),
                          std::back_inserter(special), schedule::asks_for_texture);
      result = std::move(usual);
    }
    if (!estimate.assumed().empty()) {
      result.notes.push_back(concat("Scheduled for ", join(estimate.assumed(), ", "),
                                    ". Give estimates if the real sizes differ much."));
    }
  });
  return result;
}

}  // namespace bromide::autoschedule
