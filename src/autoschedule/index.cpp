#include "autoschedule/index.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "support/hash.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;
using ir::Op;

constexpr int kMostParts = 200;

std::optional<double> number(const Expr& e) {
  if (const auto integer = ir::as_int(e)) return static_cast<double>(*integer);
  const auto real = ir::as_float(e);
  return real && std::isfinite(*real) ? real : std::nullopt;
}

}  // namespace

struct Index::Context {
  const VarNumbers& vars;
  analysis::IntervalAnalysis& intervals;
  Span fallback;
  ir::ExprMap<VarSet> memo;
  int parts = 0;
};

VarSet vars_of(const Expr& e, const Index::VarNumbers& vars, ir::ExprMap<VarSet>& memo) {
  if (e->variables == 0) return 0;
  if (const auto known = memo.find(e); known != memo.end()) return known->second;
  const auto var = e.op() == Op::Var ? vars.find(e->name) : vars.end();
  VarSet used = var != vars.end() ? VarSet{1} << var->second : 0;
  for (const Expr& arg : e->args) used |= vars_of(arg, vars, memo);
  return memo[e] = used;
}

uint64_t hash_point(const Point& point, VarSet vars) {
  uint64_t hash = 0;
  for (; vars != 0; vars &= vars - 1)
    hash = hash_combine(hash, static_cast<uint32_t>(point[std::countr_zero(vars)]));
  return hash;
}

Index::Index(const Expr& e, const VarNumbers& numbers, analysis::IntervalAnalysis& intervals,
             Span fallback) {
  Context context{numbers, intervals, fallback, {}};
  add(e, 1, context);
}

Index::Index(const Expr& e, double scale, Context& context) { add(e, scale, context); }

void Index::add_nested(Term::Kind kind, Index inner, double scale, int64_t number) {
  vars |= inner.vars;
  is_gather = is_gather || inner.is_gather;
  is_clamped = is_clamped || inner.is_clamped;
  terms_.push_back({.kind = kind, .scale = scale, .number = number, .inner = {std::move(inner)}});
}

void Index::add_opaque(const Expr& e, double scale, Context& context) {
  const analysis::Interval limits = context.intervals.of(e);
  const VarSet used = vars_of(e, context.vars, context.memo);
  vars |= used;
  is_gather = is_gather || used != 0;
  const Span span{number(limits.lo).value_or(context.fallback.lo),
                  number(limits.hi).value_or(context.fallback.hi)};
  terms_.push_back({Term::Kind::Opaque, scale, static_cast<int64_t>(e->hash), used, span, {}});
}

void Index::add(const Expr& e, double scale, Context& context) {
  if (const auto value = number(e)) {
    constant_ += scale * *value;
    return;
  }
  if (++context.parts > kMostParts) return add_opaque(e, scale, context);
  const bool has_operand = e->args.size() == 2 && number(e[1]);
  const double operand = has_operand ? *number(e[1]) : 0;
  switch (e.op()) {
    case Op::Var:
      if (!context.vars.contains(e->name)) break;
      terms_.push_back({.scale = scale, .number = context.vars.at(e->name)});
      vars |= VarSet{1} << context.vars.at(e->name);
      return;
    case Op::Add:
    case Op::Sub:
      add(e[0], scale, context);
      return add(e[1], e.op() == Op::Add ? scale : -scale, context);
    case Op::Mul:
      if (has_operand) return add(e[0], scale * operand, context);
      if (number(e[0])) return add(e[1], scale * *number(e[0]), context);
      break;
    case Op::Likely:
    case Op::PromiseClamped: return add(e[0], scale, context);
    default: break;
  }
  if (e->reads_memory) return add_opaque(e, scale, context);
  if (e.op() == Op::Div && operand != 0) {
    if (e.type().is_float()) return add(e[0], scale / operand, context);
    return add_nested(Term::Kind::Floor, Index(e[0], 1 / operand, context), scale, 0);
  }
  if (e.op() == Op::Mod && operand >= 1 && !e.type().is_float()) {
    return add_nested(Term::Kind::Remainder, Index(e[0], 1, context), scale,
                      static_cast<int64_t>(operand));
  }
  if ((e.op() >= Op::Floor && e.op() <= Op::Trunc) ||
      (e.op() == Op::Cast && !e.type().is_float())) {
    return add_nested(Term::Kind::Floor, Index(e[0], 1, context), scale, 0);
  }
  if (e.op() == Op::Cast) return add(e[0], scale, context);
  const bool clamps = (e.op() == Op::Min || e.op() == Op::Max) && has_operand;
  const size_t likely = e.op() != Op::Select      ? 0
                        : e[1].op() == Op::Likely ? 1
                        : e[2].op() == Op::Likely ? 2
                                                  : 0;
  if (!clamps && likely == 0) return add_opaque(e, scale, context);
  is_clamped = true;
  add(e[likely], scale, context);
}

