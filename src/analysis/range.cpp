// The Simplifier's constant ranges and congruences.
#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/fold.h"
#include "analysis/simplify.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::as_int;
using ir::Expr;
using ir::Op;

// Case analysis is exponential, so each question gets this many cases.
constexpr int kCaseBudget = 96;

struct RealRange {
  double lo = -INFINITY, hi = INFINITY;
};

// Sees through the clamps and scalings that usually precede a conversion to an integer. A NaN,
// which converts to 0, is left to the caller.
RealRange real_range(const Expr& e, FunctionRef<Range(const Expr&)> integer_range, int depth) {
  if (const auto value = ir::as_float(e)) {
    return std::isnan(*value) ? RealRange{} : RealRange{*value, *value};
  }
  if (depth == 0) return {};
  const auto operand = [&](size_t i) { return real_range(e[i], integer_range, depth - 1); };
  const auto rounded = [&](double lo, double hi) {
    if (std::isnan(lo) || std::isnan(hi)) return RealRange{};
    // Wide enough for any way of rounding or fusing the operation.
    const double slack = e.type().bits() == 16 ? 1e-2 : 1e-6;
    return RealRange{lo - std::fabs(lo) * slack, hi + std::fabs(hi) * slack};
  };
  switch (e.op()) {
    case Op::Cast: {
      if (e[0].type().is_float()) return {};
      const Range range = integer_range(e[0]);
      if (!range.within(-60000, 65535) || e.type().bits() == 16) return {};
      return {static_cast<double>(range.lo), static_cast<double>(range.hi)};
    }
    // A NaN operand gives the other one, so only constants bound these.
    case Op::Min:
      if (const auto limit = ir::as_float(e[1])) return {std::fmin(operand(0).lo, *limit), *limit};
      return {};
    case Op::Max:
      if (const auto limit = ir::as_float(e[1])) return {*limit, std::fmax(operand(0).hi, *limit)};
      return {};
    case Op::Floor: {
      const RealRange a = operand(0);
      return {std::floor(a.lo), std::floor(a.hi)};
    }
    case Op::Round: {
      const RealRange a = operand(0);
      return {std::nearbyint(a.lo), std::nearbyint(a.hi)};
    }
    case Op::Add: {
      const RealRange a = operand(0);
      const RealRange b = operand(1);
      return rounded(a.lo + b.lo, a.hi + b.hi);
    }
    case Op::Mul:
    case Op::Div: {
      const size_t constant = ir::as_float(e[1]) || e.op() == Op::Div ? 1 : 0;
      const double factor = ir::as_float(e[constant]).value_or(0);
      if (!(factor > 0)) return {};
      const RealRange a = operand(1 - constant);
      const double scale = e.op() == Op::Mul ? factor : 1 / factor;
      return rounded(a.lo * scale, a.hi * scale);
    }
    default: return {};
  }
}

Range hull(const Range& a, const Range& b) { return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)}; }

Range negated(const Range& a) { return a * Range{-1, -1}; }

Range magnitude(const Range& a) {
  if (a.lo >= 0) return a;
  return a.hi <= 0 ? negated(a) : Range{0, std::max(a.hi, negated(a).hi)};
}

bool has_cases(const Expr& atom) {
  if (atom.op() == Op::Div) return as_int(atom[1]).value_or(0) > 0;
  return atom.op() == Op::Min || atom.op() == Op::Max || atom.op() == Op::Select;
}

// Whether the sum's highest value is the highest over the term's cases, rather than any of them.
bool needs_every_case(const Linear::Term& term) {
  const Op op = term.atom.op();
  return op == Op::Select || (op == Op::Max && term.scale > 0) || (op == Op::Min && term.scale < 0);
}

}  // namespace

Range Simplifier::range(const Expr& e) {
  if (const auto known = ranges_.find(e); known != ranges_.end()) return known->second;
  Range result = node_range(e);
  const Type type = e.type();
  if (!ir::is_index_type(type) && !type_holds(type, result)) result = range_of_type(type);
  ranges_.emplace(e, result);
  return result;
}

