#include "lower/lower.h"

#include "analysis/calls.h"
#include "ir/build.h"
#include "ir/print.h"
#include "lower/passes.h"
#include "lower/verify.h"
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
    {"infer_regions", infer_regions},  // After inlining, which can only tighten them.
    {"build_loops", build_loops},
    {"localize_storage", localize_storage},
    {"relax_floats", relax_floats},
    {"sink_vector_loops", sink_vector_loops},  // Adds dimensions, so before memory is sized.
    {"form_kernels", form_kernels},
    {"choose_memory", choose_memory},
    {"split_borders", split_borders},  // Needs to know which stores are private.
    {"flatten_storage", flatten_storage},
    {"unroll_loops", unroll_loops},
    {"scalarize_arrays", scalarize_arrays},
    {"combine_accesses", combine_accesses},  // Needs the constant offsets that unrolling makes.
    {"share_memory", share_memory},          // Must see every shared access, and the phases.
    {"map_threads", map_threads},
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

}  // namespace

Lowered lower(const ir::Pipeline& pipeline, const ir::Schedule& schedule, const Options& options) {
  Lowered lowered;
  on_large_stack([&] {
    Program program(schedule::apply(pipeline, schedule), options);
    for (const Pass& pass : kPasses) {
      pass.run(program);
      if (options.dump) {
        options.dump(pass.name,
                     program.body ? ir::to_string(program.body) : describe_funcs(program));
      }
      if (program.body) verify(program.body, pass.name);
    }
    lowered = build_plan(program);
  });
  return lowered;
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
