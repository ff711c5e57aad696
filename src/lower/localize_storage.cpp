#include <numeric>

#include "ir/build.h"
#include "lower/accesses.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

struct Frame {
  std::string storage;
  std::vector<Expr> mins, extents;  // an Undef min makes a ring
  std::vector<int> order;
};

class Localizer {
 public:
  explicit Localizer(Program& program) : program_(program) {
    const ir::Pipeline& pipeline = program.pipeline;
    for (const ir::Input& input : pipeline.inputs)
      add_buffer(input.name, Storage::Kind::Input, {input.type});
    for (const ir::Constant& constant : pipeline.constants) {
      add_buffer(constant.name, Storage::Kind::Constant, {constant.type});
    }
    for (const ir::Output& output : pipeline.outputs) {
      add_buffer(output.func, Storage::Kind::Output, types_of(output.func));
    }
  }

  Stmt visit(const Stmt& original) {
    ir::ExprMap<Expr> memo;
    const Stmt s = ir::map_own_exprs(original, [&](const Expr& root) {
      return ir::rewrite(root, [&](const Expr& e) { return localize(e); }, memo);
    });
    if (s->kind == StmtKind::Realize) return realize(s);
    if (s->kind == StmtKind::For) return loop(s);
    if (s->kind != StmtKind::Provide)
      return ir::map_children(s, [&](const Stmt& child) { return visit(child); });
    const Frame& frame = frames_.at(s->name);
    ir::StmtNode node = *with_target(s, relative(frame, target_of(s)));
    node.name = frame.storage;
    return ir::make_stmt(std::move(node));
  }

 private:
  std::vector<Type> types_of(const std::string& func) const {
    std::vector<Type> types;
    for (const Expr& value : program_.pipeline.find_func(func)->stages[0].values)
      types.push_back(value.type());
    return types;
  }

  void add_buffer(const std::string& name, Storage::Kind kind, std::vector<Type> types) {
    Frame frame{.storage = name};
    for (const analysis::Interval& side : program_.box_of(name)) {
      frame.order.push_back(static_cast<int>(frame.mins.size()));
      frame.mins.push_back(side.lo);
      frame.extents.push_back(program_.simplify(side.hi - side.lo + 1));
    }
    program_.storage[name] = {kind, name, std::move(types), frame.extents};
    frames_[name] = std::move(frame);
  }

  // A marching window's corner moves with the loop, but its contents last through it.
  Stmt loop(const Stmt& s) {
    std::vector<Stmt> outer = std::exchange(windows_, {});
    Stmt result = ir::with_body(s, {visit(s->body[0])});
    for (const Stmt& window : std::exchange(windows_, std::move(outer)))
      result = ir::with_body(window, {result});
    return result;
  }

  Stmt realize(const Stmt& s) {
    const schedule::FuncSchedule& schedule = program_.scheduled.funcs.at(s->name);
    Frame frame{.storage = program_.fresh(s->name), .order = schedule.storage_order};
    for (size_t i = 0; i < s->exprs.size(); i += 2) {
      frame.mins.push_back(s->exprs[i]);
      frame.extents.push_back(s->exprs[i + 1]);
    }
    Storage storage{.label = s->name,
                    .types = types_of(s->name),
                    .memory = s->memory,
                    .outlives_kernels = schedule.compute.kind == schedule::Level::Kind::Root};
    for (const int d : frame.order) {
      const schedule::StorageDim& dim = schedule.storage[d];
      storage.extents.push_back(program_.simplify(
          ir::round_up(frame.extents[d] - dim.remainder, dim.alignment) + dim.remainder));
    }
    if (storage.outlives_kernels) {
      // An idle Func has a meaningless region, which must not be allocated.
      const Expr needed = ir::all_of(program_.regions.at(s->name).conditions);
      storage.needed = program_.simplify(needed);
    }
    ir::StmtNode node{.kind = StmtKind::Realize, .name = frame.storage, .label = s->name};
    program_.storage[frame.storage] = std::move(storage);
    const Frame outer = std::exchange(frames_[s->name], std::move(frame));
    node.body = {visit(s->body[0])};
    frames_[s->name] = outer;
    const Stmt result = ir::make_stmt(std::move(node));
    return s->carries ? windows_.emplace_back(result)->body[0] : result;
  }

  Expr localize(const Expr& e) {
    if (e.op() == Op::PromiseClamped) return e[0];
    if (e.op() != Op::Call) return e;
    const Frame& frame = frames_.at(e->name);
    return ir::make_call(e.type(), frame.storage, relative(frame, e->args),
                         static_cast<int>(e->index));
  }

  // The host's bounds are exact for integers, but a device may round floats otherwise.
  bool may_stray(const Expr& coordinate) const {
    return ir::any_node(coordinate, [&](const Expr& e) {
      if (e.op() == Op::Call) return program_.storage.at(e->name).kind >= Storage::Kind::Output;
      return e.type().is_float() || (e.op() == Op::Cast && e[0].type().bits() == 64);
    });
  }

  Coordinates relative(const Frame& frame, const Coordinates& absolute) {
    Coordinates result;
    for (const int d : frame.order) {
      const Expr& min = frame.mins[d];
      Expr position = program_.simplify(min.op() == Op::Undef ? absolute[d] % frame.extents[d]
                                                              : absolute[d] - min);
      if (may_stray(position)) position = clamp_into(program_, position, frame.extents[d]);
      result.push_back(position);
    }
    return result;
  }

  Program& program_;
  std::map<std::string, Frame> frames_;
  std::vector<Stmt> windows_;  // of the innermost loop
};

}  // namespace

void localize_storage(Program& program) {
  program.body = program.simplified(Localizer(program).visit(program.body));
}

}  // namespace bromide::lower
