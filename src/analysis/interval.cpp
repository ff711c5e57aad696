#include "analysis/interval.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/fold.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::as_int;
using ir::Expr;
using ir::Op;

// Ends deeper than this, as a long chain of data arithmetic makes them, are given up.
constexpr int kDeepestEnd = 400;
constexpr int kDeepestCondition = 6;
// One operation puts no more nodes than this above the ends of its operands.
constexpr int kDeepestStep = 5;

Type end_type(Type type) {
  if (type.is_float()) return type;
  return type.bits() < 32 || type == Int(32) ? Int(32) : Int(64);
}

Expr combine(Op op, const Expr& a, const Expr& b) { return a && b ? ir::binary(op, a, b) : Expr(); }

// Where one operand bounds the result by itself.
Expr combine_any(Op op, const Expr& a, const Expr& b) {
  return !a ? b : !b ? a : combine(op, a, b);
}

Interval negated(const Interval& a) { return {a.hi ? -a.hi : Expr(), a.lo ? -a.lo : Expr()}; }

Interval of_range(const Range& range, Type type) {
  const Type ends = end_type(type);
  const auto end = [&](bool known, int64_t value) {
    return known && type_holds(ends, {value, value}) ? ir::make_int(ends, value) : Expr();
  };
  return {end(range.has_lo(), range.lo), end(range.has_hi(), range.hi)};
}

Interval of_reals(Type type, double lo, double hi) {
  return {ir::make_float(type, lo), ir::make_float(type, hi)};
}

// An end may overflow although no value does, since the operands need not be extreme together.
bool wraps_when_folded(const Expr& end, Simplifier& simplify, int depth = kDeepestStep) {
  if (depth == 0 || !ir::is_index_type(end.type()) || simplify(end) == end) return false;
  for (const Expr& arg : end->args) {
    if (wraps_when_folded(arg, simplify, depth - 1)) return true;
  }
  const auto operand = [&](size_t i) {
    const auto value = as_int(simplify(end[i]));
    return value ? static_cast<double>(*value) : NAN;
  };
  double exact = 0;
  switch (end.op()) {
    case Op::Add: exact = operand(0) + operand(1); break;
    case Op::Sub: exact = operand(0) - operand(1); break;
    case Op::Mul: exact = operand(0) * operand(1); break;
    case Op::Div: exact = operand(1) == -1 ? -operand(0) : 0; break;
    case Op::Neg: exact = -operand(0); break;
    case Op::Shl: exact = operand(0) * std::exp2(operand(1)); break;
    case Op::Shr: exact = operand(0) * std::exp2(-operand(1)); break;
    default: break;
  }
  const double limit = std::ldexp(1.0, end.type().bits() - 1);
  return exact >= limit || exact < -limit;
}

// min(x % period, top - x % period), where top is period or one less: the zigzag of a mirrored
// image. It never exceeds |x|, and unless the period is negative it is at least min(x, top - x).
struct Fold {
  Expr x, period, top;
};

std::optional<Fold> as_fold(const Expr& e, Simplifier& simplify) {
  if (e.type() != Int(32) || e->reads_memory) return std::nullopt;
  const Expr& phase = e[e[0].op() == Op::Mod ? 0 : 1];
  if (phase.op() != Op::Mod) return std::nullopt;
  Fold fold{phase[0], simplify(phase[1]), simplify(e[0] + e[1])};
  const Expr shortfall = simplify(fold.period - fold.top);
  if (!ir::is_const(shortfall, 0) && !ir::is_const(shortfall, 1)) return std::nullopt;
  // The normal form of (x - 1) % 8 is (x + 7) % 8.
  const int64_t period = as_int(fold.period).value_or(0);
  if (period > 0 && simplify.linear(simplify(fold.x)).constant > period / 2)
    fold.x = fold.x - period;
  return fold;
}

}  // namespace

Interval hull(const Interval& a, const Interval& b, Simplifier& simplify) {
  return {a.lo == b.lo ? a.lo : simplify(combine(Op::Min, a.lo, b.lo)),
          a.hi == b.hi ? a.hi : simplify(combine(Op::Max, a.hi, b.hi))};
}

void include(Box& box, const Box& added, Simplifier& simplify) {
  if (box.size() != added.size()) box = added;
  for (size_t d = 0; d < box.size(); ++d) box[d] = hull(box[d], added[d], simplify);
}

Expr make_span(const Expr& value, const Interval& covered, const std::string& outermost_loop) {
  return ir::make(
      {Op::PromiseClamped, value.type(), {value, covered.lo, covered.hi}, outermost_loop});
}

