#include "analysis/footprint.h"

#include "analysis/calls.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
using ir::Op;

void narrow(std::map<std::string, Interval>& ranges, const Expr& predicate, IntervalAnalysis& whole,
            Simplifier& simplify) {
  for (const VarLimit& limit : limits_in(predicate, simplify)) {
    const auto range = ranges.find(limit.var);
    if (range == ranges.end() || !range->second.bounded()) continue;
    if (const Expr rest = whole.of(limit.rest).lo) limit.tighten(range->second, rest, simplify);
  }
}

void include_if(Box& box, const Box& added, const Expr& condition, Simplifier& simplify) {
  for (size_t d = 0; d < added.size(); ++d) {
    const Interval both = hull(box[d], added[d], simplify);
    for (const auto end : {&Interval::lo, &Interval::hi}) {
      Expr& own = box[d].*end;
      own = both.*end ? simplify(ir::select(condition, both.*end, own)) : Expr();
    }
  }
}

}  // namespace

void VarLimit::tighten(Interval& range, const Expr& least_rest, Simplifier& simplify) const {
  if (scale > 0) {
    range.hi = simplify(min(range.hi, -least_rest / scale));
  } else {
    range.lo = simplify(max(range.lo, (least_rest - scale - 1) / -scale));
  }
}

std::vector<VarLimit> limits_in(const Expr& predicate, Simplifier& simplify) {
  std::vector<VarLimit> limits;
  for (const Expr& condition : ir::conjuncts(simplify(predicate))) {
    const bool compares = condition.op() == Op::Lt || condition.op() == Op::Le;
    if (!compares || condition[0].type() != Int(32) || condition->reads_memory) continue;
    const Linear excess = simplify.linear(condition[0])
                              .plus(simplify.linear(condition[1]), -1)
                              .plus({.constant = condition.op() == Op::Lt ? 1 : 0});
    if (!excess.fits(Int(32))) continue;
    for (size_t i = 0; i < excess.terms.size(); ++i) {
      const auto& [atom, scale] = excess.terms[i];
      if (atom.op() == Op::Var) limits.push_back({atom->name, scale, excess.without(i).to_expr()});
    }
  }
  return limits;
}

Footprint footprint(const ir::Func& func, const ir::Definition& stage, const Box& region,
                    ValueBounds& values, Simplifier& simplify) {
  IntervalAnalysis whole = values.analysis();
  std::map<std::string, Interval> ranges;
  for (size_t d = 0; d < region.size(); ++d) {
    whole.vary(func.dims[d].var, region[d]);
    ranges[func.dims[d].var] = region[d];
  }
  vary_domain(whole, stage.domain);
  for (const ir::DomainVar& var : stage.domain.vars)
    ranges[var.name] = whole.of(ir::make_var(var.name));

  Footprint result;
  const auto add_reads = [&](std::span<const Expr> roots, IntervalAnalysis& intervals) {
    for (const Expr& call : calls_in(roots)) {
      include(result.read[call->name], intervals.of(call->args), simplify);
    }
  };
  const Expr& predicate = stage.domain.predicate;
  IntervalAnalysis narrowed = values.analysis();
  if (predicate) {
    add_reads(std::span(&predicate, 1), whole);
    narrow(ranges, predicate, whole, simplify);
  }
  for (const auto& [var, range] : ranges) narrowed.vary(var, range);
  add_reads(stage.args, narrowed);
  add_reads(stage.values, narrowed);
  result.written = narrowed.of(stage.args);
  return result;
}

std::vector<Expr> domain_conditions(const ir::Domain& domain, Simplifier& simplify) {
  std::vector<Expr> conditions;
  for (const ir::DomainVar& var : domain.vars)
    conditions.push_back(ir::lt(ir::make_i32(0), var.extent));
  return ir::conjuncts(simplify(ir::all_of(conditions)));
}

StageRegions stage_regions(const ir::Func& func, const Box& required, ValueBounds& values,
                           Simplifier& simplify) {
  StageRegions regions{std::vector<Box>(func.stages.size(), required), required};
  for (size_t k = func.stages.size() - 1; k > 0; --k) {
    const ir::Definition& update = func.stages[k];
    regions.stages[k - 1] = regions.stages[k];
    Footprint touched = footprint(func, update, regions.stages[k], values, simplify);
    const Expr runs = ir::all_of(domain_conditions(update.domain, simplify));
    const auto grow = [&](Box& box, Box added) {
      for (size_t d = 0; d < added.size(); ++d) {
        if (func.is_pure_dim(static_cast<int>(k), static_cast<int>(d))) added[d] = box[d];
      }
      include_if(box, added, runs, simplify);
    };
    grow(regions.stages[k - 1], touched.read[func.name]);
    grow(regions.stored, touched.read[func.name]);
    grow(regions.stored, touched.written);
  }
  return regions;
}

}  // namespace bromide::analysis
