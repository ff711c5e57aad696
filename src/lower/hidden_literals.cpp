#include "lower/hidden_literals.h"

#include "ir/build.h"

namespace bromide::lower {

using ir::Expr;
using ir::Op;

HiddenLiterals::HiddenLiterals(const ir::Stmt& kernel,
                               FunctionRef<bool(const std::string&)> is_read) {
  ir::for_each_stmt(kernel, [&](const ir::Stmt& s) {
    if (s->kind == ir::StmtKind::For || s->kind == ir::StmtKind::Let) note_compared(s->exprs[0]);
    if (s->kind == ir::StmtKind::Let) note_ranked(s->exprs[0]);
    if (s->kind != ir::StmtKind::Store || !is_read(s->name)) return;
    note_compared(s->exprs[1]);
    note_ranked(s->exprs[1]);
  });
  // The device's compiler may turn any comparison into an equality.
  ir::for_each_node(ir::all_exprs(kernel), [&](const Expr& e) {
    const Op op = e.op();
    if (op == Op::Min || op == Op::Max || op == Op::Select || op == Op::SaturatingCast) {
      for (const Expr& operand : e->args) note_ranked(operand);
    }
    if (op == Op::Div || op == Op::Mod || op == Op::Shl || op == Op::Shr) note_compared(e[1]);
    if ((op >= Op::Eq && op <= Op::Le) || op == Op::Absd ||
        (op == Op::Cast && e.type().is_bool())) {
      for (const Expr& operand : e->args) note_compared(operand);
    }
  });
}

void HiddenLiterals::note_compared(const Expr& e) {
  if (e.op() == Op::Load || !compared_.insert(e).second) return;
  for (const Expr& operand : e->args) note_compared(operand);
}

void HiddenLiterals::note_ranked(const Expr& e) {
  if (!e.type().is_int_or_uint() || !ranked_.insert(e).second) return;
  if (e.op() == Op::Cast || e.op() == Op::Reinterpret || e.op() == Op::Likely) note_ranked(e[0]);
}

bool HiddenLiterals::hides_negation(const Expr& e) const {
  return e.type().bits() <= 32 && ranked_.contains(e);
}

bool HiddenLiterals::hides_extent(const Expr& extent) {
  int count = 0;
  ir::for_each_node(
      extent, [&](const Expr& e) { count += e.op() == Op::Min || e.op() == Op::Max ? 1 : 0; });
  return count > 1;
}

void HiddenLiterals::inherit(const Expr& replacement, const Expr& original) {
  if (compared_.contains(original)) note_compared(replacement);
}

bool HiddenLiterals::hides(const Expr& e, const Expr& operand) const {
  if (e.op() == Op::Min && ir::as_float(operand) == 1.0) return true;
  if (e.op() == Op::Sub) return operand == e[0] && ir::is_const(operand, 0) && hides_negation(e);
  if (e.op() == Op::Mul) {
    if (operand.op() != Op::Const || !hides_negation(e)) return false;
    // All bits are set in -1, whether or not the type has a sign.
    return (~static_cast<uint64_t>(operand->index) << (64 - e.type().bits())) == 0;
  }
  if (!e.type().is_int() || e.type().bits() > 32 || !ir::is_const(operand, 0) ||
      !compared_.contains(e))
    return false;
  if (e.op() != Op::Select) return e.op() == Op::Max;
  // A maximum that is spelt as a choice.
  const Expr& other = e[1] == operand ? e[2] : e[1];
  return (e[0].op() == Op::Lt || e[0].op() == Op::Le) && (e[0][0] == other || e[0][1] == other);
}

}  // namespace bromide::lower
