#include "analysis/reduction.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/fold.h"
#include "analysis/simplify.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
using ir::Op;

class Matcher {
 public:
  Matcher(const ir::Func& func, int stage) : func_(func), update_(func.stages[stage]) {}

  Expr self(size_t element) const {
    const int index = static_cast<int>(element);
    return ir::make_call(func_.type(index), func_.name, update_.args, index);
  }
  bool is_free(const Expr& e) const { return !calls(e, func_.name); }

  // The term t for which `value` is `old op t`.
  Expr term_of(const Expr& value, const Expr& old, Op op) const {
    const bool subtracts = op == Op::Add && value.op() == Op::Sub;
    if (value.op() != op && !subtracts) return {};
    const size_t side = is_free(value[1]) ? 0 : 1;
    if (!is_free(value[1 - side]) || (subtracts && side == 1)) return {};
    const Expr added = subtracts ? -value[1] : value[1 - side];
    if (value[side] == old) return added;
    const Expr earlier = term_of(value[side], old, op);
    return earlier ? ir::binary(op, earlier, added) : Expr();
  }

  std::optional<Reduction> elementwise() const {
    Reduction result;
    for (size_t i = 0; i < update_.values.size(); ++i) {
      const Expr& value = update_.values[i];
      const Op op = value.op() == Op::Sub ? Op::Add : value.op();
      const Expr identity = identity_of(op, value.type());
      const Expr term = identity ? term_of(value, self(i), op) : Expr();
      if (!term) return std::nullopt;
      result.terms.push_back(term);
      result.identities.push_back(identity);
      result.ops.push_back(op);
    }
    return result;
  }

  std::optional<Reduction> best_tuple() const {
    Expr better;
    size_t old = 2;  // the branch that keeps the old value
    for (const Expr& value : update_.values) {
      if (value.op() != Op::Select) continue;
      better = value[0];
      old = is_free(value[2]) ? 1 : 2;
    }
    if (!better || (better.op() != Op::Lt && better.op() != Op::Le)) return std::nullopt;
    const size_t side = is_free(better[0]) ? 0 : 1;
    Reduction result{.commutative = false,
                     .lowest_wins = (side == 0) == (old == 2),
                     .last_wins = (better.op() == Op::Le) == (old == 2)};
    const Expr& candidate = better[side];
    const Expr& holder = better[1 - side];
    // Keeping the old one only if it wins would take a NaN, which regrouping does not repeat.
    if (old == 1 && candidate.type().is_float()) return std::nullopt;
    if (holder.op() != Op::Call || !is_free(candidate)) return std::nullopt;
    result.key = static_cast<size_t>(holder->index);
    if (result.key >= update_.values.size() || holder != self(result.key)) return std::nullopt;
    for (size_t i = 0; i < update_.values.size(); ++i) {
      const Expr& value = update_.values[i];
      const bool chooses = value.op() == Op::Select && value[0] == better && value[old] == self(i);
      const Expr term = chooses ? value[3 - old]
                                : term_of(value, self(i), result.lowest_wins ? Op::Min : Op::Max);
      if (!term || !is_free(term) || ((i == result.key || !chooses) && term != candidate)) {
        return std::nullopt;
      }
      const Type type = value.type();
      result.terms.push_back(term);
      result.identities.push_back(i != result.key      ? ir::make_int(type, 0)
                                  : result.lowest_wins ? highest_of(type)
                                                       : lowest_of(type));
      result.ops.push_back(Op::Select);
    }
    return result;
  }

 private:
  const ir::Func& func_;
  const ir::Definition& update_;
};

}  // namespace

Expr identity_of(Op op, Type type) {
  switch (op) {
    case Op::Add:
    case Op::Or:
    case Op::BitOr:
    case Op::BitXor: return ir::make_int(type, 0);
    case Op::Mul:
    case Op::And: return ir::make_int(type, 1);
    case Op::BitAnd: return ir::make_int(type, -1);
    // Minima drop a lone NaN, which makes it their true identity.
    case Op::Min:
      return type.is_float() ? ir::make_float(type, __builtin_nan("")) : highest_of(type);
    case Op::Max:
      return type.is_float() ? ir::make_float(type, __builtin_nan("")) : lowest_of(type);
    default: return {};
  }
}

