#include "gradients/gather.h"

#include <algorithm>
#include <cmath>

#include "analysis/calls.h"

namespace bromide::gradients {
namespace {

// How many times the scatter's steps a gather may take, most of them idle, and still be better.
constexpr double kMostWaste = 8;
// Float coordinates are taken to be off by less than this power of two of their size.
constexpr int kCoordinateBits = 20;

Loops::iterator find_loop(Term& term, const Expr& var) {
  return std::ranges::find(term.loops, var, &Loop::var);
}

// Whether a value is zero beyond one end of a loop, because the adjoints in it are.
class Vanishing {
 public:
  Vanishing(Workspace& work, const Loop& loop, bool above)
      : work_(work), loop_(loop), above_(above) {}

  bool operator()(const Expr& e) {
    if (const auto known = known_.find(e); known != known_.end()) return known->second;
    return known_[e] = of_node(e);
  }

 private:
  bool of_node(const Expr& e) {
    Vanishing& vanishes = *this;
    switch (e.op()) {
      case Op::Const: return ir::as_float(e) == 0.0;
      case Op::Call: return is_outside_support(e);
      case Op::Cast:
      case Op::Likely:
      case Op::Neg: return vanishes(e[0]);
      case Op::Add:
      case Op::Sub: return vanishes(e[0]) && vanishes(e[1]);
      case Op::Select: return vanishes(e[1]) && vanishes(e[2]);
      case Op::Mul: return (vanishes(e[0]) && is_tame(e[1])) || (vanishes(e[1]) && is_tame(e[0]));
      case Op::Div: return vanishes(e[0]) && !uses(e[1], loop_);
      default: return false;
    }
  }

  bool is_outside_support(const Expr& call) {
    const auto support = work_.supports.find(call->name);
    for (size_t d = 0; support != work_.supports.end() && d < call->args.size(); ++d) {
      const Interval& side = support->second[d];
      if (call[d] == loop_.var && side.bounded() &&
          work_.simplify.proves(above_ ? le(side.hi, loop_.range.hi) : le(loop_.range.lo, side.lo)))
        return true;
    }
    return false;
  }

  // Zero times it is zero, whatever the variable.
  bool is_tame(const Expr& factor) const {
    return !ir::any_node(factor, [&](const Expr& e) {
      const bool is_plain = e.op() == Op::Cast || (e.op() >= Op::Add && e.op() <= Op::Mul) ||
                            e.op() == Op::Neg || e.op() == Op::Select ||
                            (e.op() == Op::Div && ir::is_uniform(e[1]));
      return e.type().is_float() && !is_plain && uses(e, loop_);
    });
  }

  Workspace& work_;
  const Loop& loop_;
  bool above_;
  ir::ExprMap<bool> known_;
};

// slope * var + an offset in [lo, hi]
struct Line {
  double slope = 0, lo = 0, hi = 0;

