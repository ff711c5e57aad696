#include "ir/build.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

// Each value waits in a register until the last is known.
constexpr size_t kLongestRun = 64;

class Forwarder {
 public:
  explicit Forwarder(Program& program) : program_(program) {}

  Stmt visit(const Stmt& block) {
    for (const Stmt& s : block->body) {
      const bool is_candidate = s->kind == StmtKind::Store && s->stage > 0 && !s->atomic &&
                                !s->predicate && !s->exprs[0]->reads_memory &&
                                program_.buffers.at(s->name).memory != ir::Memory::Private;
      if (!is_candidate || (!run_.empty() && !joins_run(s))) finish_run();
      if (!is_candidate) {
        result_.push_back(s);
      } else if (run_.empty()) {
        run_.push_back(s);
      }
    }
    finish_run();
    return ir::make_block(result_);
  }

 private:
  // Elements of a buffer that is written never share an address, so its strides are not zero.
  bool differ(const Expr& a, const Expr& b) {
    const analysis::Linear gap = program_.simplify.linear(a).plus(program_.simplify.linear(b), -1);
    if (gap.terms.empty()) return gap.constant != 0;
    if (gap.terms.size() != 1 || gap.constant != 0) return false;
    const Expr& atom = gap.terms[0].atom;
    return atom.op() == Op::BufferStride ? place_of_stride(atom).has_value()
                                         : program_.strides.contains(atom);
  }

  // Adds the store if its value can be put in terms of the memory before the run.
  bool joins_run(const Stmt& s) {
    if (s->name != run_[0]->name || run_.size() == kLongestRun) return false;
    bool is_known = true;
    const Expr value = ir::rewrite(s->exprs[1], [&](const Expr& e) {
      if (e.op() != Op::Load || e->name != s->name) return e;
      for (auto earlier = run_.rbegin(); earlier != run_.rend(); ++earlier) {
        if ((*earlier)->exprs[0] == e[0]) return (*earlier)->exprs[1];
        is_known = is_known && differ((*earlier)->exprs[0], e[0]);
      }
      return e;
    });
    if (!is_known || value->depth > ir::kMaxExprDepth / 2) return false;
    ir::StmtNode store = *s;
    store.exprs[1] = value;
    if (run_.back()->exprs[0] == s->exprs[0]) run_.pop_back();
    run_.push_back(ir::make_stmt(std::move(store)));
    return true;
  }

  void finish_run() {
    if (run_.size() < 2) {
      result_.insert(result_.end(), run_.begin(), run_.end());
      return run_.clear();
    }
    const Type type = run_[0]->exprs[1].type();
    const std::string held = program_.fresh("next");
    program_.buffers[held] = {.label = run_[0]->label, .type = type, .memory = ir::Memory::Private};
    std::vector<Stmt> body(2 * run_.size());
    for (size_t i = 0; i < run_.size(); ++i) {
      const Expr place = ir::make_i32(static_cast<int64_t>(i));
      body[i] = ir::make_stmt(
          {.kind = StmtKind::Store, .name = held, .exprs = {place, run_[i]->exprs[1]}});
      ir::StmtNode store = *run_[i];
      store.exprs[1] = ir::make({Op::Load, type, {place}, held});
      body[run_.size() + i] = ir::make_stmt(std::move(store));
    }
    result_.push_back(ir::make_stmt({.kind = StmtKind::Allocate,
                                     .name = held,
                                     .exprs = {ir::make_i32(std::ssize(run_))},
                                     .body = {ir::make_block(body)},
                                     .memory = ir::Memory::Private,
                                     .type = type}));
    run_.clear();
  }

  Program& program_;
  std::vector<Stmt> run_, result_;
};

}  // namespace

void forward_stores(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    return s->kind == StmtKind::Block ? Forwarder(program).visit(s) : s;
  });
}

}  // namespace bromide::lower
