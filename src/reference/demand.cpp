#include "reference/demand.h"

#include <bromide/error.h>

#include <algorithm>
#include <set>

#include "support/text.h"

namespace bromide::reference {
namespace {

using ir::Op;

constexpr int kMostNesting = 16;

double volume(const Box& box) {
  double points = 1;
  for (const Range& range : box) points *= range.size();
  return points;
}

void widen(Box& box, const Box& more) {
  box.resize(more.size());
  for (size_t d = 0; d < more.size(); ++d) box[d] = box[d].hull(more[d]);
}

Loop loop_over(const std::string& var, const Range& range) {
  if (range.empty()) return {var};
  return {var, static_cast<int64_t>(range.low), static_cast<int64_t>(range.size())};
}

class DemandFinder {
 public:
  explicit DemandFinder(const Environment& env) : env_(env) {}

  Demands run() {
    for (const ir::Output& output : env_.pipeline.outputs) {
      Box box;
      for (const Dimension& dim : env_.shapes.at(output.func)) {
        box.push_back({static_cast<double>(dim.min), dim.min + (dim.extent - 1.0)});
      }
      if (volume(box) > 0) demands_[output.func] = {.box = box, .stored = true};
    }
    for (int position = static_cast<int>(env_.pipeline.funcs.size()) - 1; position >= 0;
         --position) {
      const ir::Func& func = env_.pipeline.funcs[position];
      if (const auto found = demands_.find(func.name); found != demands_.end()) {
        visit_func(func, position, found->second);
      }
    }
    return std::move(demands_);
  }

 private:
  // Storing pays when points are read more than once. It cannot work for an unbounded region.
  static bool worth_storing(const ir::Func& func, const Demand& demand) {
    const auto is_undef = [](const ir::Expr& e) { return e.op() == Op::Undef; };
    const auto& values = func.stages[0].values;
    if (func.has_updates() || std::any_of(values.begin(), values.end(), is_undef)) return true;
    const double points = volume(demand.box);
    if (!is_bounded(demand.box) || points > std::max(64 * demand.reads, 0x1p24)) return false;
    return demand.call_sites > 1 || demand.reads > 2 * points || demand.nesting >= kMostNesting;
  }

  // A `bound` says all that is computed of a Func, however loose the range of an index is.
  void apply_bounds(const ir::Func& func, Demand& demand) const {
    for (int d = 0; d < func.rank(); ++d) {
      const ir::FuncDim& dim = func.dims[d];
      if (!dim.bound_min || !dim.bound_extent) continue;
      const auto min = static_cast<double>(env_.value(dim.bound_min).i);
      const Range bound{min, min + static_cast<double>(env_.value(dim.bound_extent).i) - 1};
      const Range kept = demand.box[d].overlap(bound);
      if (demand.stored && kept.size() < demand.box[d].size()) {
        throw RuntimeError(concat("dimension ", d, " of output '", func.name, "' is bound to ",
                                  region_text(region_of({bound})), ", but ",
                                  region_text(region_of({demand.box[d]})), " is needed."));
      }
      demand.box[d] = kept;
    }
  }

  void visit_func(const ir::Func& func, int position, Demand& demand) {
    apply_bounds(func, demand);
    demand.stored = demand.stored || worth_storing(func, demand);
    demand.stages.resize(func.stages.size());
    for (int stage = static_cast<int>(func.stages.size()) - 1; stage >= 0; --stage) {
      if (demand.stored && !is_bounded(demand.box)) {
        throw RuntimeError(concat("'", func.name, "' is used at coordinates that may be anything. ",
                                  "Clamp them."));
      }
      visit_stage(func, stage, position, demand);
    }
  }