bool host_can_compute(Op op) {
  if (op >= Op::Sin && op <= Op::Erf) return false;
  switch (op) {
    case Op::Call:
    case Op::Undef:
    case Op::Popcount:
    case Op::CountLeadingZeros:
    case Op::CountTrailingZeros:
    case Op::Random: return false;
    default: return op < Op::Text;
  }
}

void IntervalAnalysis::vary(const std::string& var, Interval interval) {
  varying_[var] = std::move(interval);
}

Box IntervalAnalysis::of(const std::vector<Expr>& coordinates) {
  Box box;
  for (const Expr& coordinate : coordinates) box.push_back(of(coordinate));
  return box;
}

bool IntervalAnalysis::is_fixed(const Expr& e) {
  if (const auto known = fixed_.find(e); known != fixed_.end()) return known->second;
  bool fixed =
      host_can_compute(e.op()) || (keeps_calls_ && e.op() != Op::Print && e.op() != Op::Undef);
  if (e.op() == Op::Var) fixed = !varying_.contains(e->name);
  for (const Expr& arg : e->args) fixed = fixed && is_fixed(arg);
  fixed_.emplace(e, fixed);
  return fixed;
}

Interval IntervalAnalysis::of(const Expr& e) {
  if (const auto known = intervals_.find(e); known != intervals_.end()) return known->second;
  const Type type = e.type();
  Interval result = of_node(e);
  for (Expr* end : {&result.lo, &result.hi}) {
    const bool is_sound =
        *end && (*end)->depth <= kDeepestEnd && (*end == e || !wraps_when_folded(*end, simplify_));
    *end = is_sound ? simplify_(cast(end_type(type), *end)) : Expr();
  }
  if (type.is_int_or_uint()) {
    const Interval limits = of_range(simplify_.range(simplify_(e)), type);
    const bool wraps = !ir::is_index_type(type) && !(is_fixed(e) && type != UInt(64));
    if (wraps && !(result.bounded() && type_holds(type, {simplify_.range(result.lo).lo,
                                                         simplify_.range(result.hi).hi}))) {
      result = {};
    }
    result = {result.lo ? result.lo : limits.lo, result.hi ? result.hi : limits.hi};
  }
  intervals_.emplace(e, result);
  return result;
}

Interval IntervalAnalysis::of_node(const Expr& e) {
  const Type type = e.type();
  if (e.op() == Op::PromiseClamped) return of_promise(e);
  if (e.op() == Op::Likely || e.op() == Op::StrictFloat || e.op() == Op::Print) return of(e[0]);
  if (type.is_handle()) return {};
  // Index arithmetic goes on below even when fixed, to drop the spans inside it.
  const bool structural = ir::is_index_type(type) && e.op() >= Op::Add && e.op() <= Op::Neg;
  if (is_fixed(e) && (!structural || e->variables == 0)) {
    const Expr value = ir::cast(end_type(type), e);
    return {value, value};
  }
  if (type.is_bool()) return {};
  switch (e.op()) {
    case Op::Var: return varying_.at(e->name);
    case Op::Call: return values_ ? values_(e) : Interval{};
    case Op::Add:
    case Op::Sub: return of_sum(e);
    case Op::Neg: return negated(of(e[0]));
    case Op::Mul:
      // A product that wraps could overflow the type of its ends too, and seem to fit.
      if (type.is_uint() &&
          greatest(of(e[0])) * greatest(of(e[1])) >= std::ldexp(1.0, std::min(type.bits(), 62))) {
        return {};
      }
      if (e[0] == e[1]) return of_product(of_magnitude(of(e[0])), of_magnitude(of(e[0])));
      return of_product(of(e[0]), of(e[1]));
    case Op::Div: return of_quotient(e);
    case Op::Mod: return of_remainder(e);
    case Op::Min: {
      const Interval a = of(e[0]);
      const Interval b = of(e[1]);
      const Interval apart{combine(Op::Min, a.lo, b.lo), combine_any(Op::Min, a.hi, b.hi)};
      const auto fold = as_fold(e, simplify_);
      if (!fold || !is_fixed(fold->period) || !apart.bounded()) return apart;
      const Interval x = of(fold->x);
      if (!x.bounded()) return apart;
      const Expr is_natural = ir::le(ir::make_i32(0), fold->period);
      return {ir::select(is_natural, max(min(x.lo, fold->top - x.hi), apart.lo), apart.lo),
              min(max(x.hi, -x.lo), apart.hi)};
    }
    case Op::Max: {
      const Interval a = of(e[0]);
      const Interval b = of(e[1]);
      return {combine_any(Op::Max, a.lo, b.lo), combine(Op::Max, a.hi, b.hi)};
    }
    case Op::Select: return of_select(e);
    case Op::Lerp: {
      const Interval w = of(e[2]);
      const Expr one = ir::make_float(type, 1);
      if (w.bounded() && sign_of(w.lo) > 0 && simplify_.proves(ir::le(w.hi, one))) {
        return hull(of(e[0]), of(e[1]), simplify_);
      }
      return of(e[0] * (one - e[2]) + e[1] * e[2]);
    }
    case Op::Cast:
    case Op::SaturatingCast: return of_cast(e);
    case Op::Abs: return of_magnitude(of(e[0]));
    case Op::Absd: {
      const Interval a = of(e[0]);
      const Interval b = of(e[1]);
      return of_magnitude({combine(Op::Sub, a.lo, b.hi), combine(Op::Sub, a.hi, b.lo)});
    }
    case Op::Shl:
    case Op::Shr:
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return of_bits(e);
    case Op::Sin:
    case Op::Cos:
    case Op::Tanh:
    case Op::Erf: return of_reals(type, -1, 1);
    case Op::Asin:
    case Op::Atan: return of_reals(type, -1.5708, 1.5708);
    case Op::Acos: return of_reals(type, 0, 3.1416);
    case Op::Atan2: return of_reals(type, -3.1416, 3.1416);
    default: return of_monotonic(e);
  }
}

