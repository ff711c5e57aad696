#include "analysis/calls.h"
#include "analysis/exact_coordinates.h"
#include "analysis/inliner.h"
#include "lower/passes.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using schedule::Level;

void check_inlinable(const ir::Func& func, const schedule::FuncSchedule& schedule) {
  if (schedule.store.kind != Level::Kind::Inline) {
    ir::fail_at(schedule.store.location,
                concat("'", func.name,
                       "' has a place to be stored but none to be computed. Add a "
                       "compute_at() or compute_root()."));
  }
  if (func.has_updates()) return;
  for (const schedule::Loop& loop : schedule.stages[0].loops) {
    if (loop.kind == ir::LoopKind::Serial) continue;
    ir::fail_at(loop.location,
                concat("'", func.name, "' is inlined, so it has no loop '", loop.name,
                       "' to schedule. Add a compute_at() or compute_root()."));
  }
}

}  // namespace

void inline_funcs(Program& program) {
  analysis::Inliner inliner(program.simplify);
  const bool strict = program.options.precision == ir::Precision::Strict;
  std::vector<ir::Func> kept;
  for (ir::Func& func : program.pipeline.funcs) {
    const schedule::FuncSchedule& schedule = program.scheduled.funcs.at(func.name);
    if (schedule.compute.kind == Level::Kind::Inline) check_inlinable(func, schedule);
    if (schedule.compute.kind == Level::Kind::Inline && !func.has_updates()) {
      inliner.add(func);
      continue;
    }
    for (ir::Definition& stage : func.stages) {
      analysis::map_definition(stage, [&](const ir::Expr& e) {
        return strict ? inliner(e) : analysis::with_exact_coordinates(inliner(e), program.simplify);
      });
    }
    kept.push_back(std::move(func));
  }
  program.pipeline.funcs = std::move(kept);
}

}  // namespace bromide::lower
