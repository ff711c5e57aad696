#include <algorithm>
#include <set>

#include <bromide/error.h>

#include "ir/build.h"
#include "lower/passes.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;
using Names = std::set<std::string>;

struct Traffic {
  Names read, written;

  void add(const Traffic& other) {
    read.insert(other.read.begin(), other.read.end());
    written.insert(other.written.begin(), other.written.end());
  }
};

Traffic traffic_of(const Program& program, const Stmt& s) {
  Traffic traffic;
  const auto note = [&](Names& names, const std::string& name) {
    if (program.buffers.at(name).memory != ir::Memory::Private) names.insert(name);
  };
  ir::for_each_stmt(s, [&](const Stmt& inner) {
    if (inner->kind == StmtKind::Store) note(traffic.written, inner->name);
  });
  ir::for_each_node(ir::all_exprs(s), [&](const Expr& e) {
    if (e.op() == ir::Op::Load) note(traffic.read, e->name);
  });
  return traffic;
}

bool is_shared_array(const Stmt& s) {
  return s->kind == StmtKind::Allocate && s->memory == ir::Memory::Shared;
}

// Arrays whose lifetimes do not meet get the same bytes.
class Packer {
 public:
  struct Array {
    Stmt declaration;
    Expr bytes;
    int first = INT32_MAX, last = 0;
    int64_t offset = 0;
  };

  Packer(Program& program, const Stmt& launch)
      : program_(program), alignment_(launch->loop == ir::LoopKind::GpuBlock ? 16 : 64) {
    find_lifetimes(launch);
  }

  SharedLayout pack() {
    std::vector<Array*> order;
    for (auto& [name, array] : arrays_) order.push_back(&array);
    std::stable_sort(order.begin(), order.end(),
                     [](const Array* a, const Array* b) { return a->first < b->first; });
    SharedLayout layout;
    int64_t fixed_bytes = 0;
    for (Array* array : order) {
      if (!ir::as_int(array->bytes)) continue;
      while (const Array* other = first_obstacle(*array)) array->offset = end_of(*other);
      placed_.push_back(array);
      fixed_bytes = std::max(fixed_bytes, end_of(*array));
    }
    layout.bytes = ir::make_int(Int(64), fixed_bytes);
    for (const Array* array : order) {
      const bool is_fixed = ir::as_int(array->bytes).has_value();
      layout.arrays.push_back({array->declaration->name, array->declaration->type,
                               is_fixed ? ir::make_int(Int(64), array->offset) : layout.bytes});
      if (!is_fixed) layout.bytes = program_.simplify(layout.bytes + array->bytes);
    }
    return layout;
  }

  bool overlap(const std::string& a, const std::string& b) const {
    if (a == b) return true;
    const auto one = arrays_.find(a);
    const auto other = arrays_.find(b);
    return one != arrays_.end() && other != arrays_.end() &&
           share_bytes(one->second, other->second);
  }

 private:
  static int64_t end_of(const Array& array) {
    return array.offset + ir::as_int(array.bytes).value_or(0);
  }
  static bool share_bytes(const Array& a, const Array& b) {
    return a.offset < end_of(b) && b.offset < end_of(a);
  }

  const Array* first_obstacle(const Array& array) const {
    for (const Array* other : placed_) {
      if (other->first <= array.last && array.first <= other->last && share_bytes(array, *other))
        return other;
    }
    return nullptr;
  }

  // An array that is used in a loop inside its scope lives for all of that loop.
  void find_lifetimes(const Stmt& s) {
    const int first = ++clock_;
    if (is_shared_array(s)) {
      const Expr bytes = program_.simplify(ir::round_up(s->exprs[0] * s->type.bytes(), alignment_));
      arrays_.try_emplace(s->name, Array{s, bytes});
      in_scope_.insert(s->name);
    }
    const Names outer = in_scope_;
    for (const Stmt& child : s->body) {
      if (s->kind != StmtKind::For || ir::any_stmt(child, &is_shared_array)) find_lifetimes(child);
    }
    if (is_shared_array(s)) in_scope_.erase(s->name);
    if (outer.empty() ||
        (s->kind != StmtKind::For && s->kind != StmtKind::Store && s->kind != StmtKind::If))
      return;
    Traffic traffic = traffic_of(program_, s->kind == StmtKind::If ? ir::with_body(s, {}) : s);
    traffic.read.merge(traffic.written);
    for (const std::string& name : traffic.read) {
      if (!outer.contains(name)) continue;
      Array& array = arrays_.at(name);
      array.first = std::min(array.first, first);
      array.last = std::max(array.last, clock_);
    }
  }

  Program& program_;
  int64_t alignment_;
  std::map<std::string, Array> arrays_;
  std::vector<const Array*> placed_;
  Names in_scope_;
  int clock_ = 0;
};

// Both versions of a phase count as one, which keeps barriers out of branches.
bool is_one_phase(const Stmt& s) {
  if (s->kind != StmtKind::If) return s->is_loop(ir::LoopKind::GpuThread) || s->is_empty();
  return std::all_of(s->body.begin(), s->body.end(), is_one_phase);
}

