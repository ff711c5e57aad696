#include <bromide/error.h>

#include <algorithm>

#include "analysis/sum_of_products.h"
#include "ir/build.h"
#include "ir/instruction.h"
#include "lower/passes.h"
#include "lower/product/results.h"
#include "support/text.h"

namespace bromide::lower {
namespace product {
namespace {

using ir::Expr;
using ir::Instruction;
using ir::make_i32;
using ir::Stmt;

// Narrows the operands to suit. What a device or the types do not allow falls to the next best.
Cores choose_cores(Frame& frame) {
  if (frame.tiles.core_warps == 0 || !frame.has_capability(80) || frame.nest.sum_type != Float(32))
    return Cores::Plain;
  auto& [rows, columns] = frame.nest.operands;
  for (const Type narrow : {Float(16), BFloat(16)}) {
    const Expr a = analysis::as_narrow_float(rows.value, narrow);
    const Expr b = analysis::as_narrow_float(columns.value, narrow);
    if (!a || !b) continue;
    rows.value = a;
    columns.value = b;
    const bool has_groups = frame.program.options.device.compute_capability == 90;
    return frame.tiles.core_warps > 1 && has_groups ? Cores::Group : Cores::Warp;
  }
  return frame.program.options.precision >= ir::Precision::Tf32 ? Cores::Warp : Cores::Plain;
}

class ProductKernel {
 public:
  ProductKernel(Program& program, const Stmt& launch, bool may_use_boxes)
      : launch_(launch),
        frame_(program, launch),
        cores_(choose_cores(frame_)),
        operands_{Staging(frame_, kRows, cores_, may_use_boxes),
                  Staging(frame_, kColumns, cores_, may_use_boxes)} {}

  std::vector<Tensor> tensors() const {
    std::vector<Tensor> all;
    for (const Staging& operand : operands_) {
      if (operand.tensor()) all.push_back(*operand.tensor());
    }
    return all;
  }

  Stmt build() {
    plan_ring();
    const int64_t row_bytes = slots_ * operands_[kRows].slot_bytes();
    const int64_t operand_bytes = row_bytes + slots_ * operands_[kColumns].slot_bytes();
    operands_[kRows].allocate(0);
    operands_[kColumns].allocate(row_bytes);
    Results results(frame_, operand_bytes);
    int64_t bytes = std::max(operand_bytes, results.shared_bytes());
    std::vector<Stmt> body;
    for (Staging& operand : operands_) {
      if (!operand.tensor()) continue;
      body.push_back(operand.allocate_signals(bytes, slots_));
      bytes += int64_t{8} * slots_;
    }
    if (!body.empty()) body.push_back(barrier());
    check_fits(bytes);

    ir::StmtNode launch = *launch_;
    launch.block_size = frame_.tiles.threads();
    launch.exprs = {frame_.place_block()};
    const auto multiplier = cores_ == Cores::Plain  ? on_plain_cores(frame_, operands_)
                            : cores_ == Cores::Warp ? in_warps(frame_, operands_)
                                                    : in_groups(frame_, operands_, overlaps_);
    const Results::Code stores = results.store(multiplier->sums());
    body.insert(body.end(), {take_steps(*multiplier, stores.before_steps), stores.after_steps});
    launch.body = {frame_.declared(ir::make_block(body))};
    frame_.program.shared_layouts[launch.name] = {frame_.shared, ir::make_int(Int(64), bytes)};
    return ir::make_stmt(std::move(launch));
  }

 private:
  void plan_ring() {
    Line& terms = frame_.terms;
    // Then no thread divides by an extent that only the call knows.
    const int64_t first = terms.loops.empty() ? 0 : ir::as_int(terms.loops[0].extent).value_or(0);
    if (first % terms.tile == 0) terms.granule = terms.tile;
    steps_ = frame_.simplify(terms.tile_count());
    const int stages = frame_.tiles.stages;
    const int64_t known = ir::as_int(steps_).value_or(INT32_MAX);
    refills_ = known > stages;
    slots_ = static_cast<int>(std::clamp<int64_t>(known, 1, stages));
    overlaps_ = cores_ == Cores::Group && (stages > 2 || !refills_);
    ahead_ = !refills_ ? slots_ : slots_ - (overlaps_ ? 2 : 1);
  }

