#include <set>

#include "ir/build.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

bool is_private_array(const Stmt& s) {
  return s->kind == StmtKind::Allocate && s->memory == ir::Memory::Private;
}

class Scalarizer {
 public:
  explicit Scalarizer(Program& program) : program_(program) {}

  Stmt run(const Stmt& launch) {
    ir::for_each_stmt(launch, [&](const Stmt& s) {
      if (s->kind == StmtKind::Store) note(s->name, s->exprs[0]);
    });
    ir::for_each_node(ir::all_exprs(launch), [&](const Expr& e) {
      if (e.op() == ir::Op::Load) note(e->name, e[0]);
    });
    const Stmt with_loads = ir::rewrite_exprs(launch, [&](const Expr& e) {
      if (e.op() != ir::Op::Load || !is_split(e->name)) return e;
      return ir::make(
          {ir::Op::Load, e.type(), {ir::make_i32(0)}, elements_.at(e->name).at(e[0]->index)});
    });
    return ir::rewrite_stmts(with_loads, [&](const Stmt& s) { return rename(s); });
  }

 private:
  void note(const std::string& array, const Expr& index) {
    const FlatBuffer& buffer = program_.buffers.at(array);
    if (buffer.memory != ir::Memory::Private) return;
    if (!ir::as_int(index)) {
      indexed_.insert(array);
    } else if (std::string& name = elements_[array][index->index]; name.empty()) {
      name = program_.fresh(buffer.label);
      program_.buffers.emplace(name, buffer);
    }
  }

  bool is_split(const std::string& array) const {
    return elements_.contains(array) && !indexed_.contains(array);
  }

  Stmt rename(const Stmt& s) const {
    if ((s->kind != StmtKind::Store && !is_private_array(s)) || !is_split(s->name)) return s;
    ir::StmtNode node = *s;
    if (s->kind == StmtKind::Store) {
      node.name = elements_.at(s->name).at(s->exprs[0]->index);
      node.exprs[0] = ir::make_i32(0);
      return ir::make_stmt(std::move(node));
    }
    node.exprs = {ir::make_i32(1)};
    for (const auto& [index, name] : elements_.at(s->name)) {
      node.name = name;
      node.body = {ir::make_stmt(node)};
    }
    return node.body[0];
  }

  Program& program_;
  std::map<std::string, std::map<int64_t, std::string>> elements_;
  std::set<std::string> indexed_;
};

// With the declarations out of the way, the stores of a tile are neighbours in one Block.
Stmt with_declarations_first(const Stmt& launch) {
  std::map<std::string, Stmt> declarations;
  Stmt body = ir::rewrite_stmts(launch->body[0], [&](const Stmt& s) {
    if (!is_private_array(s)) return s;
    declarations.emplace(s->name, s);
    return s->body[0];
  });
  for (const auto& [name, declaration] : declarations) body = ir::with_body(declaration, {body});
  return ir::with_body(launch, {body});
}

}  // namespace

void scalarize_arrays(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    if (s->kind != StmtKind::Launch) return s;
    return Scalarizer(program).run(s->loop == ir::LoopKind::GpuBlock ? with_declarations_first(s)
                                                                     : s);
  });
}

}  // namespace bromide::lower
