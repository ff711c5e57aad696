#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/fit_shared.h"
#include "lower/passes.h"
#include "lower/thread_ownership.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Memory;
using ir::Stmt;
using ir::StmtKind;

constexpr int64_t kMostStackBytes = 4096;        // for each array of a CPU kernel
constexpr int64_t kMostPrivateBytes = 16 << 10;  // for each array of a GPU thread
constexpr int64_t kMostRegisterBytes = 512;      // taken unasked from what a block stores

class Chooser {
 public:
  Chooser(Program& program, const Stmt& launch) : program_(program), launch_(launch) {}

  Stmt run() {
    const bool is_product = !launch_->label.empty();
    Stmt body = visit(launch_->body[0], is_product);
    if (thread_)
      body = ir::make_let(thread_->name, ir::make_symbol(ir::Op::Thread, Int(32), ""), body);
    if (block_) body = ir::make_let(block_->name, block_position(), body);
    for (const Stmt& realize : around_block_) body = ir::with_body(realize, {body});
    Stmt result = ir::with_body(launch_, {body});
    for (const Stmt& realize : around_launch_) result = ir::with_body(realize, {result});
    return result;
  }

  int64_t shared_bytes() const { return shared_bytes_; }

 private:
  Stmt visit(const Stmt& s, bool in_thread) {
    const auto descend = [&](const Stmt& parent) {
      return ir::map_children(parent, [&](const Stmt& child) {
        return visit(child, in_thread || s->is_loop(ir::LoopKind::GpuThread));
      });
    };
    if (s->kind != StmtKind::Realize) return descend(s);
    Storage& storage = program_.storage.at(s->name);
    if (storage.is_in_lanes) return descend(s);
    const Memory asked = storage.memory;
    const int64_t bytes = constant_bytes(storage).value_or(INT64_MAX);
    if (launch_->loop != ir::LoopKind::GpuBlock) {
      storage.memory = bytes <= kMostStackBytes ? Memory::Private : Memory::Shared;
      return descend(s);
    }
    // An element chosen by data cannot be a register, and shared memory beats the alternative.
    if (in_thread && asked == Memory::Auto && bytes <= kMostRegisterBytes && is_scattered_to(s) &&
        reserve_shared(bytes * launch_->block_size, storage)) {
      return descend(in_slices(s, true, true));
    }
    if (in_thread && asked != Memory::Global && asked != Memory::Shared &&
        bytes <= kMostPrivateBytes) {
      storage.memory = Memory::Private;
      return descend(s);
    }
    if (in_thread) return descend(in_slices(s, asked == Memory::Shared, true));
    if (asked == Memory::Auto || asked == Memory::Private) {
      const int64_t most = asked == Memory::Auto ? kMostRegisterBytes : 16 * kMostPrivateBytes;
      if (const Stmt divided = divide_among_threads(program_, s, launch_->block_size, most))
        return descend(divided);
    }
    const bool fits = asked != Memory::Global && reserve_shared(bytes, storage);
    if (asked == Memory::Global || (asked != Memory::Shared && !fits))
      return descend(in_slices(s, false, false));
    storage.memory = Memory::Shared;
    return descend(s);
  }

  bool reserve_shared(int64_t bytes, const Storage& storage) {
    const int64_t padding = 16 * std::ssize(storage.types);
    const bool fits = bytes <= program_.options.device.max_shared_bytes - shared_bytes_ - padding;
    if (fits) shared_bytes_ += bytes + padding;
    return fits;
  }

  static bool is_scattered_to(const Stmt& realize) {
    return ir::any_stmt(realize, [&](const Stmt& s) {
      for (int d = 0; s->kind == StmtKind::Provide && s->name == realize->name && d < s->rank;
           ++d) {
        if (s->exprs[d]->reads_memory) return true;
      }
      return false;
    });
  }

  Expr blocks() const {
    Expr count = ir::make_i32(1);
    for (const Expr& side : launch_->exprs) count = count * max(side, ir::make_i32(0));
    return program_.simplify(count);
  }

  Expr block_position() const {
    Expr position = ir::make_i32(0);
    for (size_t axis = launch_->exprs.size(); axis-- > 0;) {
      const Expr along =
          ir::make_symbol(ir::Op::Thread, Int(32), "", static_cast<int64_t>(axis) + 1);
      position =
          axis + 1 == launch_->exprs.size() ? along : position * launch_->exprs[axis] + along;
    }
    return position;
  }

  // Gives each thread or block its own slice of an array that is realized further out. The thread
  // is the innermost dimension, so that a warp's accesses are neighbours. Returns a Block.
  Stmt in_slices(const Stmt& realize, bool shared, bool per_thread) {
    Storage& storage = program_.storage.at(realize->name);
    const Expr threads = ir::make_i32(launch_->block_size);
    if (per_thread && !thread_) thread_ = program_.counter("thread", threads);
    if (!shared && !block_) block_ = program_.counter("block", blocks());
    const auto extended = [&](std::vector<Expr> list, const Expr& thread, const Expr& block) {
      if (per_thread) list.insert(list.begin(), thread);
      if (!shared) list.push_back(block);
      return list;
    };
    storage.extents = extended(storage.extents, threads, blocks());
    storage.memory = shared ? Memory::Shared : Memory::Global;
    storage.outlives_kernels = !shared;
    (shared ? around_block_ : around_launch_).push_back(realize);
    const Stmt body = map_accesses(realize->body[0], realize->name, [&](const Coordinates& at) {
      return extended(at, thread_, block_);
    });
    return ir::make_stmt({.body = {body}});
  }

  Program& program_;
  const Stmt& launch_;
  Expr thread_, block_;
  int64_t shared_bytes_ = 0;
  std::vector<Stmt> around_block_, around_launch_;
};

}  // namespace

void choose_memory(Program& program) {
  for (auto& [name, storage] : program.storage) {
    if (storage.outlives_kernels) storage.memory = Memory::Global;
  }
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    if (s->kind != StmtKind::Launch) return s;
    const auto version = version_in_shared_memory(program, s);
    if (!version) return Chooser(program, s).run();
    Chooser chooser(program, version->launch);
    const Stmt in_shared = chooser.run();
    program.launches_that_fit.insert(version->launch->name);
    const Expr room = ir::make_int(Int(64), program.options.device.max_shared_bytes);
    return ir::make_if(program.simplify(ir::le(version->bytes + chooser.shared_bytes(), room)),
                       in_shared, Chooser(program, s).run());
  });
}

}  // namespace bromide::lower
