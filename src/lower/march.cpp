#include "lower/march.h"

#include <algorithm>
#include <cmath>

#include "analysis/calls.h"
#include "ir/build.h"
#include "rewrite/edit.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;

constexpr int64_t kMostShifts = 64;  // each of one step's rows

bool moves(const analysis::Interval& side, const std::string& var) {
  return ir::uses_var(side.lo, var) || ir::uses_var(side.hi, var);
}

Production over_rows(Production production, size_t dimension, const Expr& first, int64_t count,
                     analysis::Simplifier& simplify) {
  for (analysis::Box& stage : production.tile.stages)
    stage[dimension] = {simplify(first), simplify(first + (count - 1))};
  return production;
}

// Whether the loops may run past the last row, which would spoil the rows that are kept.
bool may_overshoot(const schedule::StageSchedule& stage, const std::string& var) {
  std::set<int> derived{stage.originals.at(var)};
  for (const schedule::Split& split : stage.splits) {
    const bool is_involved = split.is_fuse
                                 ? derived.contains(split.inner) || derived.contains(split.outer)
                                 : derived.contains(split.whole);
    if (is_involved && (split.is_fuse || split.tail == schedule::Tail::RoundUp)) return true;
    if (is_involved) derived.insert({split.inner, split.outer});
  }
  return !stage.specializations.empty() ||
         std::any_of(stage.loops.begin(), stage.loops.end(), [&](const schedule::Loop& loop) {
           return loop.kind == ir::LoopKind::Vector && derived.contains(loop.id);
         });
}

// NVIDIA's assembler puts plain copies off until the loop's end, so that every window takes twice
// its registers. An operation that it cannot see through costs the same, and stays in place.
Expr copied(Program& program, const Expr& value) {
  const Type type = value.type();
  if (program.options.device.shuffle_lanes() == 0 || type.is_bool() ||
      (type.is_float() && type.bits() != 32))
    return value;
  const auto opaque = [&](const Expr& constant) {
    const Expr symbol = ir::make_symbol(ir::Op::Param, type, program.fresh("neutral"));
    program.host_values[symbol->name] = constant;
    return symbol;
  };
  return type.is_float() ? value * opaque(ir::make_float(type, 1))
                         : ir::binary(ir::Op::BitXor, value, opaque(ir::make_int(type, 0)));
}

}  // namespace

std::optional<Marches::Window> Marches::find_window(const ir::Func& func, const analysis::Box& tile,
                                                    const Stmt& loop) const {
  const auto is_moving = [&](const analysis::Interval& side) { return moves(side, loop->name); };
  if ((!loop->is_loop(ir::LoopKind::Serial) && !loop->is_loop(ir::LoopKind::Unrolled)) ||
      loop->carries || loop->exprs[0]->reads_memory ||
      std::count_if(tile.begin(), tile.end(), is_moving) != 1)
    return std::nullopt;
  const auto side = std::find_if(tile.begin(), tile.end(), is_moving);
  Window window{.dimension = static_cast<size_t>(side - tile.begin())};
  for (int stage = 0; stage < std::ssize(func.stages); ++stage) {
    if (!func.is_pure_dim(stage, static_cast<int>(window.dimension))) return std::nullopt;
  }
  // Only a plain multiple of the variable is sure to go on evenly into the early iterations.
  const Expr counter = ir::make_var(loop->name);
  window.step = program_.simplify.linear(side->lo).scale_of(counter);
  window.extent = ir::as_int(program_.simplify(side->hi - side->lo + 1)).value_or(0);
  if (window.step <= 0 || window.extent <= window.step ||
      window.extent > kMostShifts * window.step ||
      ir::uses_var(program_.simplify(side->lo - counter * window.step), loop->name))
    return std::nullopt;
  window.exact_lead =
      lead_of_readers(func, window, loop) +
      static_cast<double>(window.extent - window.step) / static_cast<double>(window.step);
  window.lead = static_cast<int64_t>(std::ceil(window.exact_lead - 1e-6));
  return window;
}

// Along a chain of plain stencils, parts of an iteration add up before they are rounded.
double Marches::lead_of_readers(const ir::Func& func, const Window& window,
                                const Stmt& loop) const {
  std::set<std::string> computed_here;
  ir::for_each_stmt(loop, [&](const Stmt& s) {
    if (s->kind == ir::StmtKind::Provide) computed_here.insert(s->name);
  });
  double lead = 0;
  for (const ir::Func& reader : program_.pipeline.funcs) {
    if (reader.name == func.name || !computed_here.contains(reader.name) ||
        !analysis::callees(reader).contains(func.name) || reader.name == loop->label)
      continue;
    const auto own = windows_.find(reader.name);
    const schedule::Level& level = program_.scheduled.funcs.at(reader.name).compute;
    if (own == windows_.end() || level.func != loop->label || level.var != loop->var) {
      lead = std::max(lead, static_cast<double>(early_iterations(loop)));
      continue;
    }
    bool is_plain = own->second.step == window.step && !reader.has_updates();
    for (const Expr& call : analysis::calls_to(reader.stages[0].values, func.name)) {
      const Expr& row = reader.stages[0].args[own->second.dimension];
      is_plain = is_plain && ir::as_int(program_.simplify(call[window.dimension] - row));
    }
    lead =
        std::max(lead, is_plain ? own->second.exact_lead : static_cast<double>(own->second.lead));
  }
  return lead;
}

