#include "lower/product/results.h"

#include <algorithm>
#include <numeric>

#include "ir/build.h"
#include "lower/product/run.h"

namespace bromide::lower::product {

using ir::Expr;
using ir::make_i32;
using ir::Stmt;

namespace {

// A thread starts the loads of this many runs before it stores the first.
constexpr int kRunsTogether = 4;
constexpr int kMostRunsHeldThroughout = 2;
constexpr int kWidestRun = 8, kWidestSharedLoad = 4;

Stmt with_value(const Stmt& store, const Expr& address, const Expr& value) {
  ir::StmtNode node = *store;
  node.exprs = {address, value};
  return ir::make_stmt(std::move(node));
}

}  // namespace

Results::Results(Frame& frame, int64_t operand_bytes)
    : frame_(frame),
      slices_(frame.tiles.slices(operand_bytes, frame.program.options.device.max_shared_bytes)) {
  Line& columns = frame.sides[kColumns];
  if (columns.loops.empty()) return;
  const auto& [var, extent] = columns.loops[0];
  if (!hold_first(frame.simplify, frame.nest.store_conditions, var)) return;
  width_ = std::gcd(kWidestRun, columns.tile);
  for (const Stmt& store : frame.nest.stores) {
    width_ = std::clamp(run_length(frame.program, store->name, store->exprs[0], var), 1, width_);
  }
  const int each = columns.tile * frame.tiles.height / frame.tiles.threads();
  while (width_ > std::max(each, 2)) width_ /= 2;
  const int64_t points = ir::as_int(extent).value_or(0);
  while (columns.loops.size() > 1 && points % width_ != 0 && points < 3 * width_) width_ /= 2;
  columns.granule = std::lcm(columns.granule, width_);
}

Expr Results::staged(const Expr& part, const Expr& row, const Expr& column, int lanes) const {
  const schedule::ProductTiles& tiles = frame_.tiles;
  const Expr line = part * (tiles.height / slices_) + row;
  return load(frame_.nest.sum_type.with_lanes(lanes), array_,
              frame_.simplify(line * (tiles.width + schedule::kResultPadding) + column));
}

Results::Code Results::store(const std::vector<Sums>& sums) {
  const schedule::ProductTiles& tiles = frame_.tiles;
  analysis::Simplifier& simplify = frame_.simplify;
  array_ = frame_.shared_array("results", frame_.nest.sum_type, 0);
  const int rows = tiles.height / slices_;
  const Expr slice = frame_.varying("slice", make_i32(slices_));
  const Expr own_slice = simplify(frame_.warp_down / (tiles.down / slices_));
  std::vector<Stmt> writes;
  for (const auto& [row, column, values] : sums)
    writes.push_back(assign(staged(frame_.warp_deep, row - own_slice * rows, column, 1), values));

  const int rounds = (rows * tiles.width / width_ + tiles.threads() - 1) / tiles.threads();
  const int together = std::min(rounds, kRunsTogether);
  const Expr batches = make_i32((rounds + together - 1) / together);
  const Expr batch = frame_.varying("batch", batches);
  std::vector<Stmt> loads;
  std::vector<Stmt> stores;
  for (int round = 0; round < together; ++round) {
    const Code run =
        store_run(slice, simplify((batch * together + round) * tiles.threads() + frame_.thread));
    loads.push_back(run.before_steps);
    stores.push_back(run.after_steps);
  }
  const bool is_early = slices_ == 1 && rounds <= kMostRunsHeldThroughout;
  if (!is_early) stores.insert(stores.begin(), ir::make_block(loads));
  const auto repeated = [](const Expr& counter, const Expr& count, const Stmt& body) {
    return ir::is_const(count, 1) ? ir::make_let(counter->name, make_i32(0), body)
                                  : ir::make_for(counter->name, count, ir::LoopKind::Serial, body);
  };
  // PoCL crashes on some loops with barriers that do not end in one.
  const Stmt body =
      ir::make_block({ir::make_if(simplify(ir::eq(own_slice, slice)), ir::make_block(writes)),
                      barrier(), repeated(batch, batches, ir::make_block(stores)),
                      slices_ > 1 ? barrier() : ir::make_block({})});
  return {ir::make_block(is_early ? loads : std::vector<Stmt>()),
          ir::make_block({barrier(), repeated(slice, make_i32(slices_), body)})};
}

Results::Code Results::store_run(const Expr& slice, const Expr& index) {
  analysis::Simplifier& simplify = frame_.simplify;
  const schedule::ProductTiles& tiles = frame_.tiles;
  const int rows = tiles.height / slices_;
  const Expr row = simplify(index / (tiles.width / width_));
  const Expr column = simplify(index % (tiles.width / width_) * width_);
  const Line& columns = frame_.sides[kColumns];
  Point point = columns.point(simplify, frame_.side_tiles[kColumns], column);
  point += frame_.sides[kRows].point(simplify, frame_.side_tiles[kRows], slice * rows + row);
  point += frame_.batch;
  point += {.conditions = frame_.nest.store_conditions};
  point.conditions.push_back(ir::lt(row, make_i32(rows)));
  Run run(frame_, point, width_ > 1 ? columns.loops[0].var : Expr(), width_, false);

  std::vector<Expr> totals(width_);
  const int piece = std::min(width_, kWidestSharedLoad);
  for (int part = 0; part < tiles.deep; ++part) {
    for (int lane = 0; lane < width_; ++lane) {
      const Expr sum =
          lane_of(staged(make_i32(part), row, column + lane / piece * piece, piece), lane % piece);
      totals[lane] = part == 0 ? sum : totals[lane] + sum;
    }
  }
  std::vector<Stmt> whole;
  std::vector<Stmt> partial;
  for (const Stmt& store : frame_.nest.stores) {
    std::vector<Expr> values = run.values(store->exprs[1]);
    for (int lane = 0; lane < width_; ++lane) {
      values[lane] = ir::substitute(values[lane], {{frame_.nest.sum->name, totals[lane]}});
      if (lane + 1 == width_ || run.is_whole()) continue;
      partial.push_back(ir::make_if(
          run.exists(lane), with_value(store, run.at(store->exprs[0], lane), values[lane])));
    }
    whole.push_back(with_value(store, run.at(store->exprs[0], 0), packed(values)));
  }
  return {run.loads(),
          ir::make_if(run.exists(width_ - 1), ir::make_block(whole), ir::make_block(partial))};
}

}  // namespace bromide::lower::product
