#include "lower/thread_ownership.h"

#include <algorithm>

#include "ir/build.h"
#include "lower/accesses.h"

namespace bromide::lower {
namespace {

using analysis::Linear;
using analysis::Range;
using ir::Expr;
using ir::Stmt;

class Ownership {
 public:
  Ownership(Program& program, const Stmt& realize, int block_size)
      : program_(program),
        simplify_(program.simplify),
        name_(realize->name),
        block_size_(block_size) {}

  bool holds = true;
  std::vector<Range> offsets;  // of each dimension, from the thread's own position

  // With `shift`, replaces each access by its offset less the lowest.
  Stmt visit(const Stmt& s, bool shift) {
    if (!s->is_loop(ir::LoopKind::GpuThread)) {
      for (const Expr& e : s->exprs) holds = holds && !e->reads_memory;
      return ir::map_children(s, [&](const Stmt& child) { return visit(child, shift); });
    }
    const std::vector<Stmt> loops = peel_loops(s, ir::LoopKind::GpuThread).loops;
    return map_accesses(s, name_, [&](const Coordinates& at) {
      Coordinates own = own_part(at, loops);
      for (size_t d = 0; shift && d < own.size(); ++d) own[d] = simplify_(own[d] - offsets[d].lo);
      return shift ? own : at;
    });
  }

 private:
  // Names the threads of every phase alike, which is right only if the phases have one shape.
  ir::Bindings common_names(const std::vector<Stmt>& loops) {
    std::vector<Expr> extents;
    int64_t threads = 1;
    for (const Stmt& loop : loops) {
      extents.push_back(loop->exprs[0]);
      threads =
          std::min<int64_t>(threads * ir::as_int(loop->exprs[0]).value_or(INT32_MAX), INT32_MAX);
    }
    if (threads_.empty()) {
      extents_ = extents;
      for (const Expr& extent : extents) threads_.push_back(program_.counter("thread", extent));
    }
    holds = holds && extents == extents_ && threads <= block_size_;
    ir::Bindings names;
    for (size_t i = 0; holds && i < loops.size(); ++i) names[loops[i]->name] = threads_[i];
    return names;
  }

  Coordinates own_part(const Coordinates& at, const std::vector<Stmt>& loops) {
    ir::Substitution rename(common_names(loops));
    Coordinates own;
    std::vector<Expr> positions;
    offsets.resize(at.size(), {Range::kHighest, Range::kLowest});
    for (size_t d = 0; d < at.size(); ++d) {
      Linear position;
      Linear offset = simplify_.linear(simplify_(rename(at[d])));
      std::erase_if(offset.terms, [&](const Linear::Term& term) {
        if (!depends_on_thread(term.atom)) return false;
        position.terms.push_back(term);
        return true;
      });
      for (const Linear::Term& term : position.terms) holds = holds && is_own_digit(term, offset);
      const Range range = simplify_.range(offset);
      holds = holds && range.bounded();
      offsets[d] = {std::min(offsets[d].lo, range.lo), std::max(offsets[d].hi, range.hi)};
      own.push_back(offset.to_expr());
      positions.push_back(position.to_expr());
    }
    if (!positions_) positions_ = positions;
    holds = holds && positions == *positions_;
    // Threads that share a position would each need the others' stores.
    for (const Expr& thread : threads_) {
      bool separates = ir::is_const(simplify_(thread), 0);
      for (const Expr& position : positions)
        separates = separates || ir::uses_var(position, thread->name);
      holds = holds && separates;
    }
    return own;
  }

  bool depends_on_thread(const Expr& atom) {
    bool on_thread = false;
    bool on_other = atom->reads_memory;
    ir::for_each_node(atom, [&](const Expr& e) {
      if (e.op() != ir::Op::Var) return;
      (std::find(threads_.begin(), threads_.end(), e) != threads_.end() ? on_thread : on_other) =
          true;
    });
    holds = holds && !(on_thread && on_other);
    return on_thread;
  }

  // The offset must stay clear of the digit that the thread's position fills.
  bool is_own_digit(const Linear::Term& digit, Linear offset) {
    const Range values = simplify_.range(digit.atom);
    if (digit.scale <= 0 || !values.within(0, block_size_)) return false;
    const int64_t period = digit.scale * (values.hi + 1);
    std::erase_if(offset.terms, [&](const Linear::Term& term) { return term.scale % period == 0; });
    offset.constant = (offset.constant % period + period) % period;
    return simplify_.range(offset).within(0, digit.scale - 1);
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  std::string name_;
  int block_size_;
  std::vector<Expr> extents_, threads_;
  std::optional<std::vector<Expr>> positions_;
};

}  // namespace

Stmt divide_among_threads(Program& program, const Stmt& realize, int block_size,
                          int64_t most_bytes) {
  Ownership ownership(program, realize, block_size);
  ownership.visit(realize->body[0], false);
  if (!ownership.holds) return nullptr;
  Storage share = program.storage.at(realize->name);
  for (size_t d = 0; d < ownership.offsets.size(); ++d) {
    share.extents[d] = ir::make_i32(ownership.offsets[d].hi - ownership.offsets[d].lo + 1);
  }
  if (constant_bytes(share).value_or(INT64_MAX) > most_bytes) return nullptr;
  share.memory = ir::Memory::Private;
  program.storage.at(realize->name) = share;
  return ir::with_body(realize, {ownership.visit(realize->body[0], true)});
}

}  // namespace bromide::lower
