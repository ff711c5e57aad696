#include "lower/roll_steps.h"

#include <algorithm>

#include "ir/build.h"
#include "lower/accesses.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::LoopKind;
using ir::Stmt;
using ir::StmtKind;

// A shorter step is predicated, and its loads overlap those of the next.
constexpr int64_t kNodesOfALongStep = 128;

int64_t expanded_size(const Stmt& s) {
  int64_t nodes = 0;
  ir::for_each_node(s->exprs, [&](const Expr&) { ++nodes; });
  for (const Stmt& child : s->body) nodes += expanded_size(child);
  const bool expands = s->is_loop(LoopKind::Unrolled) || s->is_loop(LoopKind::Vector);
  return expands ? nodes * *ir::as_int(s->exprs[0]) : nodes;
}

// Any other condition may fail as often as not.
bool tests_an_end(const Expr& condition, const std::string& var, Program& program) {
  return (condition.op() == ir::Op::Lt || condition.op() == ir::Op::Le) &&
         condition[0].type() == Int(32) &&
         program.simplify.linear(program.simplify(condition[0] - condition[1]))
                 .scale_of(ir::make_var(var)) > 0;
}

// Unrolling decides a guard that has only the variables of unrolled loops.
bool stays_guarded(const Stmt& loop, const ir::Bindings& at_last_steps, Program& program) {
  const Stmt& step = loop->body[0];
  return step->kind == StmtKind::If && step->body.size() == 1 &&
         tests_an_end(step->exprs[0], loop->name, program) &&
         !ir::as_int(program.simplify(ir::Substitution(at_last_steps)(step->exprs[0])));
}

// Registers and lanes can be chosen only by constants.
bool needs_constant_steps(const Stmt& loop, const Program& program) {
  const auto moves_in_registers = [&](const std::string& name, const Coordinates& at) {
    return program.storage.at(name).memory == ir::Memory::Private &&
           std::any_of(at.begin(), at.end(),
                       [&](const Expr& e) { return ir::uses_var(e, loop->name); });
  };
  bool needs = ir::any_stmt(loop, [&](const Stmt& s) {
    return s->kind == StmtKind::Let ||
           (s->kind == StmtKind::Provide && moves_in_registers(s->name, target_of(s)));
  });
  ir::for_each_node(ir::all_exprs(loop), [&](const Expr& e) {
    needs = needs || e.op() == ir::Op::Shuffle ||
            (e.op() == ir::Op::Call && moves_in_registers(e->name, e->args));
  });
  return needs;
}

Stmt rolled(Program& program, const Stmt& s, ir::Bindings at_last_steps) {
  if (s->is_loop(LoopKind::Vector)) return s;
  const bool is_unrolled = s->is_loop(LoopKind::Unrolled);
  if (is_unrolled) at_last_steps[s->name] = program.simplify(s->exprs[0] - 1);
  const Stmt result =
      ir::map_children(s, [&](const Stmt& child) { return rolled(program, child, at_last_steps); });
  return is_unrolled && stays_guarded(result, at_last_steps, program) &&
                 expanded_size(result->body[0]) >= kNodesOfALongStep &&
                 !needs_constant_steps(result, program)
             ? with_loop_kind(result, LoopKind::Serial)
             : result;
}

}  // namespace

Stmt with_guarded_steps_rolled(Program& program, const Stmt& s) { return rolled(program, s, {}); }

}  // namespace bromide::lower