  void check_fits(int64_t bytes) const {
    const int64_t limit = frame_.program.options.device.max_shared_bytes;
    if (bytes <= limit) return;
    throw CompileError(concat("the product '", frame_.label, "' takes ", bytes,
                              " bytes of shared memory for each block, and the device allows ",
                              limit, ". Use a smaller tile, or fewer product_stages()."));
  }

  Stmt if_asynchronous(const Stmt& s) const {
    const bool any = operands_[kRows].is_asynchronous() || operands_[kColumns].is_asynchronous();
    return any ? s : ir::make_block({});
  }

  Stmt await_copies(int batches) const {
    return if_asynchronous(ir::perform(Instruction::AwaitCopies, {make_i32(batches)}));
  }

  // After this, all threads can read the operands of `step`.
  Stmt await_step(const Expr& step) {
    std::vector<Stmt> boxes;
    for (const Staging& operand : operands_) {
      if (operand.tensor())
        boxes.push_back(operand.await_boxes(frame_.simplify(step % slots_), step / slots_));
    }
    const bool publishes = cores_ == Cores::Group && boxes.size() < operands_.size();
    return ir::make_block(
        {await_copies(ahead_ - 1),
         ir::make_if(frame_.simplify(ir::lt(step, steps_)), ir::make_block(boxes)),
         publishes ? ir::perform(Instruction::PublishShared) : ir::make_block({}), barrier()});
  }

  // The copies run `ahead_` steps before the arithmetic. Those beyond the last step read nothing.
  Stmt take_steps(Multiplier& multiplier, const Stmt& early_loads) {
    analysis::Simplifier& simplify = frame_.simplify;
    const Expr fetched = frame_.varying("fetched", refills_ ? steps_ + ahead_ : make_i32(ahead_));
    const Expr step = frame_.varying("step", steps_);
    std::vector<Stmt> starts;
    std::vector<Stmt> finishes;
    for (Staging& operand : operands_) {
      const Staging::Copy copy = operand.copy(simplify(fetched), simplify(fetched % slots_));
      starts.push_back(copy.start);
      finishes.push_back(copy.finish);
    }
    const Stmt commit = if_asynchronous(ir::perform(Instruction::CommitCopies));
    starts.push_back(commit);
    const Stmt start = ir::make_block(starts);
    const Stmt finish = ir::make_block(finishes);
    const Stmt meet = await_step(step + 1);
    const Stmt prepare = multiplier.prepare(make_i32(0));
    Stmt body = multiplier.step(simplify(step % slots_), simplify((step + 1) % slots_),
                                refills_ ? start : commit,
                                refills_ ? ir::make_block({finish, meet}) : meet);
    if (refills_) body = ir::make_let(fetched->name, step + ahead_, body);
    return ir::make_block({ir::make_for(fetched->name, make_i32(ahead_), ir::LoopKind::Unrolled,
                                        ir::make_block({start, finish})),
                           early_loads, multiplier.clear(), await_step(make_i32(0)), prepare,
                           ir::make_for(step->name, steps_, ir::LoopKind::Serial, body),
                           multiplier.finish(), await_copies(0)});
  }

  const Stmt& launch_;
  Frame frame_;
  Cores cores_;
  Stagings operands_;
  Expr steps_;
  int slots_ = 1, ahead_ = 1;
  bool refills_ = true;  // else the ring holds all the steps
  bool overlaps_ = false;
};

Stmt tiled(Program& program, const Stmt& launch) {
  ProductKernel kernel(program, launch,
                       program.scheduled.funcs.at(launch->label).product->has_bulk_copies);
  Stmt built = kernel.build();
  if (kernel.tensors().empty()) return built;
  ir::StmtNode second = *launch;
  second.name = program.fresh("kernel");
  const Stmt plain = ir::make_stmt(std::move(second));
  return with_tensor_maps(program, kernel.tensors(), built,
                          ProductKernel(program, plain, false).build());
}

}  // namespace
}  // namespace product

void tile_products(Program& program) {
  program.body = ir::rewrite_stmts(program.body, [&](const ir::Stmt& s) {
    const bool is_product = s->kind == ir::StmtKind::Launch && !s->label.empty();
    return is_product ? product::tiled(program, s) : s;
  });
}

}  // namespace bromide::lower
