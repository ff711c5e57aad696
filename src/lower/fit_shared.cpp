#include "lower/fit_shared.h"

#include <algorithm>

#include "ir/build.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;

void find_open_sized(const Program& program, const Stmt& s, std::vector<std::string>& found) {
  if (s->is_loop(ir::LoopKind::GpuThread)) return;
  if (s->kind == StmtKind::Realize) {
    const Storage& storage = program.storage.at(s->name);
    if (storage.memory == ir::Memory::Auto && !constant_bytes(storage) &&
        std::all_of(storage.extents.begin(), storage.extents.end(), ir::is_uniform)) {
      found.push_back(s->name);
    }
  }
  for (const Stmt& child : s->body) find_open_sized(program, child, found);
}

Expr bytes_of(const Storage& storage) {
  Expr elements = ir::make_int(Int(64), 1);
  for (const Expr& extent : storage.extents)
    elements = elements * ir::cast(Int(64), max(extent, ir::make_i32(0)));
  Expr bytes = ir::make_int(Int(64), 0);
  for (const Type type : storage.types) bytes = bytes + ir::round_up(elements * type.bytes(), 16);
  return bytes;
}

}  // namespace

std::optional<SharedVersion> version_in_shared_memory(Program& program, const Stmt& launch) {
  std::vector<std::string> open_sized;
  if (launch->loop == ir::LoopKind::GpuBlock) find_open_sized(program, launch, open_sized);
  // Memory that is asked for by name is checked by itself, with an error that says what to do.
  const bool names_shared = ir::any_stmt(launch, [&](const Stmt& s) {
    return s->kind == StmtKind::Realize && program.storage.at(s->name).memory == ir::Memory::Shared;
  });
  if (open_sized.empty() || names_shared) return std::nullopt;

  std::map<std::string, std::string> copies{{launch->name, program.fresh("kernel")}};
  ir::for_each_stmt(launch, [&](const Stmt& s) {
    if (s->kind != StmtKind::Realize || copies.contains(s->name)) return;
    const Storage& storage = program.storage.at(s->name);
    program.storage.emplace(copies[s->name] = program.fresh(storage.label), storage);
  });
  SharedVersion version{.bytes = ir::make_int(Int(64), 0)};
  for (const std::string& name : open_sized) {
    program.storage.at(copies.at(name)).memory = ir::Memory::Shared;
    version.bytes = version.bytes + bytes_of(program.storage.at(name));
  }
  const Stmt with_calls = ir::rewrite_exprs(launch, [&](const Expr& e) {
    if (e.op() != ir::Op::Call || !copies.contains(e->name)) return e;
    return ir::make_call(e.type(), copies.at(e->name), e->args, static_cast<int>(e->index));
  });
  version.launch = ir::rewrite_stmts(with_calls, [&](const Stmt& s) {
    if (s->kind == StmtKind::For || !copies.contains(s->name)) return s;
    ir::StmtNode node = *s;
    node.name = copies.at(s->name);
    return ir::make_stmt(std::move(node));
  });
  return version;
}

}  // namespace bromide::lower
