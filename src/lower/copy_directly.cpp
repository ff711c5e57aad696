#include <algorithm>
#include <set>

#include "ir/build.h"
#include "ir/instruction.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Instruction;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;
using Arrays = std::set<std::string>;

// Narrower copies pass through the first-level cache, as loads do.
constexpr int kBytes = 16;

// The load whose lanes `value` repeats in order, if there is one.
Expr whole_load(const Expr& value) {
  if (value.op() != Op::Pack || value[0].op() != Op::Lane) return {};
  const Expr& load = value[0][0];
  for (int lane = 0; lane < std::ssize(value->args); ++lane) {
    const Expr& part = value[lane];
    if (part.op() != Op::Lane || part->index != lane || part[0] != load) return {};
  }
  return load.op() == Op::Load && load.type() == value.type() ? load : Expr();
}

class Copier {
 public:
  Copier(const Program& program, const Stmt& launch) : program_(program) {
    ir::for_each_stmt(launch, [&](const Stmt& s) {
      if (s->kind == StmtKind::Store) written_.insert(s->name);
    });
  }

  // Each wait comes as late as it may, so the copies of several phases are under way together.
  Stmt visit(const Stmt& s) {
    std::vector<Stmt> result;
    Arrays under_way;
    const auto wait = [&] {
      if (std::exchange(under_way, {}).empty()) return;
      result.push_back(ir::perform(Instruction::CommitCopies));
      result.push_back(ir::perform(Instruction::AwaitCopies, {ir::make_i32(0)}));
    };
    for (const Stmt& part : s->kind == StmtKind::Block ? s->body : std::vector{s}) {
      if (!under_way.empty() && needs(part, under_way)) wait();
      Arrays targets = targets_in(part);
      if (targets.empty()) {
        result.push_back(part);
      } else if (needs(part, targets)) {
        result.push_back(ir::map_children(part, [&](const Stmt& child) { return visit(child); }));
      } else {
        result.push_back(ir::rewrite_stmts(
            part, [&](const Stmt& inner) { return is_copy(inner) ? started(inner) : inner; }));
        under_way.merge(targets);
      }
    }
    wait();
    return ir::make_block(result);
  }

 private:
  bool is_copy(const Stmt& s) const {
    if (s->kind != StmtKind::Store || s->stage > 0 || s->atomic) return false;
    const Expr load = whole_load(s->exprs[1]);
    return load && load.type().bytes() * load.type().lanes() == kBytes &&
           program_.buffers.at(s->name).memory == ir::Memory::Shared &&
           program_.buffers.at(load->name).memory == ir::Memory::Global &&
           !written_.contains(load->name);
  }

  Arrays targets_in(const Stmt& s) const {
    Arrays targets;
    ir::for_each_stmt(s, [&](const Stmt& inner) {
      if (is_copy(inner)) targets.insert(inner->name);
    });
    return targets;
  }

  static bool needs(const Stmt& s, const Arrays& arrays) {
    bool found = ir::any_stmt(s, [&](const Stmt& inner) {
      return inner->kind == StmtKind::Barrier ||
             (inner->kind == StmtKind::Store && inner->stage > 0 && arrays.contains(inner->name));
    });
    if (found) return true;
    ir::for_each_node(ir::all_exprs(s), [&](const Expr& e) {
      found = found || (e.op() == Op::Load && arrays.contains(e->name));
    });
    return found;
  }

  static Stmt started(const Stmt& store) {
    const Expr from = whole_load(store->exprs[1]);
    const auto place = [&](const std::string& array, const Expr& index) {
      return ir::place_of(ir::make({Op::Load, from.type().element_of(), {index}, array}));
    };
    const Expr bytes = ir::make_i32(kBytes);
    ir::StmtNode copy = *ir::perform(
        Instruction::StartCopy,
        {bytes, place(store->name, store->exprs[0]), place(from->name, from[0]), bytes},
        store->name);
    copy.label = store->label;
    const Stmt result = ir::make_stmt(std::move(copy));
    return store->predicate ? ir::make_if(store->predicate, result) : result;
  }

  const Program& program_;
  Arrays written_;
};

}  // namespace

void copy_directly(Program& program) {
  const ir::DeviceProfile& device = program.options.device;
  if (device.dialect != ir::Dialect::Cuda || device.compute_capability < 80) return;
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    if (s->kind != StmtKind::Launch || s->loop != ir::LoopKind::GpuBlock) return s;
    return ir::with_body(s, {Copier(program, s).visit(s->body[0])});
  });
}

}  // namespace bromide::lower