  Line times(double factor) const {
    return {slope * factor, std::min(lo * factor, hi * factor), std::max(lo * factor, hi * factor)};
  }
  Line plus(const Line& other) const { return {slope + other.slope, lo + other.lo, hi + other.hi}; }
};

std::optional<double> number_in(const Expr& e) {
  if (const auto integer = ir::as_int(e)) return static_cast<double>(*integer);
  return ir::as_float(e);
}

std::optional<Line> as_line(const Expr& e, const Expr& var, const Loops& loops, int depth = 24) {
  if (e == var) return Line{.slope = 1};
  if (const auto value = number_in(e)) return Line{0, *value, *value};
  if (const auto loop = std::ranges::find(loops, e, &Loop::var); loop != loops.end()) {
    const auto lo = number_in(loop->range.lo), hi = number_in(loop->range.hi);
    return lo && hi ? std::optional(Line{0, *lo, *hi}) : std::nullopt;
  }
  if (e->args.empty() || e.type().bits() < 32 || e.type().is_uint() || depth == 0) return {};
  const auto a = as_line(e[0], var, loops, depth - 1);
  const auto b = e->args.size() == 2 ? as_line(e[1], var, loops, depth - 1) : a;
  if (!a || !b) return {};
  const auto is_number = [](const Line& line) { return line.slope == 0 && line.lo == line.hi; };
  const Line rounded{0, -1, 1};
  switch (e.op()) {
    case Op::Add: return a->plus(*b);
    case Op::Sub: return a->plus(b->times(-1));
    case Op::Neg: return a->times(-1);
    case Op::Mul:
      if (is_number(*a)) return b->times(a->lo);
      return is_number(*b) ? std::optional(a->times(b->lo)) : std::nullopt;
    case Op::Div:
      if (!is_number(*b) || b->lo == 0) return {};
      return a->times(1 / b->lo).plus(e.type().is_float() ? Line{} : rounded);
    case Op::Floor: return a->plus({0, -1, 0});
    case Op::Ceil: return a->plus({0, 0, 1});
    case Op::Round:
    case Op::Trunc: return a->plus(rounded);
    case Op::Cast: {
      const bool is_whole = e[0].op() >= Op::Floor && e[0].op() <= Op::Trunc;
      return e.type().is_float() || !e[0].type().is_float() || is_whole ? a : a->plus(rounded);
    }
    default: return {};
  }
}

// Solves one coordinate. It leaves the term half changed if it fails.
class Solver {
 public:
  Solver(Workspace& work, Term& term, size_t dimension, const Expr& own)
      : work_(work), term_(term), position_(term.target[dimension]), own_(own) {}

  bool run() {
    while (!solve_linear()) {
      if (!split_quotient()) return open_window();
    }
    return true;
  }

 private:
  Loops candidates() {
    Loops loops = loops_in({position_}, term_.loops);
    std::ranges::stable_sort(loops, std::greater(),
                             [&](const Loop& loop) { return work_.typical_length(loop.readable); });
    return loops;
  }

  // The share of the values of `e` that this loop alone steps through.
  double coverage(const Loop& loop, double stride, const Expr& e) {
    return work_.typical_length(loop.readable) * stride /
           work_.typical_length(work_.reach(term_.loops, {e})[0]);
  }

  bool solve_linear() {
    const Loops loops = candidates();
    for (const Loop& loop : loops) {
      const auto form = as_linear(work_, position_, loop.var);
      if (!form && solve_cells(loop, loops)) return true;
      if (!form) continue;
      const int64_t stride = std::abs(form->first);
      // Between strides that start where data says, every element would have to search.
      const bool is_dense = !position_->reads_memory;
      if (coverage(loop, is_dense ? static_cast<double>(stride) : 1, position_) * kMostWaste < 1)
        continue;
      const Expr offset =
          work_.simplify(form->first > 0 ? own_ - form->second : form->second - own_);
      position_ = own_;
      if (stride == 1) {
        replace_loop(work_, term_, loop.var, offset);
      } else if (!solve_with_partner(loop, ir::make_i32(stride), offset, loops)) {
        // Neighbouring remainders then have one quotient in common.
        const int64_t rest = work_.simplify.linear(offset).constant % stride;
        const Expr rounded = offset + (rest > 0 ? stride - rest : -rest);
        term_.conditions.push_back(eq(rounded % stride, ir::make_i32((stride - rest) % stride)));
        replace_loop(work_, term_, loop.var, rounded / stride);
      }
      return true;
    }
    return false;
  }

  // size * x + r, where r takes `size` steps and `size` is known only at run time.
  bool solve_cells(const Loop& loop, const Loops& loops) {
    for (const Loop& partner : loops) {
      const Expr size = work_.simplify(partner.extent());
      const Expr offset = work_.simplify(own_ - position_ + loop.var * size);
      if (ir::as_int(size) || uses(offset, loop) || !as_linear(work_, offset, partner.var))
        continue;
      const Expr kept = std::exchange(position_, own_);
      if (solve_with_partner(loop, size, offset, {partner})) return true;
      position_ = kept;
    }
    return false;
  }

