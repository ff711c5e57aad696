#include "analysis/value_bounds.h"

#include <cstring>

#include "analysis/fold.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;

constexpr int64_t kLargestScannedConstant = 1 << 17;

Interval of_constant(const ir::Constant& constant, Simplifier& simplify) {
  const int64_t count = element_count(constant);
  if (count == 0 || count > kLargestScannedConstant) return {};
  Expr lo = element_of(constant, 0);
  Expr hi = lo;
  for (int64_t i = 1; i < count; ++i) {
    const Expr element = element_of(constant, i);
    if (element.op() != ir::Op::Const) return {};
    lo = fold(min(lo, element));
    hi = fold(max(hi, element));
  }
  IntervalAnalysis ends(simplify);
  return {ends.of(lo).lo, ends.of(hi).hi};
}

}  // namespace

int64_t element_count(const ir::Constant& constant) {
  return static_cast<int64_t>(constant.bytes->size()) / constant.type.bytes();
}

Expr element_of(const ir::Constant& constant, int64_t position) {
  const int bytes = constant.type.bytes();
  int64_t bits = 0;
  std::memcpy(&bits, constant.bytes->data() + position * bytes, static_cast<size_t>(bytes));
  if (!constant.type.is_float()) return ir::make_int(constant.type, bits);
  return fold(ir::make(ir::Op::Reinterpret, constant.type, {ir::make_int(UInt(8 * bytes), bits)}));
}

void vary_domain(IntervalAnalysis& intervals, const ir::Domain& domain) {
  for (const ir::DomainVar& var : domain.vars) {
    intervals.vary(var.name, {intervals.of(var.min).lo, intervals.of(var.min + var.extent - 1).hi});
  }
}

IntervalAnalysis ValueBounds::analysis() {
  return IntervalAnalysis(simplify_, [this](const Expr& call) { return of(call); });
}

Interval ValueBounds::of(const Expr& call) {
  auto known = known_.find(call->name);
  if (known == known_.end()) {
    std::vector<Interval> bounds(1);
    if (const ir::Func* func = pipeline_.find_func(call->name)) {
      bounds = of_func(*func);
    } else if (const ir::Constant* constant = pipeline_.find_constant(call->name)) {
      bounds[0] = of_constant(*constant, simplify_);
    }
    known = known_.emplace(call->name, std::move(bounds)).first;
  }
  return known->second[static_cast<size_t>(call->index)];
}

std::vector<Interval> ValueBounds::of_stage(const ir::Func& func, const ir::Definition& stage,
                                            const std::vector<Interval>& before) {
  IntervalAnalysis intervals(simplify_, [&](const Expr& call) {
    return call->name == func.name ? before[static_cast<size_t>(call->index)] : of(call);
  });
  for (const ir::FuncDim& dim : func.dims) intervals.vary(dim.var, {});
  vary_domain(intervals, stage.domain);
  std::vector<Interval> after = intervals.of(stage.values);
  for (size_t i = 0; i < before.size(); ++i) after[i] = hull(before[i], after[i], simplify_);
  return after;
}

// An update keeps the bounds that a second application no longer moves, as an argmin's index does.
std::vector<Interval> ValueBounds::of_func(const ir::Func& func) {
  std::vector<Interval> bounds;
  for (const ir::Definition& stage : func.stages) {
    const bool is_update = !bounds.empty();
    bounds = of_stage(func, stage, bounds);
    for (bool moved = is_update; moved;) {
      moved = false;
      const std::vector<Interval> again = of_stage(func, stage, bounds);
      for (size_t i = 0; i < bounds.size(); ++i) {
        for (const auto end : {&Interval::lo, &Interval::hi}) {
          if (!(bounds[i].*end) || bounds[i].*end == again[i].*end) continue;
          bounds[i].*end = Expr();
          moved = true;
        }
      }
    }
  }
  return bounds;
}

}  // namespace bromide::analysis