  // Conditions such as `r < n` shrink the domain, so that nothing is computed for skipped points.
  void apply_predicate(const ir::Expr& predicate, VarRanges& vars) {
    for (const ir::Expr& term : conjuncts(predicate)) {
      if (term.op() != Op::Lt && term.op() != Op::Le) continue;
      const double gap = term.op() == Op::Lt ? 1 : 0;
      RangeFinder range_of(env_, values_, vars);
      if (term[0].op() == Op::Var) {
        Range& range = vars.at(term[0]->name);
        range.high = std::min(range.high, range_of(term[1]).high - gap);
      }
      if (term[1].op() == Op::Var) {
        Range& range = vars.at(term[1]->name);
        range.low = std::max(range.low, range_of(term[0]).low + gap);
      }
    }
  }

  void visit_stage(const ir::Func& func, int stage, int position, Demand& demand) {
    const ir::Definition& definition = func.stages[stage];
    VarRanges vars;
    for (int d = 0; d < func.rank(); ++d) {
      if (func.is_pure_dim(stage, d)) vars[func.dims[d].var] = demand.box[d];
    }
    for (const ir::DomainVar& var : definition.domain.vars) {
      const auto min = static_cast<double>(env_.value(var.min).i);
      vars[var.name] = {min, min + static_cast<double>(env_.value(var.extent).i) - 1};
    }
    apply_predicate(definition.domain.predicate, vars);

    StageLoops& loops = demand.stages[stage];
    for (int d = 0; d < func.rank(); ++d) {
      const std::string& var = func.dims[d].var;
      if (func.is_pure_dim(stage, d)) loops.pure.push_back(loop_over(var, vars[var]));
    }
    for (const ir::DomainVar& var : definition.domain.vars) {
      loops.domain.push_back(loop_over(var.name, vars[var.name]));
    }
    if (loops.points() == 0) return;

    RangeFinder range_of(env_, values_, vars);
    std::set<std::pair<std::string, std::vector<const ir::Node*>>> sites;
    ir::for_each_node(ir::expressions_of(definition), [&](const ir::Expr& e) {
      if (e.op() != Op::Call) return;
      // The elements of a tuple at one place are one call site.
      std::vector<const ir::Node*> place;
      for (const ir::Expr& arg : e->args) place.push_back(arg.get());
      if (!sites.emplace(e->name, place).second) return;
      Box box;
      for (const ir::Expr& arg : e->args) box.push_back(range_of(arg));
      Demand& callee = demands_[e->name];
      widen(callee.box, box);
      callee.call_sites += demand.stored ? 1 : demand.call_sites;
      callee.reads += demand.stored ? loops.points() : demand.reads;
      callee.last_reader =
          std::max(callee.last_reader, demand.stored ? position : demand.last_reader);
      if (!demand.stored) callee.nesting = std::max(callee.nesting, demand.nesting + 1);
    });
  }

  const Environment& env_;
  ValueRanges values_;
  Demands demands_;
};

}  // namespace

double StageLoops::points() const {
  double count = 1;
  for (const Loop& loop : pure) count *= static_cast<double>(loop.extent);
  for (const Loop& loop : domain) count *= static_cast<double>(loop.extent);
  return count;
}

Demands find_demands(const Environment& env) { return DemandFinder(env).run(); }

std::vector<ir::Expr> conjuncts(const ir::Expr& predicate) {
  std::vector<ir::Expr> terms;
  std::vector<ir::Expr> pending;
  ir::ExprSet seen;
  if (predicate) pending.push_back(predicate);
  while (!pending.empty()) {
    const ir::Expr e = pending.back();
    pending.pop_back();
    if (!seen.insert(e).second) continue;
    if (e.op() == Op::And) {
      pending.insert(pending.end(), {e[1], e[0]});
    } else {
      terms.push_back(e);
    }
  }
  return terms;
}

bool is_bounded(const Box& box) {
  return std::all_of(box.begin(), box.end(), [](const Range& r) { return r.size() < 0x1p31; });
}

std::vector<Dimension> region_of(const Box& box) {
  std::vector<Dimension> region;
  for (const Range& range : box) {
    const Loop loop = loop_over("", range);
    region.push_back({static_cast<int32_t>(loop.min), static_cast<int32_t>(loop.extent)});
  }
  return region;
}

}  // namespace bromide::reference