  // stride * loop = offset, where another loop in the offset steps by one. That one then takes
  // only the steps that leave no remainder.
  bool solve_with_partner(const Loop& loop, const Expr& stride, const Expr& offset,
                          const Loops& loops) {
    for (const Loop& partner : loops) {
      const auto form = as_linear(work_, offset, partner.var);
      if (!form || std::abs(form->first) != 1) continue;
      const int64_t direction = -form->first;
      const Expr first = direction > 0 ? partner.range.lo : partner.range.hi;
      const Expr start = form->second - first * direction;
      const Loop step = work_.new_counter(ir::as_int(stride) ? ceil_div(partner.extent(), stride)
                                                             : ir::make_i32(1));
      if (!ir::is_const(step.range.hi, 0)) term_.loops.insert(find_loop(term_, partner.var), step);
      replace_loop(work_, term_, loop.var, start / stride - step.var);
      replace_loop(work_, term_, partner.var,
                   first + (start % stride + step.var * stride) * direction);
      return true;
    }
    return false;
  }

  // Trades the loop in a numerator for two, over the quotient and the remainder.
  bool split_quotient() {
    Exprs divisions;
    ir::for_each_node(position_, [&](const Expr& e) {
      if ((e.op() == Op::Div || e.op() == Op::Mod) && e.type() == Int(32) && !e->reads_memory &&
          ir::is_uniform(e[1]))
        divisions.push_back(e);
    });
    for (const Expr& division : divisions) {
      const Interval reach = work_.reach(term_.loops, {division[0]})[0];
      if (!reach.bounded() || !ir::is_uniform(reach.lo) || !ir::is_uniform(reach.hi) ||
          term_.loops.size() + 2 > ir::kMaxRank)
        continue;
      for (const Loop& loop : candidates()) {
        const auto form = as_linear(work_, division[0], loop.var);
        const double divisor = work_.typical_length({ir::make_i32(1), division[1]});
        if (!form || std::abs(form->first) != 1 || coverage(loop, kMostWaste, division[0]) < 1 ||
            work_.typical_length(loop.readable) * kMostWaste < divisor)
          continue;
        split(loop, form->first, form->second, division[0], division[1]);
        return true;
      }
    }
    return false;
  }

  void split(const Loop& loop, int64_t scale, const Expr& rest, const Expr& numerator,
             const Expr& divisor) {
    const Box reach = work_.reach(term_.loops, {numerator, numerator / divisor});
    const Expr zero = ir::make_i32(0);
    // Division by zero gives zero, so a third loop then takes all the steps.
    const Expr is_void = work_.simplify(eq(divisor, zero));
    Loop quotient = work_.new_loop(reach[1]);
    quotient.is_loose = ir::is_const(is_void, 0);
    const Loop remainder = work_.new_counter(max(max(divisor, -divisor), ir::make_i32(1)));
    const Loop idle =
        work_.new_loop({select(is_void, reach[0].lo, zero), select(is_void, reach[0].hi, zero)});
    if (!quotient.is_loose) term_.loops.push_back(idle);
    ir::ExprMap<Expr> known{{numerator / divisor, quotient.var},
                            {numerator % divisor, remainder.var}};
    // Reads keep the old variable, which is about to be clamped in them.
    for (const Expr& call : analysis::calls_in(term_.expressions())) known[call] = call;
    term_.map([&](const Expr& e) {
      return ir::rewrite(e, [](const Expr& node) { return node; }, known);
    });
    term_.loops.insert(find_loop(term_, loop.var), {remainder, quotient});
    const Expr whole =
        quotient.var * divisor + remainder.var + (quotient.is_loose ? zero : idle.var);
    replace_loop(work_, term_, loop.var, (whole - rest) * scale);
  }

