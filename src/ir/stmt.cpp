#include "ir/stmt.h"

#include "ir/visit.h"

namespace bromide::ir {

Stmt make_stmt(StmtNode node) { return std::make_shared<const StmtNode>(std::move(node)); }

Stmt make_block(const std::vector<Stmt>& statements) {
  StmtNode block;
  for (const Stmt& s : statements) {
    if (s->kind == StmtKind::Block) {
      block.body.insert(block.body.end(), s->body.begin(), s->body.end());
    } else {
      block.body.push_back(s);
    }
  }
  return block.body.size() == 1 ? block.body[0] : make_stmt(std::move(block));
}

Stmt make_for(std::string name, Expr extent, LoopKind kind, Stmt body) {
  return make_stmt({.kind = StmtKind::For,
                    .name = std::move(name),
                    .exprs = {std::move(extent)},
                    .body = {std::move(body)},
                    .loop = kind});
}

Stmt make_if(Expr condition, Stmt body, Stmt otherwise, Guard guard) {
  if (otherwise && otherwise->is_empty()) otherwise = nullptr;
  if (const auto known = as_int(condition)) {
    return *known != 0 ? body : otherwise ? otherwise : make_block({});
  }
  if (body->is_empty() && !otherwise) return body;
  StmtNode node{.kind = StmtKind::If,
                .exprs = {std::move(condition)},
                .body = {std::move(body)},
                .guard = guard};
  if (otherwise) node.body.push_back(std::move(otherwise));
  return make_stmt(std::move(node));
}

Stmt make_let(std::string name, Expr value, Stmt body) {
  return make_stmt({.kind = StmtKind::Let,
                    .name = std::move(name),
                    .exprs = {std::move(value)},
                    .body = {std::move(body)}});
}

Stmt with_body(const Stmt& s, std::vector<Stmt> body) {
  if (body == s->body) return s;
  if (s->kind == StmtKind::Block) return make_block(body);
  StmtNode node = *s;
  node.body = std::move(body);
  return make_stmt(std::move(node));
}

Stmt map_children(const Stmt& s, FunctionRef<Stmt(const Stmt&)> replace) {
  std::vector<Stmt> body;
  body.reserve(s->body.size());
  for (const Stmt& child : s->body) body.push_back(replace(child));
  return with_body(s, std::move(body));
}

Stmt map_own_exprs(const Stmt& s, FunctionRef<Expr(const Expr&)> replace) {
  std::vector<Expr> exprs;
  exprs.reserve(s->exprs.size());
  for (const Expr& e : s->exprs) exprs.push_back(replace(e));
  Expr predicate = s->predicate ? replace(s->predicate) : Expr();
  if (exprs == s->exprs && predicate == s->predicate) return s;
  StmtNode node = *s;
  node.exprs = std::move(exprs);
  node.predicate = std::move(predicate);
  return make_stmt(std::move(node));
}

Stmt map_exprs(const Stmt& s, FunctionRef<Expr(const Expr&)> replace) {
  return map_children(map_own_exprs(s, replace),
                      [&](const Stmt& child) { return map_exprs(child, replace); });
}

Stmt rewrite_stmts(const Stmt& s, FunctionRef<Stmt(const Stmt&)> rule) {
  return rule(map_children(s, [&](const Stmt& child) { return rewrite_stmts(child, rule); }));
}

Stmt rewrite_exprs(const Stmt& s, FunctionRef<Expr(const Expr&)> rule) {
  ExprMap<Expr> memo;
  return map_exprs(s, [&](const Expr& e) { return rewrite(e, rule, memo); });
}

void for_each_stmt(const Stmt& s, FunctionRef<void(const Stmt&)> visit) {
  visit(s);
  for (const Stmt& child : s->body) for_each_stmt(child, visit);
}

bool any_stmt(const Stmt& s, FunctionRef<bool(const Stmt&)> matches) {
  if (matches(s)) return true;
  for (const Stmt& child : s->body) {
    if (any_stmt(child, matches)) return true;
  }
  return false;
}

bool has_loop(const Stmt& s, LoopKind kind) {
  return any_stmt(s, [&](const Stmt& inner) { return inner->is_loop(kind); });
}

std::vector<Expr> own_exprs(const Stmt& s) {
  std::vector<Expr> exprs = s->exprs;
  if (s->predicate) exprs.push_back(s->predicate);
  return exprs;
}

std::vector<Expr> all_exprs(const Stmt& s) {
  std::vector<Expr> exprs;
  for_each_stmt(s, [&](const Stmt& inner) {
    exprs.insert(exprs.end(), inner->exprs.begin(), inner->exprs.end());
    if (inner->predicate) exprs.push_back(inner->predicate);
  });
  return exprs;
}

}  // namespace bromide::ir