std::vector<Expr> Reduction::combine(const std::vector<Expr>& so_far,
                                     const std::vector<Expr>& next) const {
  std::vector<Expr> values;
  for (size_t i = 0; i < ops.size(); ++i) {
    if (ops[i] == Op::Select) {
      const Op beats = last_wins ? Op::Le : Op::Lt;
      const Expr better = lowest_wins ? ir::binary(beats, next[key], so_far[key])
                                      : ir::binary(beats, so_far[key], next[key]);
      values.push_back(ir::select(better, next[i], so_far[i]));
    } else {
      values.push_back(ir::binary(ops[i], so_far[i], next[i]));
    }
  }
  return values;
}

bool Reduction::rounds() const {
  for (size_t i = 0; i < ops.size(); ++i) {
    if (terms[i].type().is_float() && (ops[i] == Op::Add || ops[i] == Op::Mul)) return true;
  }
  return false;
}

std::optional<Reduction> as_reduction(const ir::Func& func, int stage) {
  const Matcher matcher(func, stage);
  const ir::Definition& update = func.stages[stage];
  if (!matcher.is_free(update.domain.predicate)) return std::nullopt;
  for (const Expr& arg : update.args) {
    if (!matcher.is_free(arg)) return std::nullopt;
  }
  auto result = matcher.elementwise();
  return result ? result : matcher.best_tuple();
}

bool is_independent(const ir::Func& func, int stage, const std::string& var) {
  const ir::Definition& update = func.stages[stage];
  const std::vector<Expr> reads = calls_to(ir::expressions_of(update), func.name);
  Simplifier simplify;
  for (size_t d = 0; d < update.args.size(); ++d) {
    const Expr position = simplify(update.args[d]);
    const Linear& form = simplify.linear(position);
    bool separates = form.scale_of(ir::make_var(var)) != 0;
    for (const Linear::Term& term : form.terms) {
      separates = separates && (ir::is_uniform(term.atom) || term.atom == ir::make_var(var));
    }
    for (const Expr& read : reads) separates = separates && simplify(read[d]) == position;
    if (separates) return true;
  }
  return false;
}

size_t front_width(const ir::Func& func, int stage) {
  const ir::Definition& update = func.stages[stage];
  const std::vector<Expr> reads = calls_to(ir::expressions_of(update), func.name);
  std::vector<ir::DomainVar> front = update.domain.vars;
  Simplifier simplify;
  const auto stands_still = [&](const Expr& e) {
    return !e->reads_memory && std::none_of(front.begin(), front.end(), [&](const auto& var) {
      return ir::uses_var(e, var.name);
    });
  };
  const auto moves_a_coordinate = [&](const ir::DomainVar& var) {
    return std::any_of(update.args.begin(), update.args.end(), [&](const Expr& at) {
      return stands_still(simplify(at - ir::make_var(var.name))) ||
             stands_still(simplify(at + ir::make_var(var.name)));
    });
  };
  const auto is_safe = [&](const Expr& read) {
    bool is_own = true;
    for (size_t d = 0; d < update.args.size(); ++d) {
      const auto gap = ir::as_int(simplify(read[d] - update.args[d]));
      if (gap.value_or(0) != 0 && stands_still(update.args[d])) return true;
      is_own = is_own && gap == 0;
    }
    return is_own;
  };
  while (front.size() > 1) {
    front.pop_back();
    if (std::all_of(front.begin(), front.end(), moves_a_coordinate) &&
        std::all_of(reads.begin(), reads.end(), is_safe))
      return front.size();
  }
  return 0;
}

}  // namespace bromide::analysis