double Index::at(const Point& point) const {
  double sum = constant_;
  for (const Term& term : terms_) {
    double value = 0;
    if (term.kind == Term::Kind::Var) {
      value = point[term.number];
    } else if (term.kind == Term::Kind::Opaque) {
      // A multiple of 64 leaves alignment to the other terms.
      value =
          static_cast<double>(hash_combine(hash_point(point, term.vars), term.number) % 4096 * 64);
    } else {
      const auto modulus = static_cast<double>(term.number);
      value = std::floor(term.inner[0].at(point) + 1e-7);
      if (term.kind == Term::Kind::Remainder) value -= modulus * std::floor(value / modulus);
    }
    sum += term.scale * value;
  }
  return sum;
}

Span Index::over(const std::vector<Span>& box) const {
  Span sum{constant_, constant_};
  for (const Term& term : terms_) {
    Span part = term.span;
    if (term.kind == Term::Kind::Var) {
      part = box[term.number];
    } else if (term.kind == Term::Kind::Remainder) {
      part = {0, static_cast<double>(term.number - 1)};
    } else if (term.kind == Term::Kind::Floor) {
      part = term.inner[0].over(box);
      part = {std::floor(part.lo + 1e-7), std::floor(part.hi + 1e-7)};
    }
    sum.lo += term.scale * (term.scale > 0 ? part.lo : part.hi);
    sum.hi += term.scale * (term.scale > 0 ? part.hi : part.lo);
  }
  return sum;
}

int64_t Index::period(const std::vector<int64_t>& of_vars) const {
  int64_t common = 0;
  for (const Term& term : terms_) {
    auto step = static_cast<double>(term.vars == 0 ? 0 : 1);
    if (term.kind == Term::Kind::Var) step = static_cast<double>(of_vars[term.number]);
    if (term.kind == Term::Kind::Floor) step = static_cast<double>(term.inner[0].period(of_vars));
    if (term.kind == Term::Kind::Remainder)
      step = term.inner[0].period(of_vars) % term.number == 0 ? 0 : 1;
    step *= term.scale;
    common = std::gcd(common, step == std::floor(step) ? static_cast<int64_t>(step) : 1);
  }
  return common;
}

bool Index::is_even(const std::vector<double>& step) const {
  return std::all_of(terms_.begin(), terms_.end(), [&](const Term& term) {
    double inner = 0;
    for (size_t v = 0; v < step.size() && !term.inner.empty(); ++v)
      inner += term.inner[0].slope(static_cast<int>(v)) * step[v];
    return std::fmod(inner, term.kind == Term::Kind::Remainder ? static_cast<double>(term.number)
                                                               : 1) == 0;
  });
}

double Index::slope(int var) const {
  double sum = 0;
  for (const Term& term : terms_) {
    if (term.kind == Term::Kind::Var && term.number == var) sum += term.scale;
    // A short period averages out.
    if (term.kind == Term::Kind::Floor || (term.kind == Term::Kind::Remainder && term.number > 4)) {
      sum += term.scale * term.inner[0].slope(var);
    }
  }
  return sum;
}

}  // namespace bromide::autoschedule
