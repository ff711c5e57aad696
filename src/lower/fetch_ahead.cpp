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

// Each element waits in a register for a whole iteration.
constexpr int64_t kMostWaitingElements = 96;

// A phase cut in two: its loads into variables, and the rest.
struct Halves {
  Stmt loads, rest;
};

class Rotator {
 public:
  Rotator(Program& program, const std::set<std::string>& written)
      : program_(program), written_(written) {}

  Stmt rotate(const Stmt& loop) {
    if (loop->body[0]->kind != StmtKind::Block) return loop;
    std::vector<Stmt> body = loop->body[0]->body;
    std::vector<Stmt> loads;
    size_t last = 0;
    for (size_t i = 0; i < body.size(); ++i) {
      if (!is_asked_for(body[i])) continue;
      const Halves halves = cut(body[i]);
      loads.push_back(halves.loads);
      body[i] = halves.rest;
      last = i;
    }
    if (variables_.empty() || std::ssize(variables_) > kMostWaitingElements) return loop;

    const auto loads_for = [&](const Expr& iteration) {
      ir::Substitution at({{loop->name, iteration}});
      const Stmt moved = ir::map_exprs(ir::make_block(loads), [&](const Expr& e) { return at(e); });
      return program_.simplified(ir::make_if(ir::lt(iteration, loop->exprs[0]), moved));
    };
    if (last + 1 < body.size() && body[last + 1]->kind == StmtKind::Barrier) ++last;
    body.insert(body.begin() + static_cast<std::ptrdiff_t>(last) + 1,
                loads_for(ir::make_var(loop->name) + 1));
    std::vector<Stmt> steps{loads_for(ir::make_i32(0))};
    // PoCL crashes on some loops that end under a condition instead of at a barrier.
    if (program_.options.device.dialect == ir::Dialect::OpenCL &&
        body[0]->kind == StmtKind::Barrier) {
      steps.push_back(body[0]);
      std::rotate(body.begin(), body.begin() + 1, body.end());
    }
    steps.push_back(ir::with_body(loop, {ir::make_block(body)}));
    Stmt result = ir::make_block(steps);
    for (const auto& [slot, name] : variables_) {
      result = ir::make_stmt({.kind = StmtKind::Allocate,
                              .name = name,
                              .exprs = {ir::make_i32(1)},
                              .body = {result},
                              .memory = ir::Memory::Private,
                              .type = program_.buffers.at(name).type});
    }
    return result;
  }

 private:
  using Counts = std::map<std::string, int>;  // of the variables in use, by type

  bool is_asked_for(const Stmt& phase) const {
    const auto prevents = [&](const Stmt& s) {
      if (s->kind == StmtKind::For)
        return ir::as_int(s->exprs[0]).value_or(INT32_MAX) > kMostWaitingElements;
      if (s->kind != StmtKind::Store) return s->kind == StmtKind::Barrier;
      const FlatBuffer& buffer = program_.buffers.at(s->name);
      const auto schedule = program_.scheduled.funcs.find(buffer.label);
      return buffer.memory != ir::Memory::Shared || s->stage > 0 ||
             schedule == program_.scheduled.funcs.end() || !schedule->second.fetches_ahead;
    };
    bool reads_changing = false;
    ir::for_each_node(ir::all_exprs(phase), [&](const Expr& e) {
      reads_changing = reads_changing || (e.op() == Op::Load && written_.contains(e->name));
    });
    return !reads_changing && !ir::any_stmt(phase, prevents);
  }

  Halves cut(const Stmt& s) {
    if (s->kind == StmtKind::Store) return cut_store(s);
    if (s->kind == StmtKind::For) return cut(expanded(s));
    std::vector<Stmt> loads;
    std::vector<Stmt> rest;
    // Only one branch runs, so they use the same variables.
    const Counts before = used_;
    Counts most = used_;
    for (const Stmt& child : s->body) {
      if (s->kind == StmtKind::If) used_ = before;
      if (s->kind != StmtKind::Block || child->kind != StmtKind::Store) held_.clear();
      const Halves halves = cut(child);
      if (child->kind != StmtKind::Store) held_.clear();
      loads.push_back(halves.loads);
      rest.push_back(halves.rest);
      for (const auto& [type, count] : used_) most[type] = std::max(most[type], count);
    }
    used_ = most;
    return {ir::with_body(s, loads), ir::with_body(s, rest)};
  }

  static Stmt expanded(const Stmt& loop) {
    std::vector<Stmt> copies;
    for (int64_t i = 0; i < *ir::as_int(loop->exprs[0]); ++i) {
      ir::Substitution at({{loop->name, ir::make_i32(i)}});
      copies.push_back(ir::map_exprs(loop->body[0], [&](const Expr& e) { return at(e); }));
    }
    return ir::make_block(copies);
  }

  Halves cut_store(const Stmt& store) {
    std::vector<Stmt> loads;
    ir::StmtNode rest = *store;
    rest.exprs[1] = from_variables(store->exprs[1], loads);
    return {ir::make_block(loads), ir::make_stmt(std::move(rest))};
  }

  Expr from_variables(const Expr& e, std::vector<Stmt>& loads) {
    if (!e->reads_memory) return e;
    if (const auto known = held_.find(e); known != held_.end()) return known->second;
    const bool is_element =
        e.op() == Op::Load ? e.type().is_scalar() : e.op() == Op::Lane && e[0].op() == Op::Load;
    if (!is_element) {
      std::vector<Expr> args;
      for (const Expr& arg : e->args) args.push_back(from_variables(arg, loads));
      return held_[e] = ir::with_args(e, std::move(args));
    }
    const std::string type = e.type().name();
    std::string& name = variables_[{type, used_[type]++}];
    if (name.empty()) {
      name = program_.fresh("ahead");
      program_.buffers[name] = {.label = name, .type = e.type(), .memory = ir::Memory::Private};
    }
    const Expr zero = ir::make_i32(0);
    loads.push_back(ir::make_stmt({.kind = StmtKind::Store, .name = name, .exprs = {zero, e}}));
    return held_[e] = ir::make({Op::Load, e.type(), {zero}, name});
  }

  Program& program_;
  const std::set<std::string>& written_;
  std::map<std::pair<std::string, int>, std::string> variables_;
  Counts used_;
  ir::ExprMap<Expr> held_;
};

}  // namespace

void fetch_ahead(Program& program) {
  const auto& funcs = program.scheduled.funcs;
  if (std::none_of(funcs.begin(), funcs.end(),
                   [](const auto& entry) { return entry.second.fetches_ahead; })) {
    return;
  }
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& launch) {
    if (launch->kind != StmtKind::Launch || launch->loop != ir::LoopKind::GpuBlock) return launch;
    std::set<std::string> written;
    ir::for_each_stmt(launch, [&](const Stmt& s) {
      if (s->kind == StmtKind::Store) written.insert(s->name);
    });
    return ir::rewrite_stmts(launch, [&](const Stmt& s) {
      return s->is_loop(ir::LoopKind::Serial) ? Rotator(program, written).rotate(s) : s;
    });
  });
}

}  // namespace bromide::lower