Interval IntervalAnalysis::of_select(const Expr& e) {
  Interval a = of(e[1]);
  Interval b = of(e[2]);
  if (is_fixed(e[0]) && a.bounded() && b.bounded()) {
    return {ir::select(e[0], a.lo, b.lo), ir::select(e[0], a.hi, b.hi)};
  }
  if (e.type() == Int(32)) {
    narrow(a, e[1], e[0], true, kDeepestCondition);
    narrow(b, e[2], e[0], false, kDeepestCondition);
  }
  return hull(a, b, simplify_);
}

// Uses what `condition` being `holds` says of `value`: in select(x < 0, -x, x), x is at least 0.
void IntervalAnalysis::narrow(Interval& interval, const Expr& value, const Expr& condition,
                              bool holds, int depth) {
  if (value.op() == Op::Likely) return narrow(interval, value[0], condition, holds, depth);
  const Op op = condition.op();
  if (depth > 0 && (op == Op::Not || op == Op::Likely || op == (holds ? Op::And : Op::Or))) {
    for (const Expr& part : condition->args) {
      narrow(interval, value, part, holds != (op == Op::Not), depth - 1);
    }
  }
  if ((op != Op::Lt && op != Op::Le) || condition[0].type() != Int(32) || is_fixed(value)) return;
  const Expr slack =
      condition[holds ? 1 : 0] - condition[holds ? 0 : 1] - ((op == Op::Lt) == holds ? 1 : 0);
  if (const Expr lo = simplify_(value - slack); is_fixed(lo)) {
    interval.lo = combine_any(Op::Max, interval.lo, lo);
  }
  if (const Expr hi = simplify_(value + slack); is_fixed(hi)) {
    interval.hi = combine_any(Op::Min, interval.hi, hi);
  }
}

Interval IntervalAnalysis::of_promise(const Expr& e) {
  if (!e->name.empty()) {
    return varying_.contains(e->name) ? Interval{of(e[1]).lo, of(e[2]).hi} : of(e[0]);
  }
  const Interval a = of(e[0]);
  if (a.is_point() && keeps_calls_) return a;
  return {combine_any(Op::Max, a.lo, of(e[1]).lo), combine_any(Op::Min, a.hi, of(e[2]).hi)};
}

Interval IntervalAnalysis::of_sum(const Expr& e) {
  const Interval a = of(e[0]);
  const Interval b = of(e[1]);
  const bool adds = e.op() == Op::Add;
  Interval result{combine(e.op(), a.lo, adds ? b.lo : b.hi),
                  combine(e.op(), a.hi, adds ? b.hi : b.lo)};
  // Correlated terms, as in x - x / 8 * 8, are bounded better together than apart.
  if (e.type() == Int(32) && !a.is_point() && !b.is_point()) {
    const Range together = simplify_.range(simplify_(e));
    const Interval apart{simplify_(result.lo), simplify_(result.hi)};
    if (together.bounded() && (!apart.bounded() || simplify_.difference(apart.hi, apart.lo).hi >
                                                       together.hi - together.lo)) {
      result = of_range(together, e.type());
    }
  }
  return result;
}

