#include <set>
#include <utility>

#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

// Beyond this the loop is mostly gathers, and is as well left whole.
constexpr size_t kMostGathers = 24;

class Isolator {
 public:
  Isolator(Program& program, const Stmt& loop) : program_(program), loop_(loop) {}

  Stmt run() {
    Stmt body = loop_->body[0];
    std::set<std::string> stored;
    const bool is_straight = !ir::any_stmt(body, [&](const Stmt& s) {
      stored.insert(s->name);
      return s->kind != StmtKind::Store && s->kind != StmtKind::Block;
    });
    if (!is_straight) return loop_;
    // Operands come first, so a gather's address is in terms of the gathers before it.
    std::vector<Expr> gathers;
    bool reads_stored = false;
    ir::for_each_node(ir::all_exprs(body), [&](const Expr& e) {
      if (!is_narrow_gather(e)) return;
      gathers.push_back(e);
      reads_stored = reads_stored || ir::any_node(e, [&](const Expr& node) {
                       return node.op() == Op::Load && stored.contains(node->name);
                     });
    });
    if (gathers.empty() || gathers.size() > kMostGathers || reads_stored) return loop_;

    for (const Expr& gather : gathers) add(gather);
    finish_round();
    loops_.push_back(
        ir::with_body(loop_, {ir::map_exprs(body, [&](const Expr& e) { return replaced(e); })}));
    Stmt result = ir::make_block(loops_);
    for (const std::string& array : arrays_) {
      result = ir::make_stmt({.kind = StmtKind::Allocate,
                              .name = array,
                              .exprs = loop_->exprs,
                              .body = {result},
                              .memory = ir::Memory::Private,
                              .type = program_.buffers.at(array).type});
    }
    return result;
  }

 private:
  bool is_narrow_gather(const Expr& e) {
    if (e.op() != Op::Load || e.type().bytes() >= 4) return false;
    for (const analysis::Linear::Term& term : program_.simplify.linear(e[0]).terms) {
      if (term.atom.op() != Op::Var && ir::uses_var(term.atom, loop_->name)) return true;
    }
    return false;
  }

  Expr replaced(const Expr& e) {
    return ir::rewrite(e, [](const Expr& node) { return node; }, replacements_);
  }

  Expr kept(const Expr& value, std::vector<Stmt>& stores) {
    const std::string& name = arrays_.emplace_back(program_.fresh("lanes"));
    program_.buffers[name] = {.label = name, .type = value.type(), .memory = ir::Memory::Private};
    const Expr lane = ir::make_var(loop_->name);
    stores.push_back(
        ir::make_stmt({.kind = StmtKind::Store, .name = name, .exprs = {lane, value}}));
    return ir::make({Op::Load, value.type(), {lane}, name});
  }

  void add(const Expr& gather) {
    if (ir::any_node(gather[0], [&](const Expr& e) { return pending_.contains(e); }))
      finish_round();
    const Expr address = kept(replaced(gather[0]), addresses_);
    replacements_[gather] = kept(ir::with_args(gather, {address}), elements_);
    pending_.insert(gather);
  }

  void finish_round() {
    loops_.push_back(ir::with_body(loop_, {ir::make_block(std::exchange(addresses_, {}))}));
    const Stmt fetch = ir::with_body(loop_, {ir::make_block(std::exchange(elements_, {}))});
    loops_.push_back(with_loop_kind(fetch, ir::LoopKind::Serial));
    pending_.clear();
  }

  Program& program_;
  const Stmt& loop_;
  ir::ExprMap<Expr> replacements_;
  ir::ExprSet pending_;
  std::vector<Stmt> addresses_, elements_, loops_;
  std::vector<std::string> arrays_;
};

}  // namespace

void isolate_gathers(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    return s->is_loop(ir::LoopKind::Vector) ? Isolator(program, s).run() : s;
  });
}

}  // namespace bromide::lower
