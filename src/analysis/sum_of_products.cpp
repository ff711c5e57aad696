#include "analysis/sum_of_products.h"

#include <algorithm>

#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
using ir::Op;

constexpr size_t kMostFactors = 6;
constexpr int kDeepestNarrowing = 6;

Expr added_term(const Expr& next, const Expr& old, Simplifier& simplify) {
  if (next.op() == Op::Add && (next[0] == old || next[1] == old)) return next[next[0] == old];
  if (!ir::is_index_type(next.type())) return {};
  const Linear& form = simplify.linear(next);
  if (form.scale_of(old) != 1 || !form.fits(next.type())) return {};
  return form.plus(Linear::of_atom(old), -1).to_expr(next.type());
}

std::vector<Expr> factors_of(Expr term) {
  // A product of narrow floats that is widened to be summed is as well taken wide.
  if (term.op() == Op::Cast && term.type().is_float() && term[0].op() == Op::Mul &&
      term[0].type().is_float() && term[0].type().bits() == 16) {
    term = Expr(term[0]);
  }
  std::vector<Expr> factors{term};
  for (size_t i = 0; i < factors.size() && factors.size() < kMostFactors;) {
    const Expr whole = factors[i];
    if (whole.op() != Op::Mul) {
      ++i;
      continue;
    }
    factors[i] = whole[0];
    factors.push_back(whole[1]);
  }
  return factors;
}

Expr narrowed(const Expr& e, Type narrow, int depth) {
  if (const auto value = ir::as_float(e)) {
    const Expr constant = ir::make_float(narrow, *value);
    return ir::as_float(constant) == value ? constant : Expr();
  }
  if (e.op() == Op::Cast) {
    const Type from = e[0].type();
    return from == narrow ? e[0] : from.bits() <= 8 ? ir::cast(narrow, e[0]) : Expr();
  }
  const bool chooses = e.op() == Op::Select || e.op() == Op::Min || e.op() == Op::Max;
  if (depth == 0 || (!chooses && e.op() != Op::Likely && e.op() != Op::Neg)) return {};
  std::vector<Expr> args = e->args;
  for (size_t i = e.op() == Op::Select ? 1 : 0; i < args.size(); ++i) {
    args[i] = narrowed(args[i], narrow, depth - 1);
    if (!args[i]) return {};
  }
  return ir::make(e.op(), narrow, std::move(args));
}

}  // namespace

std::optional<Type> sum_type(Type result) {
  if (result.is_float() && result.bits() == 16) return Float(32);
  return result.bits() == 32 ? std::optional(result) : std::nullopt;
}

std::optional<std::array<Expr, 2>> added_factors(const Expr& next, const Expr& old,
                                                 const std::vector<std::string>& vars,
                                                 Simplifier& simplify) {
  const auto type = sum_type(next.type());
  const Expr term = type ? added_term(next, old, simplify) : Expr();
  if (!term || ir::any_node(term, [&](const Expr& e) {
        return e == old || e.op() == Op::StrictFloat || e.op() == Op::Print;
      })) {
    return std::nullopt;
  }
  const std::vector<Expr> factors = factors_of(term);
  const Expr one = type->is_float() ? ir::make_float(*type, 1) : ir::make_int(*type, 1);
  std::array<Expr, 2> best;
  std::array<int, 3> best_score{};
  for (size_t second = 0; second < size_t{1} << factors.size(); second += 2) {
    std::array<Expr, 2> halves{one, one};
    for (size_t i = 0; i < factors.size(); ++i) {
      Expr& half = halves[second >> i & 1];
      const Expr wide = factors[i].type() == *type ? factors[i] : ir::cast(*type, factors[i]);
      half = half == one ? wide : half * wide;
    }
    int own[2] = {};
    for (const std::string& var : vars) {
      const bool in_first = ir::uses_var(halves[0], var);
      if (in_first != ir::uses_var(halves[1], var)) ++own[in_first ? 0 : 1];
    }
    const int varying = static_cast<int>(!ir::is_uniform(halves[0]) && !ir::is_uniform(halves[1]));
    const std::array score{std::min(own[0], own[1]), varying, own[0] + own[1]};
    if (best[0] && score <= best_score) continue;
    best = halves;
    best_score = score;
  }
  return best;
}

Expr as_narrow_float(const Expr& e, Type narrow) {
  return e.type() == Float(32) ? narrowed(e, narrow, kDeepestNarrowing) : Expr();
}

}  // namespace bromide::analysis
