#include "analysis/recurrence.h"

#include <algorithm>

#include "analysis/calls.h"
#include "analysis/reduction.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
using ir::Op;

class Dependence {
 public:
  Dependence(const Expr& value, const std::vector<Expr>& earlier)
      : earlier_(earlier.begin(), earlier.end()), depends_(earlier_) {
    ir::for_each_node(value, [&](const Expr& e) {
      if (std::any_of(e->args.begin(), e->args.end(), [&](const Expr& a) { return depends(a); }))
        depends_.insert(e);
    });
  }

  // Undefined unless `e` is linear in the earlier elements.
  Expr homogeneous(const Expr& e) {
    if (earlier_.contains(e)) return e;
    if (!depends(e)) return ir::make_int(e.type(), 0);
    if (const auto known = parts_.find(e); known != parts_.end()) return known->second;
    std::vector<Expr> args = e->args;
    for (size_t i = 0; i < args.size(); ++i) {
      if (!is_linear_in(e, i)) {
        if (depends(args[i])) return {};
      } else if (args[i] = homogeneous(args[i]); !args[i]) {
        return {};
      }
    }
    const bool has_free_term = e.op() == Op::Add && !(depends(e[0]) && depends(e[1]));
    return parts_[e] = has_free_term                         ? args[depends(e[0]) ? 0 : 1]
                       : e.op() == Op::Sub && !depends(e[1]) ? args[0]
                                                             : ir::with_args(e, args);
  }

  bool is_chain_of(const Expr& e, Op op) const {
    if (earlier_.contains(e)) return true;
    return e.op() == op && depends(e[0]) != depends(e[1]) &&
           is_chain_of(e[depends(e[0]) ? 0 : 1], op);
  }

 private:
  bool depends(const Expr& e) const { return depends_.contains(e); }

  bool is_linear_in(const Expr& e, size_t operand) const {
    switch (e.op()) {
      case Op::Add:
      case Op::Sub:
      case Op::Neg:
      case Op::Likely: return true;
      case Op::Mul: return !depends(e[1 - operand]);
      case Op::Div: return operand == 0 && e.type().is_float();
      case Op::Lerp: return operand < 2;
      case Op::Select: return operand > 0;
      default: return false;
    }
  }

  ir::ExprSet earlier_, depends_;
  ir::ExprMap<Expr> parts_;
};

}  // namespace

std::optional<Recurrence> match_recurrence(const std::string& name, const std::vector<Expr>& at,
                                           const Expr& value, Simplifier& simplify) {
  Recurrence found;
  for (const Expr& call : calls_to({&value, 1}, name)) {
    int moved = 0;
    for (int d = 0; d < std::ssize(at); ++d) {
      const auto back = ir::as_int(simplify(at[d] - call[d]));
      if (back == 0) continue;
      if (!back || std::abs(*back) > kHighestRecurrenceOrder || ++moved > 1) return std::nullopt;
      const int direction = *back > 0 ? 1 : -1;
      if (!found.earlier.empty() && (found.dimension != d || found.direction != direction))
        return std::nullopt;
      found.dimension = d;
      found.direction = direction;
      const auto steps = static_cast<size_t>(std::abs(*back));
      found.earlier.resize(std::max(found.earlier.size(), steps));
      if (found.earlier[steps - 1]) return std::nullopt;
      found.earlier[steps - 1] = call;
    }
  }
  if (found.earlier.empty()) return std::nullopt;
  for (size_t i = 0; i < found.earlier.size(); ++i) {
    std::vector<Expr> before = at;
    before[found.dimension] =
        simplify(at[found.dimension] - found.direction * static_cast<int64_t>(i + 1));
    if (!found.earlier[i]) found.earlier[i] = ir::make_call(value.type(), name, before);
  }
  Dependence dependence(value, found.earlier);
  if (!value.type().is_bool()) found.homogeneous = dependence.homogeneous(value);
  if (!found.homogeneous) found.op = value.op();
  found.identity = identity_of(found.op, value.type());
  const bool joins = found.homogeneous || (found.identity && found.earlier.size() == 1 &&
                                           dependence.is_chain_of(value, found.op));
  return joins ? std::optional(found) : std::nullopt;
}

std::optional<Scan> as_scan(const ir::Func& func, int stage) {
  const ir::Definition& update = func.stages[stage];
  if (func.tuple_size() != 1 || update.domain.predicate) return std::nullopt;
  Simplifier simplify;
  const auto recurrence =
      match_recurrence(func.name, update.args, simplify(update.values[0]), simplify);
  if (!recurrence) return std::nullopt;
  Scan scan{*recurrence};
  for (const ir::DomainVar& var : update.domain.vars) {
    if (is_independent(func, stage, var.name)) continue;
    if (!scan.var.empty()) return std::nullopt;
    scan.var = var.name;
  }
  for (int d = 0; d < func.rank() && !scan.var.empty(); ++d) {
    const Expr along = ir::make_var(scan.var) * (d == scan.dimension ? scan.direction : 0);
    const Expr rest = simplify(update.args[d] - along);
    if (d == scan.dimension ? !ir::is_uniform(rest)
                            : rest->reads_memory || ir::uses_var(rest, scan.var))
      return std::nullopt;
  }
  return scan.var.empty() ? std::nullopt : std::optional(scan);
}

}  // namespace bromide::analysis