// PoCL miscompiles barriers under a condition in a loop, so conditions move down to the phases.
Stmt with_guarded_phases(Program& program, const Stmt& s, const Expr& guard) {
  if (is_one_phase(s)) return ir::make_if(guard, s);
  if (s->kind == StmtKind::Block || (s->kind != StmtKind::If && ir::is_const(guard, 1)) ||
      (s->kind == StmtKind::For && ir::as_int(s->exprs[0]))) {
    return ir::map_children(
        s, [&](const Stmt& child) { return with_guarded_phases(program, child, guard); });
  }
  if (s->exprs.empty() || s->exprs[0]->reads_memory ||
      (s->kind != StmtKind::If && s->kind != StmtKind::For))
    return ir::make_if(guard, s);
  if (s->kind == StmtKind::For) {
    ir::StmtNode loop = *s;
    loop.exprs = {ir::select(guard, s->exprs[0], ir::make_i32(0))};
    loop.body = {with_guarded_phases(program, s->body[0], ir::make_bool(true))};
    return ir::make_stmt(std::move(loop));
  }
  std::vector<Stmt> branches;
  for (const Stmt& branch : s->body) {
    const Expr taken = branches.empty() ? s->exprs[0] : ir::negation(s->exprs[0]);
    branches.push_back(
        with_guarded_phases(program, branch, program.simplify(ir::both(guard, taken))));
  }
  return ir::make_block(branches);
}

class BarrierPlacer {
 public:
  BarrierPlacer(const Program& program, const Packer& packer)
      : program_(program), packer_(packer) {}

  Stmt visit(const Stmt& s) {
    if (is_one_phase(s)) return after_barrier_if_needed(s, traffic_of(program_, s));
    if (s->kind != StmtKind::For && s->kind != StmtKind::If) {
      return ir::map_children(s, [&](const Stmt& child) { return visit(child); });
    }
    // The body may be skipped, and a loop's first phase also follows its last.
    const Traffic before = unsynchronized_;
    const Traffic control = traffic_of(program_, ir::with_body(s, {}));
    if (conflicts(control)) return after_barrier_if_needed(s, control, true);
    unsynchronized_.add(control);
    if (s->kind == StmtKind::For) {
      visit(s->body[0]);
      unsynchronized_.add(before);
      unsynchronized_.add(control);
    }
    const Traffic at_entry = unsynchronized_;
    Traffic after = at_entry;
    const Stmt result = ir::map_children(s, [&](const Stmt& child) {
      unsynchronized_ = at_entry;
      Stmt branch = visit(child);
      after.add(unsynchronized_);
      return branch;
    });
    unsynchronized_ = after;
    return result;
  }

 private:
  bool meet(const Names& a, const Names& b) const {
    for (const std::string& one : a) {
      for (const std::string& other : b) {
        if (packer_.overlap(one, other)) return true;
      }
    }
    return false;
  }

  bool conflicts(const Traffic& next) const {
    return meet(unsynchronized_.written, next.read) ||
           meet(unsynchronized_.written, next.written) || meet(unsynchronized_.read, next.written);
  }

  Stmt after_barrier_if_needed(const Stmt& s, const Traffic& traffic, bool visit_again = false) {
    const bool waits = conflicts(traffic);
    if (waits) unsynchronized_ = {};
    const Stmt next = visit_again ? visit(s) : s;
    if (!visit_again) unsynchronized_.add(traffic);
    return waits ? ir::make_block({ir::make_stmt({.kind = StmtKind::Barrier}), next}) : next;
  }

  const Program& program_;
  const Packer& packer_;
  Traffic unsynchronized_;
};

void check_fits(Program& program, const SharedLayout& layout) {
  const int64_t limit = program.options.device.max_shared_bytes;
  const std::string names = join(layout.arrays, "', '", [&](const ir::SharedArray& array) {
    return program.buffers.at(array.name).label;
  });
  const std::string cure = concat(" bytes of shared memory for each block, and the device allows ",
                                  limit, ". Use smaller tiles, or store_in(MemoryType::Heap).");
  const auto bytes = ir::as_int(layout.bytes);
  if (bytes > limit) throw CompileError(concat("storing '", names, "' takes ", *bytes, cure));
  program.check(ir::le(layout.bytes, ir::make_int(Int(64), limit)))
      << concat("storing '", names, "' takes ") << layout.bytes << cure;
}

}  // namespace

void share_memory(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& launch) {
    if (launch->kind != StmtKind::Launch) return launch;
    Packer packer(program, launch);
    const SharedLayout& layout = program.shared_layouts[launch->name] = packer.pack();
    const Stmt bare = ir::rewrite_stmts(
        launch, [](const Stmt& s) { return is_shared_array(s) ? s->body[0] : s; });
    if (launch->loop != ir::LoopKind::GpuBlock) return bare;
    if (!program.launches_that_fit.contains(launch->name)) check_fits(program, layout);
    if (launch->block_size == 1) return bare;
    const bool is_opencl = program.options.device.dialect == ir::Dialect::OpenCL;
    return BarrierPlacer(program, packer)
        .visit(is_opencl ? with_guarded_phases(program, bare, ir::make_bool(true)) : bare);
  });
}

}  // namespace bromide::lower