double IntervalAnalysis::greatest(const Interval& a) {
  const Range range = a.hi ? simplify_.range(a.hi) : Range();
  return a.hi && range.has_hi() ? static_cast<double>(range.hi) : 0x1p64;
}

// 1 if never negative, -1 if never positive, else 0.
int IntervalAnalysis::sign_of(const Expr& end) {
  if (!end) return 0;
  if (const auto real = ir::as_float(end)) return *real >= 0 ? 1 : *real < 0 ? -1 : 0;
  if (end.type().is_float()) {
    return end.op() == Op::Cast && !end[0].type().is_float() ? sign_of(end[0]) : 0;
  }
  const Range range = simplify_.range(simplify_(end));
  return range.lo >= 0 ? 1 : range.hi <= 0 ? -1 : 0;
}

Interval IntervalAnalysis::of_product(const Interval& a, const Interval& b) {
  const auto times = [](const Expr& x, const Expr& y) { return combine(Op::Mul, x, y); };
  if (a.is_point() && b.is_point()) return {a.lo * b.lo, a.lo * b.lo};
  if (a.is_point()) return of_product(b, a);
  if (b.is_point() && sign_of(b.lo) > 0) return {times(a.lo, b.lo), times(a.hi, b.lo)};
  if (b.is_point() && sign_of(b.lo) < 0) return {times(a.hi, b.lo), times(a.lo, b.lo)};
  if (sign_of(a.lo) > 0 && sign_of(b.lo) > 0) return {times(a.lo, b.lo), times(a.hi, b.hi)};
  if (!a.bounded() || !b.bounded()) return {};
  const Expr corners[] = {a.lo * b.lo, a.hi * b.lo, a.lo * b.hi, a.hi * b.hi};
  return {min(min(corners[0], corners[1]), min(corners[2], corners[3])),
          max(max(corners[0], corners[1]), max(corners[2], corners[3]))};
}

Interval IntervalAnalysis::of_quotient(const Expr& e) {
  const Interval a = of(e[0]);
  const Interval b = of(e[1]);
  const auto over = [](const Expr& x, const Expr& y) { return combine(Op::Div, x, y); };
  if (b.is_point() && (a.is_point() || sign_of(b.lo) > 0))
    return {over(a.lo, b.lo), over(a.hi, b.lo)};
  if (b.is_point() && sign_of(b.lo) < 0) return {over(a.hi, b.lo), over(a.lo, b.lo)};
  if (!a.bounded()) return {};
  const bool positive = b.bounded() && simplify_.proves(ir::lt(ir::make_int(b.lo.type(), 0), b.lo));
  if (b.is_point() || positive) {
    const Expr corners[] = {a.lo / b.lo, a.hi / b.lo, a.lo / b.hi, a.hi / b.hi};
    return {min(min(corners[0], corners[1]), min(corners[2], corners[3])),
            max(max(corners[0], corners[1]), max(corners[2], corners[3]))};
  }
  if (e.type().is_float()) return {};
  const Expr largest = of_magnitude(a).hi;
  const bool never_negative = sign_of(a.lo) > 0 && sign_of(b.lo) > 0;
  return {never_negative ? ir::make_int(largest.type(), 0) : -largest, largest};
}

Interval IntervalAnalysis::of_remainder(const Expr& e) {
  const Interval a = of(e[0]);
  const Interval b = of(e[1]);
  const Expr zero = ir::make_int(end_type(e.type()), 0);
  if (e.type().is_float()) return hull({zero, zero}, b, simplify_);
  if (a.bounded() && b.is_point() && sign_of(b.lo) > 0 &&
      simplify_.proves(ir::eq(a.lo / b.lo, a.hi / b.lo))) {
    return {a.lo % b.lo, a.hi % b.lo};
  }
  const Expr divisor = of_magnitude(b).hi;
  const Expr most = divisor ? max(divisor - 1, zero) : Expr();
  const bool small =
      sign_of(a.lo) > 0 && a.hi && (!most || (as_int(a.hi) && as_int(simplify_(most))));
  return {zero, small ? combine_any(Op::Min, a.hi, most) : most};
}

