#include "reference/ranges.h"

#include <algorithm>
#include <cmath>

namespace bromide::reference {
namespace {

using ir::Op;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// Doubles hold every integer up to here.
constexpr double kExactLimit = 0x1p53;
constexpr double kMostValuesTried = 1 << 20;
constexpr double kWidestUsefulRange = 0x1p24;
// Following a call costs time for each of its sites, and so grows quickly with the depth.
constexpr int kMostFuncsEntered = 64, kMostFuncsFollowed = 3;

Range whole(Type type) {
  if (type.is_float()) return {-kInfinity, kInfinity, true};
  const double count = std::ldexp(1.0, type.bits());
  return type.is_int() ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

Range point(double value) { return std::isnan(value) ? Range{0, 0, true} : Range{value, value}; }

Range of_lanes(Type type, const Lane* lanes, int count) {
  Range range;
  for (int i = 0; i < count; ++i) range = range.hull(point(to_double(type, lanes[i])));
  return range;
}

// An integer result that leaves its type wraps, and may then be anything.
Range fitted(Type type, Range range) {
  if (std::isnan(range.low) || std::isnan(range.high)) return whole(type);
  if (type.is_float())
    return {round_to(type, range.low), round_to(type, range.high), range.maybe_nan};
  const Range limits = whole(type).overlap({-kExactLimit, kExactLimit});
  return range.low >= limits.low && range.high <= limits.high ? range : whole(type);
}

bool is_finite(const Range& range) { return std::isfinite(range.low) && std::isfinite(range.high); }

// For rules that are monotonic in each operand.
Range corners(const Range& a, const Range& b, double (*rule)(double, double)) {
  if (!is_finite(a) || !is_finite(b)) return {-kInfinity, kInfinity, true};
  Range range{.maybe_nan = a.maybe_nan || b.maybe_nan};
  for (const double x : {a.low, a.high}) {
    for (const double y : {b.low, b.high}) range = range.hull(point(rule(x, y)));
  }
  return range;
}

Range magnitudes(const Range& a) {
  return {std::max({a.low, -a.high, 0.0}), std::max(-a.low, a.high), a.maybe_nan};
}

Range quotients(Type type, const Range& a, const Range& b) {
  const bool may_be_zero = b.low <= 0 && b.high >= 0;
  if (type.is_float()) {
    return may_be_zero ? whole(type) : corners(a, b, [](double x, double y) { return x / y; });
  }
  const double most = magnitudes(a).high;
  if (may_be_zero) return {a.low >= 0 && b.low >= 0 ? 0 : -most, most};
  if (most > kExactLimit) return whole(type);
  return corners(a, b,
                 [](double x, double y) { return y > 0 ? std::floor(x / y) : std::ceil(x / y); });
}

Range extremes(Op op, const Range& a, const Range& b) {
  Range range = op == Op::Min ? Range{std::min(a.low, b.low), std::min(a.high, b.high)}
                              : Range{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (a.maybe_nan) range = range.hull(b);
  if (b.maybe_nan) range = range.hull(a);
  range.maybe_nan = a.maybe_nan && b.maybe_nan;
  return range;
}

Range converted(const ir::Expr& e, Range a) {
  if (e.type().is_bool()) return whole(e.type());
  if (e.type().is_float()) return e.op() == Op::Cast ? a : whole(e.type());
  if (e.op() == Op::Cast && !e[0].type().is_float()) return a;
  const Range limits = whole(e.type());
  const Range range{std::clamp(std::trunc(a.low), limits.low, limits.high),
                    std::clamp(std::trunc(a.high), limits.low, limits.high)};
  return a.maybe_nan ? range.hull({0, 0}) : range;
}

Range of_bits(const ir::Expr& e, const Range& a, const Range& b) {
  const bool counts_forward = b.low >= 0 && b.high < 64 && magnitudes(a).high <= kExactLimit;
  if (e.op() == Op::Shl && counts_forward) {
    return corners(a, b, [](double x, double y) { return x * std::exp2(y); });
  }
  if (e.op() == Op::Shr && counts_forward) {
    return corners(a, b, [](double x, double y) { return std::floor(x / std::exp2(y)); });
  }
  if (e.op() == Op::BitAnd && (a.low >= 0 || b.low >= 0)) {
    return {0, std::min(a.low >= 0 ? a.high : kInfinity, b.low >= 0 ? b.high : kInfinity)};
  }
  if ((e.op() == Op::BitOr || e.op() == Op::BitXor) && a.low >= 0 && b.low >= 0) {
    return {0, a.high + b.high};
  }
  return whole(e.type());
}

}  // namespace

Range Range::hull(const Range& other) const {
  return {std::min(low, other.low), std::max(high, other.high), maybe_nan || other.maybe_nan};
}

Range Range::overlap(const Range& other) const {
  return {std::max(low, other.low), std::min(high, other.high), maybe_nan};
}

Range RangeFinder::operator()(const ir::Expr& e) {
  if (const auto found = memo_.find(e); found != memo_.end()) return found->second;
  const Range range = of_node(e);
  memo_.emplace(e, range);
  return range;
}

Range RangeFinder::of_node(const ir::Expr& e) {
  if (e.op() == Op::Call) return of_call(e);
  if (e.op() == Op::Var) {
    const auto found = vars_.find(e->name);
    return found != vars_.end() ? found->second : whole(e.type());
  }
  if (e->args.empty()) return point(to_double(e.type(), env_.leaf(e)));
  // Interval arithmetic is exact for `x + 1`, but not once a variable can occur twice.
  if (!e->reads_memory && (e->depth > 2 || e->variables == 0)) {
    if (const Range exact = by_trying_all(e); !exact.empty()) return exact;
  }
  return fitted(env_.working_type(e.type()), by_arithmetic(e));
}

// Empty unless `e` has at most one Var, with few enough values.
Range RangeFinder::by_trying_all(const ir::Expr& e) const {
  if ((e->variables & (e->variables - 1)) != 0) return {};
  Range tried{0, 0};
  int count = 0;
  ir::for_each_node(e, [&](const ir::Expr& node) {
    if (node.op() != Op::Var) return;
    ++count;
    tried = vars_.contains(node->name) ? vars_.at(node->name) : whole(node.type());
  });
  if (count > 1 || tried.size() > kMostValuesTried) return {};
  Range range;
  for (double first = tried.low; first <= tried.high; first += 4096) {
    const int values = static_cast<int>(std::min(tried.high - first + 1, 4096.0));
    const std::vector<Lane> lanes = env_.sweep(e, static_cast<int64_t>(first), values);
    range = range.hull(of_lanes(e.type(), lanes.data(), values));
  }
  return range;
}

// A Func that computes a coordinate has limits only where its own coordinates have them.
Range RangeFinder::of_call(const ir::Expr& e) {
  const Range anywhere = of_callee(e);
  const auto func = env_.funcs.find(e->name);
  if (anywhere.size() < kWidestUsefulRange || func == env_.funcs.end() ||
      func->second->has_updates() || depth_ >= kMostFuncsFollowed)
    return anywhere;
  const ir::Expr& value = func->second->stages[0].values[e->index];
  VarRanges vars;
  for (int d = 0; d < func->second->rank(); ++d) vars[func->second->dims[d].var] = (*this)(e[d]);
  return value.op() == Op::Undef ? anywhere : RangeFinder(env_, values_, vars, depth_ + 1)(value);
}

Range RangeFinder::of_callee(const ir::Expr& e) {
  if (const auto found = values_.find({e->name, e->index}); found != values_.end()) {
    return found->second;
  }
  Range range;
  if (const auto func = env_.funcs.find(e->name); func == env_.funcs.end()) {
    const Array& array = env_.arrays.at(e->name)[0];
    Lane lanes[kBatch];
    for_each_row(array.shape, [&](const std::vector<int>& start, int count) {
      array.load(array.row(start), lanes, count);
      range = range.hull(of_lanes(array.type, lanes, count));
    });
  } else if (!func->second->has_updates() && depth_ < kMostFuncsEntered) {
    const ir::Expr& value = func->second->stages[0].values[e->index];
    if (value.op() != Op::Undef) range = RangeFinder(env_, values_, {}, depth_ + 1)(value);
  }
  if (range.empty()) range = whole(e.type());
  return values_[{e->name, e->index}] = range;
}

Range RangeFinder::by_arithmetic(const ir::Expr& e) {
  const Type type = e.type();
  if (type.is_bool() || e.op() == Op::Random) return whole(type);
  if (e.op() == Op::Select) return (*this)(e[1]).hull((*this)(e[2]));
  const Range a = (*this)(e[0]);
  const Range b = e->args.size() > 1 ? (*this)(e[1]) : a;
  switch (e.op()) {
    case Op::Likely:
    case Op::StrictFloat:
    case Op::Print: return a;
    case Op::PromiseClamped: return extremes(Op::Max, extremes(Op::Min, a, (*this)(e[2])), b);
    case Op::Cast:
    case Op::SaturatingCast: return converted(e, a);
    case Op::Add: return corners(a, b, [](double x, double y) { return x + y; });
    case Op::Sub: return corners(a, b, [](double x, double y) { return x - y; });
    case Op::Mul: return corners(a, b, [](double x, double y) { return x * y; });
    case Op::Div: return quotients(type, a, b);
    case Op::Mod:
      if (type.is_float()) return whole(type);
      return {0, std::max(0.0, std::min(magnitudes(b).high - 1, a.low >= 0 ? a.high : kInfinity))};
    case Op::Min:
    case Op::Max: return extremes(e.op(), a, b);
    case Op::Neg: return {-a.high, -a.low, a.maybe_nan};
    case Op::Abs: return magnitudes(a);
    case Op::Absd: return magnitudes(corners(a, b, [](double x, double y) { return x - y; }));
    case Op::Floor: return {std::floor(a.low), std::floor(a.high), a.maybe_nan};
    case Op::Ceil: return {std::ceil(a.low), std::ceil(a.high), a.maybe_nan};
    case Op::Round: return {std::nearbyint(a.low), std::nearbyint(a.high), a.maybe_nan};
    case Op::Trunc: return {std::trunc(a.low), std::trunc(a.high), a.maybe_nan};
    case Op::Sqrt:
      return {std::sqrt(std::max(a.low, 0.0)), std::sqrt(a.high), a.maybe_nan || a.low < 0};
    case Op::Sin:
    case Op::Cos:
    case Op::Tanh: return {-1, 1, true};
    case Op::Popcount:
    case Op::CountLeadingZeros:
    case Op::CountTrailingZeros: return {0, static_cast<double>(type.bits())};
    default: return of_bits(e, a, b);
  }
}

}  // namespace bromide::reference
