#include "lower/product/run.h"

#include <algorithm>

#include "analysis/fold.h"
#include "ir/build.h"

namespace bromide::lower::product {

using ir::Expr;
using ir::Stmt;

bool hold_first(analysis::Simplifier& simplify, const std::vector<Expr>& conditions,
                const Expr& var) {
  return std::all_of(conditions.begin(), conditions.end(), [&](const Expr& condition) {
    if (!ir::uses_var(condition, var->name)) return true;
    const Expr excess = excess_of(simplify, condition);
    return excess && !ir::uses_var(simplify(excess - var), var->name);
  });
}

Run::Run(Frame& frame, Point first, Expr var, int width, bool hoists)
    : frame_(frame),
      first_(std::move(first)),
      var_(std::move(var)),
      width_(width),
      hoists_(hoists) {}

Expr Run::unhoisted(const Expr& e, int lane) {
  ir::Bindings point = first_.at;
  if (lane > 0) point[var_->name] = point[var_->name] + lane;
  return frame_.simplify(ir::substitute(e, std::move(point)));
}

Expr Run::at(const Expr& e, int lane) {
  return hoists_ ? frame_.hoisted(unhoisted(e, lane)) : unhoisted(e, lane);
}

// Whether the condition may stop holding within the run.
bool Run::cuts(const Expr& condition) {
  if (width_ == 1 || !ir::uses_var(condition, var_->name)) return false;
  const analysis::Congruence known =
      frame_.simplify.congruence(unhoisted(excess_of(frame_.simplify, condition), 0));
  return known.modulus % width_ != 0 || analysis::euclid_mod(known.remainder - 1, width_) != 0;
}

Expr Run::all_at(int lane, bool with_cutting) {
  std::vector<Expr> parts[2];  // those that never change, and the others
  for (const Expr& condition : first_.conditions) {
    if (cuts(condition) && !with_cutting) continue;
    const Expr part = at(condition, cuts(condition) ? lane : 0);
    parts[part->args.empty() || ir::is_uniform(part) ? 0 : 1].push_back(part);
  }
  const Expr steady = frame_.simplify(ir::all_of(parts[0]));
  parts[1].push_back(hoists_ ? frame_.fixed("inside", steady) : steady);
  return ir::all_of(ir::conjuncts(ir::all_of(parts[1])));
}

Expr Run::exists(int lane) { return all_at(lane, true); }

bool Run::is_whole() { return exists(0) == exists(width_ - 1); }

Expr Run::count(int scale) {
  const Expr zero = ir::make_i32(0);
  Expr points = ir::make_i32(width_);
  for (const Expr& condition : first_.conditions) {
    if (cuts(condition)) points = min(points, -excess_of(frame_.simplify, condition) + 1);
  }
  const Expr amount = at(max(points, zero) * scale, 0);
  const Expr any = all_at(0, false);
  return ir::is_const(any, 1) ? amount : ir::select(any, amount, zero);
}

// Narrow floats wait as their bits, since converting them would wait for the load.
std::vector<Expr> Run::held(const Expr& access) {
  const Type type = access.type();
  const bool moves = width_ > 1 && ir::uses_var(access, var_->name);
  const int piece =
      moves ? std::clamp(run_length(frame_.program, access->name, access[0], var_), 1, width_) : 1;
  const Type kept =
      piece == 1 && type.is_float() && type.bits() == 16 ? UInt(16) : type.with_lanes(piece);
  std::vector<Expr> lanes;
  for (int lane = 0; lane < (moves ? width_ : 1); lane += piece) {
    const Expr variable = frame_.variable("held", kept);
    const Expr condition = exists(lane);
    auto group = std::find_if(loads_.begin(), loads_.end(),
                              [&](const auto& entry) { return entry.first == condition; });
    if (group == loads_.end()) group = loads_.insert(group, {condition, {}});
    group->second.push_back(assign(variable, load(kept, access->name, at(access[0], lane))));
    for (int i = 0; i < piece; ++i) {
      const Expr element = lane_of(variable, i);
      lanes.push_back(element.type() == type ? element
                                             : ir::make(ir::Op::Reinterpret, type, {element}));
    }
  }
  lanes.resize(width_, Expr(lanes[0]));
  return lanes;
}

std::vector<Expr> Run::values(const Expr& e) {
  // Symbols stand in for the loads, which differ from lane to lane.
  ir::ExprMap<Expr> symbols;
  std::vector<ir::Bindings> contents(width_);
  for (const Expr& access : outer_loads(e)) {
    // A table that the sum looks into can only be read once that is known.
    if (ir::uses_var(access, frame_.nest.sum->name)) continue;
    if (!held_.contains(access)) held_[access] = held(access);
    const Expr symbol = symbols[access] =
        ir::make_var(frame_.program.fresh("loaded"), access.type());
    for (int lane = 0; lane < width_; ++lane) contents[lane][symbol->name] = held_[access][lane];
  }
  const Expr formula = ir::rewrite(e, [](const Expr& node) { return node; }, symbols);
  std::vector<Expr> lanes;
  for (int lane = 0; lane < width_; ++lane) {
    ir::Bindings point = first_.at;
    if (lane > 0) point[var_->name] = point[var_->name] + lane;
    point.merge(contents[lane]);
    lanes.push_back(ir::substitute(formula, std::move(point)));
  }
  return lanes;
}

Stmt Run::loads() {
  std::vector<Stmt> statements;
  for (const auto& [condition, group] : loads_)
    statements.push_back(ir::make_if(condition, ir::make_block(group)));
  return ir::make_block(statements);
}

}  // namespace bromide::lower::product
