#include "plugins/func_infos.h"

#include "analysis/calls.h"
#include "analysis/footprint.h"
#include "autoschedule/sizes.h"
#include "frontend/text/expression_printer.h"
#include "ir/build.h"

namespace bromide::plugins {
namespace {

/// Such a Func stays inline, and so passes its unknown coordinates on to what it reads.
std::set<std::string> unbounded_funcs(const ir::Pipeline& pipeline) {
  analysis::Simplifier simplify;
  analysis::ValueBounds values(pipeline, simplify);
  std::map<std::string, std::set<size_t>> open_dims;
  std::set<std::string> unbounded;
  for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
    analysis::Box box(func->dims.size());
    for (size_t d = 0; d < box.size(); ++d) {
      const auto end = [&](ir::Op op) {
        return ir::make_symbol(op, Int(32), func->name, static_cast<int64_t>(d));
      };
      if (open_dims[func->name].contains(d)) {
        unbounded.insert(func->name);
      } else {
        box[d] = {end(ir::Op::BufferMin), end(ir::Op::BufferMin) + end(ir::Op::BufferExtent)};
      }
    }
    const analysis::StageRegions regions = analysis::stage_regions(*func, box, values, simplify);
    for (size_t k = 0; k < func->stages.size(); ++k) {
      for (const auto& [callee, read] :
           analysis::footprint(*func, func->stages[k], regions.stages[k], values, simplify).read) {
        for (size_t d = 0; d < read.size(); ++d) {
          if (!read[d].lo || !read[d].hi) open_dims[callee].insert(d);
        }
      }
    }
  }
  return unbounded;
}

}  // namespace

FuncInfos::FuncInfos(const autoschedule::Draft& draft, analysis::Estimator& estimate) {
  const ir::Pipeline pipeline = draft.analysed();
  const auto shapes = autoschedule::estimate_shapes(pipeline, estimate);
  const std::set<std::string> unbounded = unbounded_funcs(pipeline);
  const text::ExpressionPrinter printer(pipeline, draft.directives());
  const auto kept = [&](std::string text) { return names_.emplace_back(std::move(text)).c_str(); };
  std::map<std::string, int32_t> positions;
  for (const ir::Func& func : pipeline.funcs) {
    const auto shape = shapes.find(func.name);
    if (shape == shapes.end()) continue;
    Entry& entry = entries_.emplace_back();
    for (const ir::FuncDim& dim : func.dims)
      entry.vars.push_back(kept(printer.name_argument(dim.var)));
    for (const autoschedule::Side& side : shape->second) entry.extents.push_back(side.extent);
    for (int k = 0; k < std::ssize(func.stages); ++k) {
      uint32_t& dims = entry.pure_dims.emplace_back();
      for (int d = 0; d < func.rank(); ++d) dims |= func.is_pure_dim(k, d) ? 1U << d : 0;
    }
    for (const std::string& callee : analysis::callees(func)) {
      if (positions.contains(callee)) entry.producers.push_back(positions[callee]);
    }
    entry.info = {.name = kept(text::print_name(func.name)),
                  .is_output = pipeline.find_output(func.name) != nullptr,
                  .is_pinned = draft.is_settled(func.name),
                  .is_unbounded = unbounded.contains(func.name),
                  .rank = func.rank(),
                  .vars = entry.vars.data(),
                  .extents = entry.extents.data(),
                  .stage_count = static_cast<int32_t>(entry.pure_dims.size()),
                  .pure_dims = entry.pure_dims.data(),
                  .producer_count = static_cast<int32_t>(entry.producers.size()),
                  .producers = entry.producers.data()};
    positions[func.name] = static_cast<int32_t>(list_.size());
    list_.push_back(&entry.info);
  }
}

}  // namespace bromide::plugins
