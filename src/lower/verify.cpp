#include "lower/verify.h"

#include <set>

#include "ir/visit.h"
#include "support/check.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::StmtKind;

class Verifier {
 public:
  explicit Verifier(std::string_view pass) : pass_(pass) {}

  void visit(const ir::Stmt& s) {
    // Sibling stores share most of their graphs, so they are checked in one walk.
    std::vector<Expr> roots = ir::own_exprs(s);
    for (const ir::Stmt& child : s->body) {
      if (s->kind != StmtKind::Block || !child->body.empty()) continue;
      for (const Expr& e : ir::own_exprs(child)) roots.push_back(e);
    }
    ir::for_each_node(roots, [&](const Expr& e) { check(e); });
    require(s->kind != StmtKind::If || s->exprs[0].type().is_bool(), "a condition is not a bool");
    require(s->kind != StmtKind::For || s->exprs[0].type() == Int(32), "an extent is not an i32");

    const bool binds = s->kind == StmtKind::For || s->kind == StmtKind::Let;
    if (binds) require(scope_.insert(s->name).second, concat("'", s->name, "' is bound twice"));
    for (const ir::Stmt& child : s->body) {
      if (s->kind != StmtKind::Block || !child->body.empty()) visit(child);
    }
    if (binds) scope_.erase(s->name);
  }

 private:
  void check(const Expr& e) const {
    if (e.op() == Op::Var && !scope_.contains(e->name)) {
      require(false, concat("'", e->name, "' is used out of scope"));
    }
    const bool one_type =
        (e.op() >= Op::Add && e.op() <= Op::Max) || (e.op() >= Op::Eq && e.op() <= Op::Or);
    require(!one_type || e[0].type() == e[1].type(), "operands differ in type");
  }

  void require(bool holds, std::string_view what) const {
    if (!holds) internal_error(concat("after the pass ", pass_, ", ", what));
  }

  std::string_view pass_;
  std::set<std::string> scope_;
};

}  // namespace

void verify(const ir::Stmt& s, std::string_view pass) { Verifier(pass).visit(s); }

}  // namespace bromide::lower
