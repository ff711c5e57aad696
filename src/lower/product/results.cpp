#include "lower/product/results.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/build.h"

namespace bromide::lower::product {

using ir::Expr;
using ir::make_i32;
using ir::Stmt;

namespace {

// A thread starts the loads of this many runs before it stores the first.
constexpr int kRunsTogether = 4;
constexpr int kMostRunsHeldThroughout = 2;
constexpr int kWidestRun = 8, kWidestSharedLoad = 4, kMostPlacedLoops = 4;

Stmt with_value(const Stmt& store, const Expr& address, const Expr& value) {
  ir::StmtNode node = *store;
  node.exprs = {address, value};
  return ir::make_stmt(std::move(node));
}

Stmt repeated(const Expr& counter, const Expr& count, const Stmt& body) {
  return ir::is_const(count, 1) ? ir::make_let(counter->name, make_i32(0), body)
                                : ir::make_for(counter->name, count, ir::LoopKind::Serial, body);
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

Expr Results::row_place(const Expr& row, int loop, int lanes) const {
  const Expr after = staged(make_i32(0), row, make_i32(frame_.tiles.width + loop), 1);
  return load(Int(32, lanes), places_, after[0]);
}

// Finding a row's coordinates takes divisions, which one thread can do for all.
Stmt Results::place_rows(const Expr& slice) const {
  const Line& line = frame_.sides[kRows];
  const int rows = frame_.tiles.height / slices_;
  std::vector<Stmt> body;
  for (int first = 0; first < rows && !places_.empty(); first += frame_.tiles.threads()) {
    const Expr row = frame_.thread + first;
    const Point point = line.point(frame_.simplify, frame_.side_tiles[kRows], slice * rows + row);
    std::vector<Expr> values(kMostPlacedLoops, make_i32(0));
    for (size_t i = 0; i < line.loops.size(); ++i) values[i] = point.at.at(line.loops[i].var->name);
    body.push_back(ir::make_if(frame_.simplify(ir::lt(row, make_i32(rows))),
                               assign(row_place(row, 0, 1), packed(values))));
  }
  return ir::make_block(body);
}

Point Results::row_point(const Expr& slice, const Expr& row) {
  const Line& line = frame_.sides[kRows];
  const int rows = frame_.tiles.height / slices_;
  Point point = line.point(frame_.simplify, frame_.side_tiles[kRows], slice * rows + row);
  point.conditions.push_back(ir::lt(row, make_i32(rows)));
  for (int i = 0; i < std::ssize(line.loops) && !places_.empty(); ++i) {
    Expr& position = point.at.at(line.loops[i].var->name);
    const Expr var = ir::make_var(frame_.program.fresh("place"));
    frame_.simplify.assume(var, frame_.simplify.range(position));
    coordinates_.emplace_back(
        var, lane_of(row_place(min(row, make_i32(rows - 1)), 0, kMostPlacedLoops), i));
    position = var;
  }
  return point;
}

Point Results::column_point(const Expr& index) const {
  const Expr column = index % (frame_.tiles.width / width_) * width_;
  Point point = frame_.sides[kColumns].point(frame_.simplify, frame_.side_tiles[kColumns],
                                             frame_.simplify(column));
  return point += frame_.batch;
}

Run Results::make_run(const Point& point) const {
  return {frame_, point, width_ > 1 ? frame_.sides[kColumns].loops[0].var : Expr(), width_, false};
}

// What does not depend on the row, such as a bias, serves all the runs of a thread.
Run Results::load_for_columns() const {
  Run run = make_run(column_point(frame_.thread));
  if (frame_.tiles.threads() % (frame_.tiles.width / width_) != 0 ||
      !frame_.nest.store_conditions.empty())
    return run;
  for (const Stmt& store : frame_.nest.stores) {
    for (const Expr& access : outer_loads(store->exprs[1])) {
      if (!uses_any(access, frame_.sides[kRows].loops)) run.values(access);
    }
  }
  return run;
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
  const bool is_early = slices_ == 1 && rounds <= kMostRunsHeldThroughout;
  const size_t row_loops = frame_.sides[kRows].loops.size();
  if (!is_early && row_loops > 1 && row_loops <= kMostPlacedLoops)
    places_ = frame_.shared_array("places", Int(32), 0);
  const int together = std::min(rounds, kRunsTogether);
  const Expr batches = make_i32((rounds + together - 1) / together);
  const Expr batch = frame_.varying("batch", batches);
  Run of_columns = load_for_columns();
  std::vector<Stmt> loads;
  std::vector<Stmt> stores;
  for (int round = 0; round < together; ++round) {
    const Expr index = simplify((batch * together + round) * tiles.threads() + frame_.thread);
    const Code run = store_run(slice, index, of_columns);
    loads.push_back(run.before_steps);
    stores.push_back(run.after_steps);
  }
  if (!is_early) stores.insert(stores.begin(), ir::make_block(std::exchange(loads, {})));
  Stmt runs = ir::make_block(stores);
  for (const auto& [var, value] : coordinates_) runs = ir::make_let(var->name, value, runs);
  // PoCL crashes on some loops with barriers that do not end in one.
  const Stmt body = ir::make_block(
      {ir::make_if(simplify(ir::eq(own_slice, slice)), ir::make_block(writes)), place_rows(slice),
       barrier(), repeated(batch, batches, runs), slices_ > 1 ? barrier() : ir::make_block({})});
  std::vector<Stmt> after{barrier(), repeated(slice, make_i32(slices_), body)};
  std::vector<Stmt>& first = is_early ? loads : after;
  first.insert(first.begin(), of_columns.loads());
  return {ir::make_block(loads), ir::make_block(after)};
}

Results::Code Results::store_run(const Expr& slice, const Expr& index, const Run& of_columns) {
  const schedule::ProductTiles& tiles = frame_.tiles;
  const Expr row = frame_.simplify(index / (tiles.width / width_));
  const Expr column = frame_.simplify(index % (tiles.width / width_) * width_);
  Point point = column_point(index);
  point += row_point(slice, row);
  point += {.conditions = frame_.nest.store_conditions};
  Run run = make_run(point);
  run.reuse(of_columns);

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
