#include <set>

#include "ir/build.h"
#include "lower/async_stages.h"
#include "lower/cut_strips.h"
#include "lower/extract_kernel.h"
#include "lower/host_code.h"
#include "lower/passes.h"
#include "support/check.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Stmt;
using ir::StmtKind;
using Kind = rt::Step::Kind;
using Steps = std::vector<rt::Step>;

std::set<std::string> buffers_used(const Stmt& s) {
  std::set<std::string> names;
  ir::for_each_stmt(s, [&](const Stmt& inner) {
    if (inner->kind == StmtKind::Store) names.insert(inner->name);
  });
  ir::for_each_node(ir::all_exprs(s), [&](const Expr& e) {
    if (e.op() == ir::Op::Load) names.insert(e->name);
  });
  return names;
}

// A device's compiler unrolls each short loop without regard to the others, and can take minutes.
bool has_many_loops(const ir::Kernel& kernel) {
  constexpr int kMostLoopsToUnroll = 32;
  int loops = 0;
  ir::for_each_stmt(kernel.body,
                    [&](const Stmt& s) { loops += s->is_loop(ir::LoopKind::Serial) ? 1 : 0; });
  return loops > kMostLoopsToUnroll;
}

class PlanBuilder {
 public:
  explicit PlanBuilder(Program& program)
      : program_(program), code_(program.pipeline, program.host_values) {}

  Lowered run() {
    rt::Plan& plan = result_.plan;
    add_windows(program_, code_, plan);
    // A variant that does not suit the call must not get to complain about it.
    for (const bool assumptions : {true, false}) {
      for (const Check& check : program_.checks) {
        if (check.is_assumption == assumptions) add_check(check, plan.steps);
      }
    }
    add(program_.body, plan.steps);
    plan.slots = code_.slots();
    for (const auto& [name, position] : argument_positions(program_.pipeline)) {
      if (plan.layouts.size() <= static_cast<size_t>(position)) plan.layouts.resize(position + 1);
      const auto assumed = program_.options.buffers.find(name);
      if (assumed != program_.options.buffers.end())
        plan.layouts[position] = assumed->second.layout;
    }
    return std::move(result_);
  }

 private:
  void push(rt::Step step, Steps& steps) {
    if (auto code = code_.take_code(); !code.empty()) steps.push_back({.code = std::move(code)});
    steps.push_back(std::move(step));
  }

  void add_check(const Check& check, Steps& steps) {
    if (ir::is_const(check.condition, 1)) return;
    rt::Step step{.kind = check.is_assumption ? Kind::Assume : Kind::Check,
                  .value = code_.slot_of(check.condition),
                  .message = check.text};
    for (const Expr& detail : check.details) {
      step.details.push_back(code_.slot_of(detail));
      step.real_details.push_back(detail.type().is_float());
    }
    push(std::move(step), steps);
  }

  void add(const Stmt& s, Steps& steps) {
    switch (s->kind) {
      case StmtKind::Allocate:
      case StmtKind::Block: return add_sequence(s, steps);
      case StmtKind::Launch: return add_launch(s, steps);
      case StmtKind::For:
      case StmtKind::If: return add_control(s, steps);
      default: internal_error("the host's part holds a statement of a kernel");
    }
  }

  // A temporary lives from its first use to its last, so that the arena can be reused.
  void add_sequence(Stmt s, Steps& steps) {
    std::map<std::string, Stmt> waiting;
    for (; s->kind == StmtKind::Allocate; s = s->body[0]) waiting.emplace(s->name, s);
    const std::vector<Stmt> children = s->kind == StmtKind::Block ? s->body : std::vector{s};
    std::vector<std::set<std::string>> used(children.size());
    std::map<std::string, size_t> last_use;
    for (size_t i = 0; i < children.size() && !waiting.empty(); ++i) {
      used[i] = buffers_used(children[i]);
      std::erase_if(used[i], [&](const std::string& name) { return !waiting.contains(name); });
      for (const std::string& name : used[i]) last_use[name] = i;
    }
    for (size_t i = 0; i < children.size(); ++i) {
      for (const std::string& name : used[i]) {
        if (const auto first_use = waiting.extract(name)) add_allocation(first_use.mapped(), steps);
      }
      add(children[i], steps);
      for (const std::string& name : used[i]) {
        if (last_use.at(name) == i)
          push({.kind = Kind::Release, .index = program_.buffers.at(name).ref.index}, steps);
      }
    }
  }

  void assume_narrow(const Expr& count, const std::string& label, Steps& steps) {
    if (program_.options.wide_indices) return;
    Check narrow{
        .condition = program_.simplify(ir::le(count, ir::make_int(Int(64), kLargestNarrowBuffer))),
        .is_assumption = true};
    add_check(narrow << concat("'", label, "' is too large for 32-bit indices"), steps);
  }

