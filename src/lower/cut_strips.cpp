#include "lower/cut_strips.h"

#include <algorithm>

#include "analysis/estimator.h"
#include "ir/build.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;

/// A dimension that is usually shorter, such as the channels, is cut only if no other can be.
constexpr int64_t kLongExtent = 4 * rt::kStripGranule;

bool is_pure_throughout(const ir::Func& func, int dimension) {
  for (int stage = 0; stage < static_cast<int>(func.stages.size()); ++stage) {
    if (!func.is_pure_dim(stage, dimension)) return false;
  }
  return true;
}

/// The outermost long one, whose strips are the most contiguous.
int dimension_to_cut(const ir::Func& func, analysis::Estimator& estimate) {
  int best = -1;
  int64_t longest = 2 * rt::kStripGranule - 1;
  for (int d = func.rank() - 1; d >= 0 && longest < kLongExtent; --d) {
    if (!is_pure_throughout(func, d) || estimate.extent(func.name, d) <= longest) continue;
    best = d;
    longest = estimate.extent(func.name, d);
  }
  return best;
}

bool is_packed(const Program& program, const std::string& input, int dimension) {
  const auto assumed = program.options.buffers.find(input);
  if (assumed == program.options.buffers.end()) return false;
  const rt::Layout& layout = assumed->second.layout;
  const auto end = layout.order.begin() + layout.packed;
  return std::find(layout.order.begin(), end, dimension) != end;
}

}  // namespace

void cut_outputs(Program& program) {
  const ir::Pipeline& pipeline = program.pipeline;
  const auto asked = [&](const ir::Output& output) {
    return program.scheduled.funcs.at(output.func).strip_dimension >= 0;
  };
  if (!program.options.strips &&
      std::none_of(pipeline.outputs.begin(), pipeline.outputs.end(), asked))
    return;

  const ir::Estimates none;
  analysis::Estimator estimate(pipeline, none);
  for (const ir::Output& output : pipeline.outputs) {
    int dimension = program.scheduled.funcs.at(output.func).strip_dimension;
    if (dimension < 0) dimension = dimension_to_cut(*pipeline.find_func(output.func), estimate);
    if (dimension < 0) {
      program.why_whole =
          concat("the output '", output.func,
                 "' has no long dimension whose elements are computed apart from each other");
      program.cuts.clear();
      return;
    }
    const auto symbol = [&](const char* what) {
      const Expr value = ir::make_symbol(ir::Op::Param, Int(32), program.fresh(output.func + what));
      // A limit would be taken for the size of a loop over threads.
      program.simplify.assume(value, {0, analysis::Range::kHighest});
      return value;
    };
    program.cuts[output.func] = {dimension, symbol(".strip"), symbol(".rows")};
  }
  for (const auto& [output, cut] : program.cuts) {
    analysis::Box box = program.box_of(output);
    const Expr first = program.simplify(box[cut.dimension].lo + cut.index * rt::kStripGranule);
    box[cut.dimension] = {first, program.simplify(first + cut.extent - 1)};
    program.windows[output] = std::move(box);
  }
}

void cut_inputs(Program& program) {
  if (program.cuts.empty()) return;
  const auto is_of_strip = [&](const Expr& e) {
    return std::any_of(program.cuts.begin(), program.cuts.end(), [&](const auto& entry) {
      return e == entry.second.index || e == entry.second.extent;
    });
  };
  for (const ir::Input& input : program.pipeline.inputs) {
    const auto needed = program.input_needs.find(input.name);
    if (needed == program.input_needs.end()) continue;
    analysis::Box box = program.box_of(input.name);
    for (size_t d = 0; d < needed->second.size(); ++d) {
      const analysis::Interval& need = needed->second[d];
      const bool has_fixed_stride = is_packed(program, input.name, static_cast<int>(d));
      const bool is_channels =
          has_fixed_stride &&
          ir::as_int(program.simplify(box[d].hi - box[d].lo)).value_or(kLongExtent) < kLongExtent;
      if (is_channels ||
          !(mentions(program, need.lo, is_of_strip) || mentions(program, need.hi, is_of_strip)))
        continue;
      // Vector loads count on the alignment of the window's first element.
      const int unit = has_fixed_stride ? rt::kStripGranule : 1;
      const Expr skipped = program.simplify((max(need.lo, box[d].lo) - box[d].lo) / unit);
      const Expr first = program.simplify(
          box[d].lo + program.host_value(input.name + ".skipped", skipped, 0) * unit);
      const Expr extent =
          program.simplify(max(min(need.hi, box[d].hi) - first + 1, ir::make_i32(0)));
      box[d] = {first, program.simplify(first +
                                        program.host_value(input.name + ".window", extent, 0) - 1)};
      program.windows[input.name];
    }
    if (program.windows.contains(input.name)) program.windows[input.name] = std::move(box);
  }
}

void add_windows(Program& program, HostCode& code, rt::Plan& plan) {
  plan.why_whole = program.why_whole;
  const std::map<std::string, int> positions = argument_positions(program.pipeline);
  const auto buffers_of = [&](const std::string& name) {
    return program.cuts.contains(name) ? program.pipeline.find_func(name)->tuple_size() : 1;
  };
  for (const auto& [output, cut] : program.cuts) {
    const int first = positions.at(output), end = first + buffers_of(output);
    if (std::ssize(plan.cuts) < end) plan.cuts.resize(end, -1);
    std::fill(plan.cuts.begin() + first, plan.cuts.begin() + end, cut.dimension);
    code.define(cut.index,
                {.opcode = rt::Opcode::StripIndex, .a = cut.dimension, .literal = first});
    code.define(cut.extent,
                {.opcode = rt::Opcode::StripExtent, .a = cut.dimension, .literal = first});
  }
  for (const auto& [name, box] : program.windows) {
    rt::Step step{.kind = rt::Step::Kind::Window, .index = positions.at(name)};
    for (const analysis::Interval& side : box) {
      step.details.push_back(code.slot_of(side.lo));
      step.details.push_back(code.slot_of(program.simplify(side.hi - side.lo + 1)));
    }
    plan.steps.push_back({.code = code.take_code()});
    for (int element = 0; element < buffers_of(name); ++element, ++step.index)
      plan.steps.push_back(step);
  }
}

}  // namespace bromide::lower