int64_t Marches::early_iterations(const Stmt& loop) const {
  const auto known = early_.find(loop->name);
  return known == early_.end() ? 0 : known->second;
}

Stmt Marches::started_early(const Stmt& loop, const Window& window) {
  const int64_t added = window.lead - early_iterations(loop);
  if (added <= 0) return loop;
  ir::StmtNode longer = *loop;
  longer.exprs = {program_.simplify(loop->exprs[0] + added)};
  const Expr counter = program_.counter(loop->label + '.' + loop->var, longer.exprs[0]);
  longer.name = counter->name;
  early_[longer.name] = window.lead;
  ir::Substitution later({{loop->name, counter - added}});
  longer.body = {ir::make_if(
      ir::le(ir::make_i32(added), counter),
      ir::map_exprs(loop->body[0], [&](const Expr& e) { return program_.simplify(later(e)); }))};
  return ir::make_stmt(std::move(longer));
}

Marches::Step Marches::step_of(const ir::Func& func, Production whole, const Window& window,
                               const Stmt& loop) {
  windows_[func.name] = window;
  whole.may_round_up = !may_overshoot(program_.scheduled.funcs.at(func.name).stages[0],
                                      func.dims[window.dimension].var);
  analysis::Simplifier& simplify = program_.simplify;
  const size_t d = window.dimension;
  std::vector<Expr> later = func.stages[0].args;
  later[d] = later[d] + window.step;
  ir::Func shift{func.name, func.dims, {{func.stages[0].args, rewrite::call(func, later)}}};
  for (Expr& value : shift.stages[0].values) {
    if (program_.scheduled.funcs.at(func.name).memory == ir::Memory::Private)
      value = copied(program_, value);
  }

  // No shift reads what it writes, so its loops may run in any order.
  const Expr& first = whole.tile.stored[d].lo;
  const int64_t kept = window.extent - window.step;
  std::vector<Stmt> statements;
  for (int64_t row = 0; row < kept; row += window.step) {
    Production part = whole;
    part.tile.stages = {whole.tile.stored};
    part = over_rows(part, d, first + row, std::min(window.step, kept - row), simplify);
    // A Region guard would go by the row that a place held before.
    statements.push_back(
        ir::rewrite_stmts(build_production(program_, shift, part), [](const Stmt& s) {
          return s->kind == ir::StmtKind::If && s->guard == ir::Guard::Region ? s->body[0] : s;
        }));
  }
  const Stmt fill =
      build_production(program_, func, over_rows(whole, d, first + kept, window.step, simplify));
  const Expr idle = ir::make_i32(early_iterations(loop) - window.lead);
  const Expr has_begun = simplify(ir::le(idle, ir::make_var(loop->name)));
  return {ir::make_if(has_begun, fill), ir::make_if(has_begun, ir::make_block(statements))};
}

Stmt after_last_reader(const Stmt& body, const Stmt& shift, const std::string& loop,
                       FunctionRef<bool(const Stmt&)> reads) {
  if (!reads(body)) return ir::make_block({shift, body});
  std::vector<Stmt> children = body->body;
  const bool is_early_guard = body->kind == ir::StmtKind::If && body->guard == ir::Guard::Logic &&
                              !body->exprs[0]->reads_memory &&
                              !ir::any_node(body->exprs[0], [&](const Expr& e) {
                                return e.op() == ir::Op::Var && e->name != loop;
                              });
  if (is_early_guard) {
    children.resize(2, ir::make_block({}));
    for (Stmt& branch : children) branch = after_last_reader(branch, shift, loop, reads);
  } else if ((body->kind == ir::StmtKind::Block || body->kind == ir::StmtKind::Realize) &&
             std::any_of(children.begin(), children.end(), reads)) {
    Stmt& last = *std::find_if(children.rbegin(), children.rend(), reads);
    last = after_last_reader(last, shift, loop, reads);
  } else {
    return ir::make_block({body, shift});
  }
  return body->kind == ir::StmtKind::Block ? ir::make_block(children)
                                           : ir::with_body(body, children);
}

}  // namespace bromide::lower