  void add_allocation(const Stmt& s, Steps& steps) {
    assume_narrow(s->exprs[0], s->label, steps);
    const int index = program_.buffers.at(s->name).ref.index = result_.plan.temporaries++;
    const Expr bytes = program_.simplify(ir::round_up(s->exprs[0] * s->type.bytes(), 16));
    rt::Step step{.kind = Kind::Allocate,
                  .index = index,
                  .value = code_.slot_of(bytes),
                  .message = {s->label}};
    add_async_storage(program_, s->label, loops_entered_ > 0, step);
    push(std::move(step), steps);
  }

  // Whether the other branch is for calls whose tiles exceed shared memory.
  bool tests_fit(const Stmt& branch) const {
    Stmt first = branch->body[0];
    while (first->kind == StmtKind::Allocate) first = first->body[0];
    return first->kind == StmtKind::Launch && program_.launches_that_fit.contains(first->name);
  }

  void add_control(const Stmt& s, Steps& steps) {
    const bool loops = s->kind == StmtKind::For;
    rt::Step step{.kind = loops ? Kind::Loop : Kind::Branch, .value = code_.slot_of(s->exprs[0])};
    push({}, steps);
    loops_entered_ += loops;
    for (size_t i = 0; i < s->body.size(); ++i) {
      const size_t mark = code_.mark();
      if (loops) step.index = code_.bind_variable(s->name);
      const bool outside =
          std::exchange(in_last_resort_, in_last_resort_ || (i > 0 && tests_fit(s)));
      add(s->body[i], i == 0 ? step.body : step.otherwise);
      in_last_resort_ = outside;
      code_.forget_since(mark);
    }
    loops_entered_ -= loops;
    steps.back() = std::move(step);
  }

  rt::KernelArg argument(const ir::KernelParam& param, const Expr& scalar) {
    using Arg = rt::KernelArg::Kind;
    if (param.is_buffer) {
      const FlatBuffer& buffer = program_.buffers.at(param.name);
      const bool updates = param.is_read || buffer.keeps_contents;
      return {.kind = !param.is_written ? Arg::Read
                      : updates         ? Arg::Update
                                        : Arg::Write,
              .buffer = buffer.ref};
    }
    const bool wide = param.type.bits() == 64;
    return {
        .kind = param.type.is_float() ? (wide ? Arg::F64 : Arg::F32) : (wide ? Arg::I64 : Arg::I32),
        .value = code_.slot_of(scalar)};
  }

  int lane(const ir::Kernel& kernel) const {
    int lane = 0;
    for (const ir::KernelParam& param : kernel.params) {
      if (kernel.dialect != ir::Dialect::Cpu || !param.is_written) continue;
      lane = std::max(lane, lane_of(program_, program_.buffers.at(param.name).label));
    }
    return lane;
  }

  void add_launch(const Stmt& s, Steps& steps) {
    ExtractedKernel extracted = extract_kernel(program_, s);
    const ir::Kernel& kernel = extracted.kernel;
    extracted.kernel.compact =
        kernel.dialect != ir::Dialect::Cpu &&
        (program_.options.compact || in_last_resort_ || has_many_loops(kernel));
    rt::Step step{.kind = Kind::Launch, .index = static_cast<int>(result_.kernels.size())};
    for (size_t axis = 0; axis < s->exprs.size(); ++axis)
      step.grid[axis] = code_.slot_of(s->exprs[axis]);
    if (!kernel.shared.empty()) {
      const Expr& bytes = program_.shared_layouts.at(s->name).bytes;
      Check fits{.condition =
                     program_.simplify(ir::le(bytes, ir::make_int(Int(64), kLargestNarrowBuffer)))};
      add_check(
          fits << concat("computing '", kernel.label, "' takes ") << bytes
               << " bytes for each thread. Compute its producers at the root, or in smaller tiles.",
          steps);
      step.shared_bytes = code_.slot_of(bytes);
    }
    uint32_t textures = 0;
    for (size_t i = 0; i < kernel.params.size(); ++i) {
      step.args.push_back(argument(kernel.params[i], extracted.scalars[i]));
      if (kernel.params[i].is_texture) textures |= uint32_t{1} << i;
    }
    push(std::move(step), steps);
    result_.plan.kernels.push_back(
        {.label = kernel.label,
         .place = kernel.dialect == ir::Dialect::Cpu ? rt::Place::Host : rt::Place::Device,
         .threads = kernel.threads,
         .uses_shared = !kernel.shared.empty(),
         .lane = lane(kernel),
         .runs_in_parts = kernel.dialect == ir::Dialect::OpenCL,
         .textures = textures});
    result_.kernels.push_back(std::move(extracted.kernel));
  }

  Program& program_;
  HostCode code_;
  Lowered result_;
  int loops_entered_ = 0;
  bool in_last_resort_ = false;
};

}  // namespace

Lowered build_plan(Program& program) { return PlanBuilder(program).run(); }

}  // namespace bromide::lower
