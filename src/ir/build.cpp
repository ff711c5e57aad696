#include "ir/build.h"

#include "support/check.h"
#include "support/text.h"

namespace bromide::ir {

Expr binary(Op op, const Expr& a, const Expr& b) {
  if (a.type() != b.type() && op != Op::Shl && op != Op::Shr) {
    internal_error(concat("'", op_name(op), "' of ", a.type(), " and ", b.type()));
  }
  const bool compares = op >= Op::Eq && op <= Op::Le;
  return make(op, compares ? Bool() : a.type(), {a, b});
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  internal_check(if_true.type() == if_false.type(), "the branches of a select differ in type");
  return make(Op::Select, if_true.type(), {condition, if_true, if_false});
}

Expr cast(Type type, const Expr& e) { return e.type() == type ? e : make(Op::Cast, type, {e}); }

Expr all_of(const std::vector<Expr>& conditions) {
  Expr all;
  for (const Expr& condition : conditions) all = all ? both(all, condition) : condition;
  return all ? all : make_bool(true);
}

std::vector<Expr> conjuncts(const Expr& condition) {
  std::vector<Expr> found;
  std::vector<Expr> seen;
  std::vector<Expr> pending{condition};
  while (!pending.empty()) {
    const Expr next = std::move(pending.back());
    pending.pop_back();
    bool repeated = !next || is_const(next, 1);
    for (const Expr& earlier : seen) repeated = repeated || earlier == next;
    if (repeated) continue;
    seen.push_back(next);
    if (next.op() == Op::And) {
      pending.push_back(next[1]);
      pending.push_back(next[0]);
    } else {
      found.push_back(next);
    }
  }
  return found;
}

}  // namespace bromide::ir