// The range before any wrapping.
Range Simplifier::node_range(const Expr& e) {
  const Type type = e.type();
  if (!type.is_int_or_uint()) return {};
  if (const auto value = as_int(e)) {
    const bool extreme = *value == Range::kLowest || *value == Range::kHighest;
    return extreme || (type.is_uint() && *value < 0) ? Range{} : Range{*value, *value};
  }
  if (const Linear& form = linear(e); form.terms.size() != 1 || form.terms[0].atom != e) {
    return range(form);
  }
  switch (e.op()) {
    case Op::Add: return range(e[0]) + range(e[1]);
    case Op::Sub: return range(e[0]) + negated(range(e[1]));
    case Op::Mul:
      return e[0] == e[1] ? magnitude(range(e[0])) * magnitude(range(e[0]))
                          : range(e[0]) * range(e[1]);
    case Op::Div: {
      const Range a = range(e[0]);
      if (const auto divisor = as_int(e[1]); divisor > 0) return a.divided(*divisor);
      if (a.lo >= 0 && range(e[1]).lo >= 0) return {0, a.hi};
      return hull(negated(magnitude(a)), magnitude(a));
    }
    case Op::Mod: {
      const Range divisor = magnitude(range(e[1]));
      const int64_t most = divisor.has_hi() ? std::max<int64_t>(divisor.hi - 1, 0) : divisor.hi;
      return {0, range(e[0]).lo >= 0 ? std::min(most, range(e[0]).hi) : most};
    }
    case Op::Min:
    case Op::Max: {
      const Range a = range(e[0]);
      const Range b = range(e[1]);
      if (e.op() == Op::Min) return {std::min(a.lo, b.lo), std::min(a.hi, b.hi)};
      return {std::max(a.lo, b.lo), std::max(a.hi, b.hi)};
    }
    case Op::Select: return hull(range(e[1]), range(e[2]));
    case Op::Likely: return range(e[0]);
    case Op::PromiseClamped: return range(e[0]);
    case Op::Abs: return magnitude(range(e[0]));
    case Op::Absd: return magnitude(range(e[0]) + negated(range(e[1])));
    case Op::Popcount:
    case Op::CountLeadingZeros:
    case Op::CountTrailingZeros: return {0, type.bits()};
    case Op::Shr: {
      const int64_t count = as_int(e[1]).value_or(-1);
      return count >= 0 && count < 62 ? range(e[0]).divided(int64_t{1} << count) : Range{};
    }
    case Op::BitAnd: {
      const Range a = range(e[0]);
      const Range b = range(e[1]);
      if (a.lo < 0 && b.lo < 0) return {};
      return {0, std::min(a.lo >= 0 ? a.hi : Range::kHighest, b.lo >= 0 ? b.hi : Range::kHighest)};
    }
    case Op::Cast: {
      if (type.is_bool()) return {};
      if (e[0].type().is_float()) {
        const RealRange real = real_range(e[0], [&](const Expr& a) { return range(a); }, 6);
        if (!(std::fabs(real.lo) < 1e9 && std::fabs(real.hi) < 1e9)) return {};
        return hull({static_cast<int64_t>(real.lo), static_cast<int64_t>(real.hi)}, {0, 0});
      }
      const Range a = range(e[0]);
      return type_holds(type, a) || (type == Int(64) && e[0].type() == Int(32)) ? a : Range{};
    }
    default: return {};
  }
}

Range Simplifier::termwise_range(const Linear& sum) {
  if (sum.overflowed) return {};
  Range total{sum.constant, sum.constant};
  for (const Linear::Term& term : sum.terms) {
    total = total + range(term.atom) * Range{term.scale, term.scale};
  }
  return total;
}

