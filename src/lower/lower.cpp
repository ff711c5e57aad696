#include "lower/lower.h"

#include <bromide/error.h>

#include <algorithm>

#include "ir/build.h"
#include "ir/print.h"
#include "lower/cut_strips.h"
#include "lower/embed_tables.h"
#include "lower/host_code.h"
#include "lower/passes.h"
#include "lower/verify.h"
#include "schedule/variants.h"
#include "support/large_stack.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

struct Pass {
  std::string_view name;
  void (*run)(Program&);
};

constexpr Pass kPasses[] = {
    {"resolve_shapes", resolve_shapes},
    {"inline_funcs", inline_funcs},
    {"cut_outputs", cut_outputs},
    {"infer_regions", infer_regions},  // After inlining, which can only tighten them.
    {"cut_inputs", cut_inputs},
    {"build_loops", build_loops},
    {"localize_storage", localize_storage},
    {"relax_floats", relax_floats},
    {"share_scans", share_scans},
    {"sink_vector_loops", sink_vector_loops},  // Adds dimensions, so before memory is sized.
    {"form_kernels", form_kernels},
    {"spread_over_lanes", spread_over_lanes},
    {"choose_memory", choose_memory},
    {"split_borders", split_borders},  // Needs to know which stores are private.
    {"flatten_storage", flatten_storage},
    {"unroll_loops", unroll_loops},
    {"forward_stores", forward_stores},
    {"converge_shuffles", converge_shuffles},  // Needs the constant registers that unrolling makes.
    {"scalarize_arrays", scalarize_arrays},
    {"share_terms", share_terms},  // Needs a tile's stores side by side.
    {"widen_registers", widen_registers},
    {"isolate_gathers", isolate_gathers},
    {"combine_accesses", combine_accesses},  // Needs the constant offsets that unrolling makes.
    {"form_dots", form_dots},
    {"share_memory", share_memory},  // Must see every shared access, and the phases.
    {"map_threads", map_threads},
    {"fetch_ahead", fetch_ahead},
    {"copy_directly", copy_directly},  // Takes what fetch_ahead has left.
    {"tile_products", tile_products},  // Needs the addresses, and places its own barriers.
};

// Before there are loops, the program is its Funcs and their regions.
std::string describe_funcs(const Program& program) {
  const auto list = [](const std::vector<ir::Expr>& exprs) {
    return join(exprs, ", ", [](const ir::Expr& e) { return ir::to_string(e); });
  };
  std::string text;
  for (const auto& [name, value] : program.host_values)
    text += concat(name, " = ", list({value}), '\n');
  for (const ir::Func& func : program.pipeline.funcs) {
    if (const auto region = program.regions.find(func.name); region != program.regions.end()) {
      text += concat("region of ", func.name, ": [",
                     join(region->second.stored, ", ",
                          [](const analysis::Interval& side) {
                            return concat(ir::to_string(side.lo), "..", ir::to_string(side.hi));
                          }),
                     "] if ", list({ir::all_of(region->second.conditions)}), '\n');
    }
    for (const ir::Definition& stage : func.stages) {
      ir::StmtNode line{.kind = ir::StmtKind::Provide,
                        .name = func.name,
                        .exprs = stage.args,
                        .predicate = stage.domain.predicate,
                        .rank = func.rank()};
      line.exprs.insert(line.exprs.end(), stage.values.begin(), stage.values.end());
      text += ir::to_string(ir::make_stmt(std::move(line)));
    }
  }
  return text;
}

Lowered lower_variant(const ir::Pipeline& pipeline, const schedule::Variant& variant,
                      const Options& options) {
  Program program(
      schedule::apply(schedule::with_parameters(pipeline, variant.parameters), variant.directives),
      options);
  for (const Pass& pass : kPasses) {
    pass.run(program);
    if (options.dump)
      options.dump(pass.name, program.body ? ir::to_string(program.body) : describe_funcs(program));
    if (program.body) verify(program.body, pass.name);
  }
  embed_tables(program, pipeline.constants.size());
  return build_plan(program);
}

