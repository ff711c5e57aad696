#include <algorithm>
#include <set>

#include "ir/build.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

constexpr Type kWord = UInt(32);

bool is_narrow(Type type) { return type.is_int_or_uint() && !type.is_bool() && type.bits() < 32; }

// The low bits of the result depend only on those of the operands.
bool keeps_low_bits(Op op) {
  return (op >= Op::Add && op <= Op::Mul) || op == Op::Neg || op == Op::Select ||
         op == Op::Shuffle || (op >= Op::BitAnd && op <= Op::BitNot);
}

class Widener {
 public:
  explicit Widener(Program& program) : program_(program) {}

  Stmt run(const Stmt& launch) {
    ir::for_each_stmt(launch, [&](const Stmt& s) {
      if (s->kind != StmtKind::Allocate || s->memory != ir::Memory::Private ||
          !is_narrow(s->type) || !ir::is_const(s->exprs[0], 1))
        return;
      widened_.insert(s->name);
      program_.buffers.at(s->name).type = kWord;
    });
    if (widened_.empty()) return launch;
    const Stmt result = ir::rewrite_exprs(launch, [&](const Expr& e) { return rewritten(e); });
    return ir::rewrite_stmts(result, [&](const Stmt& s) {
      if ((s->kind != StmtKind::Allocate && s->kind != StmtKind::Store) ||
          !widened_.contains(s->name))
        return s;
      ir::StmtNode node = *s;
      if (s->kind == StmtKind::Store) node.exprs[1] = word_of(s->exprs[1]);
      if (s->kind == StmtKind::Allocate) node.type = kWord;
      return ir::make_stmt(std::move(node));
    });
  }

 private:
  static bool is_cut_word(const Expr& e) {
    return is_narrow(e.type()) && e.op() == Op::Cast && e[0].type() == kWord;
  }

  static Expr word_of(const Expr& e) {
    if (const auto value = ir::as_int(e)) return ir::make_int(kWord, *value);
    return is_cut_word(e) ? e[0] : ir::cast(kWord, e);
  }

  Expr rewritten(const Expr& e) const {
    if (e.op() == Op::Load && widened_.contains(e->name))
      return ir::cast(e.type(), ir::make({Op::Load, kWord, e->args, e->name}));
    if (!is_narrow(e.type()) || !keeps_low_bits(e.op()) ||
        std::none_of(e->args.begin(), e->args.end(), is_cut_word))
      return e;
    ir::NodeFields fields{e.op(), kWord, e->args, e->name, e->index};
    for (Expr& arg : fields.args) arg = arg.type() == e.type() ? word_of(arg) : arg;
    return ir::cast(e.type(), ir::make(std::move(fields)));
  }

  Program& program_;
  std::set<std::string> widened_;
};

}  // namespace

void widen_registers(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    const bool is_gpu_kernel = s->kind == StmtKind::Launch && s->loop == ir::LoopKind::GpuBlock;
    return is_gpu_kernel ? Widener(program).run(s) : s;
  });
}

}  // namespace bromide::lower