Range Simplifier::range(const Linear& sum) {
  int budget = kCaseBudget;
  const int64_t hi = highest(sum, budget);
  budget = kCaseBudget;
  const int64_t negated_lo = highest(sum.times(-1), budget);
  return {negated_lo == Range::kHighest ? Range::kLowest : -negated_lo, hi};
}

// Terms such as min(x + 9, w) - min(x, w) are bounded only together. Replacing one by each of its
// cases lets the variables cancel.
int64_t Simplifier::highest(const Linear& sum, int& budget) {
  int64_t best = termwise_range(sum).hi;
  if (sum.terms.size() < 2 || sum.overflowed || --budget < 0) return best;
  const auto splittable = [](const Linear::Term& term) {
    return has_cases(term.atom) && !term.atom->reads_memory;
  };
  for (size_t i = 0; i < sum.terms.size(); ++i) {
    if (splittable(sum.terms[i]) && needs_every_case(sum.terms[i])) {
      return std::min(best, highest_by_cases(sum, i, budget));
    }
  }
  for (size_t i = 0; i < sum.terms.size(); ++i) {
    if (splittable(sum.terms[i])) best = std::min(best, highest_by_cases(sum, i, budget));
  }
  return best;
}

int64_t Simplifier::highest_by_cases(const Linear& sum, size_t term, int& budget) {
  const auto [atom, scale] = sum.terms[term];
  const Linear rest = sum.without(term);
  if (atom.op() == Op::Div) {
    // k * (a / k) lies in [a - (k - 1), a], and closer where a's low digits are known.
    const int64_t divisor = *as_int(atom[1]);
    const Congruence low = congruence(atom[0]).either({divisor, congruence(atom[0]).remainder});
    const int64_t dropped = scale > 0 ? low.remainder : divisor - low.modulus + low.remainder;
    const Linear scaled =
        rest.times(divisor).plus(linear(atom[0]).plus({.constant = -dropped}), scale);
    const int64_t limit = highest(scaled, budget);
    return limit == Range::kHighest ? limit : euclid_div(limit, divisor);
  }
  const size_t first = atom.op() == Op::Select ? 1 : 0;
  const auto case_limit = [&](const Expr& value) {
    return highest(
        rest.plus(linear(value.op() == Op::Likely ? value[0] : value), sum.terms[term].scale),
        budget);
  };
  const int64_t one = case_limit(atom[first]);
  if (!needs_every_case(sum.terms[term])) return std::min(one, case_limit(atom[first + 1]));
  return one == Range::kHighest ? one : std::max(one, case_limit(atom[first + 1]));
}

Range Simplifier::difference(const Expr& a, const Expr& b) {
  if (a == b) return {0, 0};
  if (!ir::is_index_type(a.type())) return range(a) + negated(range(b));
  return range(linear(a).plus(linear(b), -1));
}

Congruence Simplifier::congruence(const Expr& e) {
  if (const auto known = congruences_.find(e); known != congruences_.end()) return known->second;
  Congruence result;
  if (const Linear& form = linear(e); form.terms.size() != 1 || form.terms[0].atom != e ||
                                      form.terms[0].scale != 1 || form.constant != 0) {
    result = {0, form.constant};
    for (const Linear::Term& term : form.terms) {
      result = result + congruence(term.atom) * Congruence{0, term.scale};
    }
  } else if (!ir::is_index_type(e.type())) {
    result = {};
  } else if (e.op() == Op::Mul) {
    result = congruence(e[0]) * congruence(e[1]);
  } else if (e.op() == Op::Min || e.op() == Op::Max) {
    result = congruence(e[0]).either(congruence(e[1]));
  } else if (e.op() == Op::Select) {
    result = congruence(e[1]).either(congruence(e[2]));
  } else if (e.op() == Op::Cast && e.type() == Int(64) && e[0].type() == Int(32)) {
    result = congruence(e[0]);
  }
  congruences_.emplace(e, result);
  return result;
}

}  // namespace bromide::analysis