Interval IntervalAnalysis::of_cast(const Expr& e) {
  const Type to = e.type();
  const Type ends = end_type(to);
  Interval a = of(e[0]);
  const auto converted = [&](const Expr& end, Type type) {
    return end ? ir::cast(ends, ir::make(e.op(), type, {end})) : Expr();
  };
  // These conversions saturate or round, so they keep the order.
  if (to.is_float() || e[0].type().is_float() || e.op() == Op::SaturatingCast) {
    Interval result{converted(a.lo, to), converted(a.hi, to)};
    if (to.is_float() || ir::is_index_type(to)) return result;
    const Interval limits = of_range(range_of_type(to), to);
    return {result.lo ? result.lo : limits.lo, result.hi ? result.hi : limits.hi};
  }
  if (ends == Int(32) && end_type(e[0].type()) == Int(64)) {
    // Symbolic ends are taken to fit, as i32 arithmetic is; known misfits wrap.
    const auto misfit = [](const Expr& end) {
      const auto value = as_int(end);
      return !end || (value && !type_holds(Int(32), {*value, *value}));
    };
    if (misfit(a.lo) || misfit(a.hi)) return {};
  }
  return {converted(a.lo, ends), converted(a.hi, ends)};
}

Interval IntervalAnalysis::of_magnitude(const Interval& a) {
  if (sign_of(a.lo) > 0) return a;
  if (sign_of(a.hi) < 0) return negated(a);
  if (!a.lo && !a.hi) return {};
  const Expr zero = ir::make_int((a.lo ? a.lo : a.hi).type(), 0);
  return {zero, a.bounded() ? max(-a.lo, a.hi) : Expr()};
}

Interval IntervalAnalysis::of_bits(const Expr& e) {
  const Interval a = of(e[0]);
  const Interval b = of(e[1]);
  const Type ends = end_type(e.type());
  const Expr zero = ir::make_int(ends, 0);
  if (e.op() == Op::Shl || e.op() == Op::Shr) {
    if (!b.bounded() || (!b.is_point() && sign_of(b.lo) <= 0)) return {};
    if (e.op() == Op::Shl && !ir::is_index_type(e.type()) &&
        !(as_int(b.hi) && *as_int(b.hi) < 15)) {
      return {};
    }
    const auto shifted = [&](const Expr& end, const Expr& count) {
      return combine(e.op(), end, ir::cast(ends, count));
    };
    return {combine(Op::Min, shifted(a.lo, b.lo), shifted(a.lo, b.hi)),
            combine(Op::Max, shifted(a.hi, b.lo), shifted(a.hi, b.hi))};
  }
  const bool a_natural = sign_of(a.lo) > 0;
  const bool b_natural = sign_of(b.lo) > 0;
  if (e.op() != Op::BitAnd) {
    if (!a_natural || !b_natural || !a.hi || !b.hi) return {};
    if (!as_int(a.hi) || !as_int(b.hi)) return {zero, a.hi + b.hi};
    const int width = std::bit_width(static_cast<uint64_t>(*as_int(a.hi) | *as_int(b.hi)));
    return {zero, ir::make_int(ends, static_cast<int64_t>((uint64_t{1} << width) - 1))};
  }
  if (a_natural || b_natural) {
    return {zero, combine_any(Op::Min, a_natural ? a.hi : Expr(), b_natural ? b.hi : Expr())};
  }
  // A mask such as ~3 only clears low bits.
  if (const auto mask = as_int(b.lo); b.is_point() && mask && *mask > -(1 << 30)) {
    return {a.lo ? a.lo + (*mask + 1) : Expr(), a.hi};
  }
  return {};
}

Interval IntervalAnalysis::of_monotonic(const Expr& e) {
  const Op op = e.op();
  const bool rounds = op >= Op::Floor && op <= Op::Trunc;
  const bool never_negative = op == Op::Sqrt || op == Op::Exp || op == Op::FastExp;
  const bool powers = (op == Op::Pow || op == Op::FastPow) && ir::as_float(e[1]).value_or(0) > 0;
  if (!rounds && !never_negative && !powers && op != Op::Log && op != Op::FastLog) return {};
  const Interval a = of(e[0]);
  if (powers && sign_of(a.lo) <= 0) return {};
  const auto applied = [&](const Expr& end) {
    if (!end) return Expr();
    std::vector<Expr> args = e->args;
    args[0] = op == Op::Sqrt ? max(end, ir::make_float(e.type(), 0)) : end;
    return ir::with_args(e, args);
  };
  return {!a.lo && never_negative ? ir::make_float(e.type(), 0) : applied(a.lo), applied(a.hi)};
}

}  // namespace bromide::analysis