void renumber_kernels(std::vector<rt::Step>& steps, int offset) {
  for (rt::Step& step : steps) {
    if (step.kind == rt::Step::Kind::Launch) step.index += offset;
    renumber_kernels(step.body, offset);
    renumber_kernels(step.otherwise, offset);
  }
}

// Only one of the two runs, so they can use the same slots and temporaries.
Lowered either(const ir::Pipeline& pipeline, const ir::Expr& condition, Lowered first,
               Lowered second) {
  const std::map<std::string, ir::Expr> no_host_values;
  HostCode code(pipeline, no_host_values);
  rt::Plan& plan = first.plan;
  renumber_kernels(second.plan.steps, static_cast<int>(first.kernels.size()));
  const rt::Step branch{.kind = rt::Step::Kind::Branch,
                        .value = code.slot_of(condition),
                        .body = std::move(plan.steps),
                        .otherwise = std::move(second.plan.steps)};
  plan.steps = {{.code = code.take_code()}, branch};
  plan.slots = std::max({plan.slots, second.plan.slots, code.slots()});
  if (plan.cuts != second.plan.cuts)
    throw CompileError("the sections of the schedule cut the outputs differently.");
  plan.temporaries = std::max(plan.temporaries, second.plan.temporaries);
  plan.kernels.insert(plan.kernels.end(), second.plan.kernels.begin(), second.plan.kernels.end());
  first.kernels.insert(first.kernels.end(), second.kernels.begin(), second.kernels.end());
  return first;
}

Lowered lower_variants(const ir::Pipeline& pipeline, const ir::Schedule& schedule,
                       const Options& options) {
  Lowered lowered;
  on_large_stack([&] {
    const std::vector<schedule::Variant> variants = schedule::split_variants(pipeline, schedule);
    lowered = lower_variant(pipeline, variants.back(), options);
    for (auto variant = variants.rbegin() + 1; variant != variants.rend(); ++variant) {
      lowered = either(pipeline, variant->condition, lower_variant(pipeline, *variant, options),
                       std::move(lowered));
    }
  });
  return lowered;
}

}  // namespace

Lowered lower(const ir::Pipeline& pipeline, const ir::Schedule& schedule, const Options& options) {
  if (!options.strips) return lower_variants(pipeline, schedule, options);
  try {
    return lower_variants(pipeline, schedule, options);
  } catch (const CompileError& error) {
    // A schedule may count on a constant extent, which a strip does not have.
    Options whole = options;
    whole.strips = false;
    Lowered lowered = lower_variants(pipeline, schedule, whole);
    lowered.plan.why_whole = concat("in a strip, ", error.what());
    return lowered;
  }
}

std::vector<std::string_view> pass_names() {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPasses) names.push_back(pass.name);
  return names;
}

std::vector<std::vector<std::pair<ir::Expr, ir::Expr>>> required_input_regions(
    const ir::Pipeline& pipeline,
    const std::map<std::string, std::vector<std::pair<int, int>>>& output_regions,
    const std::map<std::string, ir::Expr>& params) {
  std::vector<std::vector<std::pair<ir::Expr, ir::Expr>>> needed;
  on_large_stack([&] {
    const Options options;
    Program program(schedule::start(pipeline), options);
    for (ir::Output& output : program.pipeline.outputs) {
      const auto given = output_regions.find(output.func);
      for (size_t d = 0; given != output_regions.end() && d < output.dims.size(); ++d) {
        output.dims[d].min = ir::make_i32(given->second.at(d).first);
        output.dims[d].extent = ir::make_i32(given->second.at(d).second);
      }
    }
    for (const auto& [name, value] : params) {
      program.shapes[ir::make_symbol(ir::Op::Param, value.type(), name)] = value;
    }
    resolve_shapes(program);
    infer_regions(program);
    for (const ir::Input& input : pipeline.inputs) {
      const analysis::Box& box = program.input_needs[input.name];
      auto& region =
          needed.emplace_back(input.dims.size(), std::pair(ir::make_i32(0), ir::make_i32(0)));
      for (size_t d = 0; d < box.size(); ++d) {
        region[d] = {box[d].lo, program.simplify(box[d].hi - box[d].lo + 1)};
      }
    }
  });
  return needed;
}

}  // namespace bromide::lower
