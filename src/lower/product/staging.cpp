#include "lower/product/staging.h"

#include <algorithm>
#include <numeric>

#include "ir/build.h"
#include "ir/instruction.h"
#include "lower/product/run.h"

namespace bromide::lower::product {

using ir::Expr;
using ir::make_i32;
using ir::Stmt;

namespace {
constexpr int kVectorBytes = 16, kBankVectors = 8;
}  // namespace

Staging::Staging(Frame& frame, int side, Cores cores, bool may_use_boxes)
    : frame_(frame), side_(side), operand_(frame.nest.operands[side]), cores_(cores) {
  const int along_terms = run_along(frame.terms);
  const int along_side = run_along(frame.sides[side]);
  is_read_along_terms_ = along_terms > along_side || frame.sides[side].loops.empty();
  width_ = std::max(is_read_along_terms_ ? along_terms : along_side, 1);
  // A copy's address is worked out even where the element does not exist.
  const bool may_copy = frame.has_capability(80) && operand_.value.op() == ir::Op::Load &&
                        !operand_.value[0]->reads_memory;
  const bool transposes =
      is_read_along_terms_ && cores == Cores::Plain && (frame.tiles.transposes || width_ == 1);
  is_stored_along_terms_ = is_read_along_terms_ && !transposes;
  // Registers hold only one step, so a longer ring is filled an element at a time.
  if (transposes && may_copy && frame.tiles.stages > 2) width_ = 1;
  is_asynchronous_ = may_copy && width_ * type().bytes() >= 4 && (!transposes || width_ == 1);
  layout_ = choose_layout();
  Line& along = is_read_along_terms_ ? frame.terms : frame.sides[side];
  along.granule = std::lcm(along.granule, width_);
  if (may_use_boxes && cores == Cores::Group && is_asynchronous_ && width_ == 8) {
    tensor_ =
        as_tensor(frame, operand_, along, is_read_along_terms_ ? frame.sides[side] : frame.terms);
    is_asynchronous_ = !tensor_;
  }
}

// 0 if no load runs along the line.
int Staging::run_along(const Line& line) const {
  if (line.loops.empty()) return 0;
  const auto& [var, extent] = line.loops[0];
  int longest = 0;
  for (const Expr& access : outer_loads(operand_.value))
    longest = std::max(longest, run_length(frame_.program, access->name, access[0], var));
  if (longest == 0) return 0;
  if (!hold_first(frame_.simplify, operand_.conditions, var)) return 1;
  int width = std::gcd(std::gcd(longest, line.tile), kVectorBytes / type().bytes());
  // Padding a short loop to whole runs would waste the cores' time.
  const int64_t points = ir::as_int(extent).value_or(0);
  while (line.loops.size() > 1 && points % width != 0 && points < 3 * width) width /= 2;
  return width;
}

// Reading a vector from each of eight rows takes one cycle only if they are in different banks. For
// that, the vectors of a row trade places, or else rows lie an odd number of vectors apart. Padding
// is the second choice, as it slows the copies.
Staging::Layout Staging::choose_layout() const {
  const int row = is_stored_along_terms_ ? frame_.terms.tile : frame_.sides[side_].tile;
  const int vector = kVectorBytes / type().bytes();
  const auto padded = [&](int unit) { return Layout{((row + unit - 1) / unit | 1) * unit}; };
  if (type().bytes() == 4 && !is_stored_along_terms_) {
    if (cores_ == Cores::Warp) return padded(2 * vector);
    return is_read_along_terms_ || row % vector != 0 ? padded(vector) : Layout{row};
  }
  const int vectors = row / vector;
  if (vectors % kBankVectors == 0) return {row, kBankVectors};
  return kBankVectors % vectors == 0 ? Layout{row, vectors} : padded(vector);
}

int64_t Staging::slot_bytes() const {
  const int rows = is_stored_along_terms_ ? frame_.sides[side_].tile : frame_.terms.tile;
  return int64_t{rows} * layout_.pitch * type().bytes();
}

void Staging::allocate(int64_t offset_bytes) {
  ring_ = frame_.shared_array(side_ == kRows ? "rows" : "columns", type(), offset_bytes);
}

Expr Staging::offset(const Expr& slot, const Expr& along_side, const Expr& term,
                     bool is_written) const {
  const Expr& row = is_stored_along_terms_ ? along_side : term;
  const Expr& column = is_stored_along_terms_ ? term : along_side;
  const int64_t elements = slot_bytes() / type().bytes();
  const int vector = kVectorBytes / type().bytes();
  const int span = layout_.swizzled * vector;
  Expr piece = column % span / vector;
  if (layout_.swizzled > 1 && (is_written || cores_ != Cores::Group)) {
    piece =
        ir::binary(ir::Op::BitXor, piece, row % kBankVectors / (kBankVectors / layout_.swizzled));
  }
  const Expr start = cores_ == Cores::Group
                         ? (column / span * (elements / layout_.pitch) + row) * span
                         : row * layout_.pitch + column / span * span;
  const Expr within = layout_.swizzled > 1 ? start + piece * vector + column % vector
                                           : row * layout_.pitch + column;
  return frame_.hoisted(frame_.simplify(slot * elements + within));
}

Expr Staging::element(const Expr& slot, const Expr& along_side, const Expr& term, int lanes) const {
  return load(type().with_lanes(lanes), ring_, offset(slot, along_side, term, false));
}

Stmt Staging::allocate_signals(int64_t offset_bytes, int slots) {
  signals_ = frame_.shared_array("signals", UInt(64), offset_bytes);
  return ir::perform(ir::Instruction::PrepareSignals,
                     {ir::place_of(load(UInt(64), signals_, make_i32(0))), make_i32(slots),
                      ir::place_of(load(UInt(32), tensor_->map, make_i32(0)))});
}

Stmt Staging::await_boxes(const Expr& slot, const Expr& round) const {
  return ir::perform(ir::Instruction::AwaitBoxes,
                     {ir::place_of(load(UInt(64), signals_, slot)), frame_.simplify(round % 2)},
                     ring_);
}

Stmt Staging::start_boxes(const Expr& step, const Expr& slot) const {
  const Expr zero = make_i32(0);
  const Line& side = frame_.sides[side_];
  const Expr first_term = frame_.simplify(step * frame_.terms.tile);
  const Expr first = frame_.simplify(frame_.side_tiles[side_] * side.tile);
  const Expr& batch = tensor_->loops[2].var;
  const Stmt start = ir::perform(
      ir::Instruction::StartBoxes,
      {make_i32(layout_.pitch / kPanelRow), make_i32(tensor_->box_rows),
       ir::place_of(element(slot, zero, zero)), ir::place_of(load(UInt(64), signals_, slot)),
       ir::place_of(load(UInt(32), tensor_->map, zero)), ir::place_of(tensor_->corner),
       is_read_along_terms_ ? first_term : first, is_read_along_terms_ ? first : first_term,
       batch ? frame_.hoisted(frame_.batch.at.at(batch->name)) : zero},
      ring_);
  return ir::make_if(frame_.simplify(ir::lt(step, frame_.terms.tile_count())), start);
}

Staging::Copy Staging::copy(const Expr& step, const Expr& slot) {
  if (tensor_) return {start_boxes(step, slot), ir::make_block({})};
  const int threads = frame_.tiles.threads();
  const int runs = frame_.sides[side_].tile * frame_.terms.tile / width_;
  std::vector<Stmt> starts;
  std::vector<Stmt> finishes;
  for (int first = 0; first < runs; first += threads) {
    const Expr index = frame_.thread + first;
    const Expr has_work = frame_.simplify(ir::lt(index, make_i32(runs)));
    const Copy part = copy_run(step, slot, index);
    starts.push_back(ir::make_if(has_work, part.start));
    finishes.push_back(ir::make_if(has_work, part.finish));
  }
  return {ir::make_block(starts), ir::make_block(finishes)};
}

Staging::Copy Staging::copy_run(const Expr& step, const Expr& slot, const Expr& index) {
  analysis::Simplifier& simplify = frame_.simplify;
  const Line& side = frame_.sides[side_];
  const Line& line = is_read_along_terms_ ? frame_.terms : side;
  const Expr along = simplify(index % (line.tile / width_) * width_);
  const Expr across = simplify(index / (line.tile / width_));
  const Expr& along_side = is_read_along_terms_ ? across : along;
  const Expr& term = is_read_along_terms_ ? along : across;
  const Expr var = width_ > 1 ? line.loops[0].var : Expr();

  Point point = side.point(simplify, frame_.side_tiles[side_], along_side);
  // What lies beyond the last row or column reaches no result, so a run need not stop there.
  if (operand_.value.op() == ir::Op::Load) {
    for (Expr& condition : point.conditions) condition = ir::substitute(condition, point.at);
  }
  point += frame_.terms.point(simplify, step, term);
  point += frame_.batch;
  point += {.conditions = operand_.conditions};
  Run run(frame_, point, var, width_, true);

  const Expr& value = operand_.value;
  const int bytes = width_ * type().bytes();
  const Expr target = load(type(), ring_, offset(slot, along_side, term, true));
  if (is_asynchronous_) {
    return {ir::perform(ir::Instruction::StartCopy,
                        {make_i32(bytes), ir::place_of(target),
                         ir::place_of(load(type(), value->name, run.at(value[0], 0))),
                         run.count(type().bytes())},
                        ring_),
            ir::make_block({})};
  }
  const bool keeps_runs = is_read_along_terms_ == is_stored_along_terms_ || width_ == 1;
  std::vector<Expr> lanes;
  Stmt start;
  if (value.op() == ir::Op::Load && run.is_whole()) {
    const Type bits = type().bytes() == 4 ? type().with_lanes(width_)
                      : bytes < 4         ? UInt(16)
                                          : UInt(32, bytes / 4);
    const Expr held = frame_.variable("held", bits);
    start = ir::make_block(
        {assign(held, zero_of(bits)),
         ir::make_if(run.exists(0), assign(held, load(bits, value->name, run.at(value[0], 0))))});
    if (keeps_runs) return {start, assign(target, held)};
    for (int lane = 0; lane < width_; ++lane) lanes.push_back(lane_of(held, lane));
  } else {
    lanes = run.values(value);
    start = run.loads();
    for (int lane = 0; lane < width_; ++lane)
      lanes[lane] = ir::select(run.exists(lane), lanes[lane], zero_of(type()));
    if (keeps_runs) return {start, assign(target, packed(lanes))};
  }
  std::vector<Stmt> stores;
  for (int lane = 0; lane < width_; ++lane)
    stores.push_back(assign(element(slot, along_side, term + lane), lanes[lane]));
  return {start, ir::make_block(stores)};
}

}  // namespace bromide::lower::product
