#include "lower/async_stages.h"

#include <algorithm>
#include <bit>

#include "analysis/calls.h"
#include "ir/build.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

/// Handing less from one thread to another takes longer than computing it.
constexpr int64_t kLeastBytes = 8192;

bool is_worth_a_launch(const Program& program, const Storage& storage) {
  if (storage.memory != ir::Memory::Auto && storage.memory != ir::Memory::Global) return false;
  if (const auto bytes = constant_bytes(storage)) return *bytes >= kLeastBytes;
  const auto is_size = [](const Expr& e) { return e.op() == ir::Op::BufferExtent; };
  return std::any_of(storage.extents.begin(), storage.extents.end(),
                     [&](const Expr& extent) { return mentions(program, extent, is_size); });
}

}  // namespace

int64_t async_ring(Program& program, const ir::Func& func, const Slide& slide,
                   const analysis::Interval& window, int64_t rows, std::span<const Stmt> loops) {
  const schedule::FuncSchedule& schedule = program.scheduled.funcs.at(func.name);
  const int64_t asked = schedule.storage[slide.dimension].fold;
  if (asked > 0 && asked < rows) {
    ir::fail_at(schedule.compute.location,
                concat("'", func.name, "' is async and folded to ", asked, " in '",
                       func.dims[slide.dimension].var, "', but its consumer needs ", rows,
                       " at once, so each would wait for the other for ever. Fold it to at least ",
                       rows, ", and to more for the two to overlap."));
  }
  ir::Substitution previous({{loops[0]->name, ir::make_var(loops[0]->name) - 1}});
  const auto step_of = [&](const Expr& end) {
    return program.simplify.difference(end, program.simplify(previous(end)));
  };
  const analysis::Range low = step_of(window.lo), high = step_of(window.hi);
  // Tiles of an inner loop may overlap, and then write what another's consumer is reading.
  const bool has_inner_loop = std::any_of(loops.begin() + 1, loops.end(), [](const Stmt& s) {
    return s->kind == StmtKind::For && !ir::is_const(s->exprs[0], 1);
  });
  const bool advances =
      !has_inner_loop && low.lo >= 0 && high.lo >= 0 && high.hi > 0 && high.hi <= rows;
  const int64_t ring = asked > 0 ? asked
                                 : static_cast<int64_t>(std::bit_ceil(
                                       static_cast<uint64_t>(rows + (advances ? 2 * high.hi : 0))));
  const int lead =
      advances ? static_cast<int>(std::min<int64_t>((ring - rows) / high.hi, INT32_MAX)) : 0;
  int& known = program.leads.try_emplace(func.name, lead).first->second;
  known = std::min(known, lead);
  return ring;
}

bool hands_over_async_stage(const Program& program, const Stmt& s) {
  const auto& funcs = program.scheduled.funcs;
  if (std::none_of(funcs.begin(), funcs.end(),
                   [](const auto& entry) { return entry.second.async; }))
    return false;
  std::set<std::string> produced;
  bool is_consumed = false;
  ir::for_each_stmt(s, [&](const Stmt& inner) {
    if (inner->kind != StmtKind::Provide) return;
    for (const Expr& call : analysis::calls_in(inner->exprs)) {
      is_consumed = is_consumed || (call->name != inner->name && produced.contains(call->name));
    }
    const Storage& storage = program.storage.at(inner->name);
    if (lane_of(program, storage.label) > 0 && is_worth_a_launch(program, storage))
      produced.insert(inner->name);
  });
  return is_consumed;
}

int lane_of(const Program& program, const std::string& func) {
  const auto& funcs = program.scheduled.funcs;
  const auto found = funcs.find(func);
  if (found == funcs.end() || !found->second.async) return 0;
  return 1 + static_cast<int>(std::count_if(funcs.begin(), found,
                                            [](const auto& entry) { return entry.second.async; }));
}

void add_async_storage(const Program& program, const std::string& func, bool is_in_loop,
                       rt::Step& step) {
  if (lane_of(program, func) == 0) return;
  const auto lead = program.leads.find(func);
  if (lead != program.leads.end()) step.lead = lead->second;
  const int asked = program.scheduled.funcs.at(func).ring;
  if (is_in_loop) step.ring = std::min(asked > 0 ? asked : step.lead > 0 ? 1 : 2, rt::kLargestRing);
}

}  // namespace bromide::lower