  // A coordinate that stays near a straight line can be reached from only a few steps.
  bool open_window() {
    const Loops loops = candidates();
    const auto line = loops.empty() ? std::nullopt : as_line(position_, loops[0].var, loops);
    if (!line || !(std::abs(line->slope) > 1e-4 && std::abs(line->slope) < 1e4)) return false;
    const Loop& loop = loops[0];
    const Line steps = Line{1, -line->hi, -line->lo}.times(1 / line->slope);
    if (!(steps.hi - steps.lo < work_.typical_length(loop.readable))) return false;
    const auto real = [](double value) { return ir::make_float(Float(32), value); };
    const Expr first = ir::cast(Float(32), own_) * real(steps.slope) + real(steps.lo);
    const Expr largest = max(loop.range.hi, -loop.range.lo) + std::llround(std::abs(steps.lo));
    const Expr slack = largest / (int64_t{1} << kCoordinateBits) + 1;
    const Loop step = work_.new_counter(slack * 2 + std::llround(std::ceil(steps.hi - steps.lo)));
    term_.loops.insert(find_loop(term_, loop.var), step);
    replace_loop(work_, term_, loop.var,
                 ir::cast(Int(32), ir::make(Op::Ceil, Float(32), {first})) - slack + step.var);
    for (const Loop& other : candidates()) {
      const auto form = as_linear(work_, position_, other.var);
      if (!form || std::abs(form->first) != 1 || other.var == step.var) continue;
      position_ = own_;
      replace_loop(work_, term_, other.var, (own_ - form->second) * form->first);
      return true;
    }
    term_.conditions.push_back(eq(std::exchange(position_, own_), own_));
    return true;
  }

  Workspace& work_;
  Term& term_;
  Expr& position_;
  const Expr& own_;
};

}  // namespace

std::optional<std::pair<int64_t, Expr>> as_linear(Workspace& work, const Expr& e, const Expr& var) {
  const analysis::Linear form = work.simplify.linear(work.simplify(e));
  const int64_t scale = form.scale_of(var);
  if (scale == 0) return std::nullopt;
  const Expr rest = form.plus(analysis::Linear::of_atom(var), -scale).to_expr();
  if (ir::uses_var(rest, var->name)) return std::nullopt;
  return std::pair(scale, rest);
}

void replace_loop(Workspace& work, Term& term, const Expr& var, const Expr& value) {
  const Loop loop = *find_loop(term, var);
  term.loops.erase(find_loop(term, var));
  const Exprs calls = analysis::calls_in(term.expressions());
  const bool is_read = std::ranges::any_of(calls, [&](const Expr& call) {
    return uses(call, loop) && !work.supports.contains(call->name);
  });
  Exprs limits;
  Expr confined = value;
  for (const bool above : {true, false}) {
    if (loop.is_loose || (!is_read && Vanishing(work, loop, above)(term.value))) continue;
    confined = above ? min(confined, loop.readable.hi) : max(confined, loop.readable.lo);
    limits.insert(limits.begin(),
                  work.simplify(above ? le(value, loop.range.hi) : le(loop.range.lo, value)));
  }
  // Adjoints are clamped too, which keeps them from being computed where they are not needed.
  ir::ExprMap<Expr> replaced;
  ir::Substitution confine({{var->name, confined}});
  for (const Expr& call : calls) replaced[call] = confine(call);
  term.map([&](const Expr& e) {
    return work.simplify(
        ir::rewrite(e, [&](const Expr& node) { return node == var ? value : node; }, replaced));
  });
  term.conditions.insert(term.conditions.end(), limits.begin(), limits.end());
}

Term gathered(Workspace& work, Term term, const Exprs& own) {
  std::vector<size_t> open(own.size());
  for (size_t d = 0; d < own.size(); ++d) open[d] = d;
  const auto loops_of = [&](size_t d) { return loops_in({term.target[d]}, term.loops).size(); };
  // Those with the least choice go first, and data last, so that it takes no loop from the others.
  const auto difficulty = [&](size_t d) {
    return std::pair(term.target[d]->reads_memory, loops_of(d));
  };
  while (!open.empty()) {
    const auto next = std::ranges::min_element(open, {}, difficulty);
    const size_t d = *next;
    open.erase(next);
    Term solved = term;
    if (Solver(work, solved, d, own[d]).run()) term = std::move(solved);
  }
  for (size_t d = 0; d < own.size(); ++d) {
    if (term.target[d] == own[d] || loops_of(d) > 0) continue;
    term.conditions.push_back(eq(own[d], term.target[d]));
    term.target[d] = own[d];
  }
  return term;
}

}  // namespace bromide::gradients
