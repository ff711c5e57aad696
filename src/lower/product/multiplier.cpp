#include "lower/product/multiplier.h"

#include <numeric>

#include "ir/build.h"
#include "ir/instruction.h"

namespace bromide::lower::product {
namespace {

using ir::Expr;
using ir::Instruction;
using ir::make_i32;
using ir::Stmt;
using Fragments = std::vector<Expr>;
using Statements = std::vector<Stmt>;

std::string operand_name(Type type) { return type.bits() == 32 ? "tf32" : type.name(); }

// Multiplies from registers, which are loaded one turn ahead, across the steps too.
class FromRegisters : public Multiplier {
 public:
  Stmt clear() override {
    Statements body;
    for (const Expr& sum : sums_) body.push_back(assign(sum, zero_of(sum.type())));
    return ir::make_block(body);
  }

  Stmt prepare(const Expr& slot) override {
    Statements body;
    for (const int side : {kRows, kColumns}) first_[side] = fetch(side, slot, 0, body);
    return ir::make_block(body);
  }

  Stmt step(const Expr& slot, const Expr& next, const Stmt& refill, const Stmt& advance) override {
    Statements body{refill};
    std::array<Fragments, 2> current = first_;
    for (int turn = 0; turn < turns_; ++turn) {
      const bool is_last = turn + 1 == turns_;
      if (is_last) body.push_back(advance);
      std::array<Fragments, 2> coming = current;
      for (const int side : {kRows, kColumns}) {
        if ((turn + 1) % turns_served(side) == 0)
          coming[side] = fetch(side, is_last ? next : slot, (turn + 1) % turns_, body);
      }
      multiply(current, turn, body);
      current = coming;
    }
    for (const int side : {kRows, kColumns}) {
      for (size_t i = 0; i < first_[side].size(); ++i)
        body.push_back(assign(first_[side][i], current[side][i]));
    }
    return ir::make_block(body);
  }

  Stmt finish() override { return ir::make_block({}); }

 protected:
  FromRegisters(Frame& frame, const Stagings& operands, int terms_in_turn)
      : frame_(frame),
        operands_(operands),
        extents_{frame.tiles.height / frame.tiles.down, frame.tiles.width / frame.tiles.across},
        corners_{frame.warp_down * extents_[kRows], frame.warp_across * extents_[kColumns]},
        turns_(frame.tiles.depth / frame.tiles.deep / terms_in_turn),
        first_term_(frame.warp_deep * (frame.tiles.depth / frame.tiles.deep)) {}

  virtual int turns_served(int side) const = 0;  // by one load of fragments
  virtual Fragments fragments(int side, const Expr& slot, int turn) const = 0;
  virtual void multiply(const std::array<Fragments, 2>& held, int turn, Statements& body) const = 0;

  Frame& frame_;
  const Stagings& operands_;
  const int extents_[2];  // of the warp's tile
  const Expr corners_[2];
  const int turns_;
  const Expr first_term_;
  std::vector<Expr> sums_;

 private:
  Fragments fetch(int side, const Expr& slot, int turn, Statements& body) {
    Fragments held;
    for (const Expr& value : fragments(side, slot, turn)) {
      held.push_back(frame_.variable(side == kRows ? "a" : "b", value.type()));
      body.push_back(assign(held.back(), value));
    }
    return held;
  }

  std::array<Fragments, 2> first_;
};

// Each thread has a grid of sums, and reads both operands by vectors.
class PlainCores final : public FromRegisters {
 public:
  PlainCores(Frame& frame, const Stagings& operands) : FromRegisters(frame, operands, 1) {
    lanes_[kColumns] = frame.tiles.lanes_across();
    lanes_[kRows] = schedule::kWarpThreads / lanes_[kColumns];
    // A wide load takes half the time if each four lanes form a square, sharing addresses in pairs.
    const Expr& lane = frame.lane;
    const int pairs = lanes_[kColumns] / 2;
    const bool is_square = lanes_[kRows] > 1 && pairs > 0;
    places_[kColumns] = is_square ? lane % 2 + lane / 4 % pairs * 2 : lane % lanes_[kColumns];
    places_[kRows] = is_square ? lane / 2 % 2 + lane / (4 * pairs) * 2 : lane / lanes_[kColumns];
    for (int i = 0; i < count(kRows) * count(kColumns); ++i)
      sums_.push_back(frame.variable("sum", frame.nest.sum_type));
  }

  std::vector<Sums> sums() const override {
    std::vector<Sums> all;
    for (int row = 0; row < count(kRows); ++row) {
      for (int column = 0; column < count(kColumns); column += run(kColumns)) {
        const auto first = sums_.begin() + (row * count(kColumns) + column);
        all.push_back({position(kRows, row), position(kColumns, column),
                       packed({first, first + run(kColumns)})});
      }
    }
    return all;
  }

 private:
  static constexpr int kVector = 4;

  int count(int side) const { return extents_[side] / lanes_[side]; }
  int run(int side) const {
    return operands_[side].is_stored_along_terms() ? 1 : std::gcd(count(side), kVector);
  }
  Expr position(int side, int i) const {
    return corners_[side] + (places_[side] + i / run(side) * lanes_[side]) * run(side) +
           i % run(side);
  }

  int turns_served(int side) const override {
    return operands_[side].is_stored_along_terms() ? kVector : 1;
  }

  Fragments fragments(int side, const Expr& slot, int turn) const override {
    Fragments vectors;
    for (int i = 0; i < count(side); i += run(side)) {
      vectors.push_back(operands_[side].element(slot, position(side, i), first_term_ + turn,
                                                run(side) * turns_served(side)));
    }
    return vectors;
  }

  // Going back and forth lets each operation reuse a register of the one before.
  void multiply(const std::array<Fragments, 2>& held, int turn, Statements& body) const override {
    const auto factor = [&](int side, int i) {
      return lane_of(held[side][i / run(side)], i % run(side) + turn % turns_served(side));
    };
    for (int row = 0; row < count(kRows); ++row) {
      for (int i = 0; i < count(kColumns); ++i) {
        const int column = row % 2 == 0 ? i : count(kColumns) - 1 - i;
        const Expr& sum = sums_[row * count(kColumns) + column];
        body.push_back(assign(sum, sum + factor(kRows, row) * factor(kColumns, column)));
      }
    }
  }

  int lanes_[2] = {};
  Expr places_[2];
};

constexpr int kMatrixRows = 16, kMatrixColumns = 8, kMatrixTermBytes = 32;

// Tensor cores leave each thread two neighbours in a row, and the two that lie 8 rows below.
void add_matrix(const Frame& frame, const Expr& row, const Expr& column,
                const std::array<Expr, 4>& values, std::vector<Sums>& all) {
  for (const int half : {0, 1}) {
    all.push_back({row + frame.lane / 4 + 8 * half, column + frame.lane % 4 * 2,
                   packed({values[2 * half], values[2 * half + 1]})});
  }
}

class WarpCores final : public FromRegisters {
 public:
  WarpCores(Frame& frame, const Stagings& operands)
      : FromRegisters(frame, operands, kMatrixTermBytes / operands[0].type().bytes()),
        columns_(extents_[kColumns] / kMatrixColumns) {
    for (int i = 0; i < extents_[kRows] / kMatrixRows * columns_; ++i)
      sums_.push_back(frame.variable("sums", Float(32, 4)));
  }

  std::vector<Sums> sums() const override {
    std::vector<Sums> all;
    for (int i = 0; i < std::ssize(sums_); ++i) {
      const Expr& sum = sums_[i];
      add_matrix(frame_, corners_[kRows] + i / columns_ * kMatrixRows,
                 corners_[kColumns] + i % columns_ * kMatrixColumns,
                 {lane_of(sum, 0), lane_of(sum, 1), lane_of(sum, 2), lane_of(sum, 3)}, all);
    }
    return all;
  }

 private:
  int turns_served(int /*side*/) const override { return 1; }

  // A fragment is 16 rows or columns of a turn's terms, in quarters.
  Fragments fragments(int side, const Expr& slot, int turn) const override {
    const Staging& operand = operands_[side];
    const int half = kMatrixTermBytes / 2 / operand.type().bytes();
    const Expr& lane = frame_.lane;
    const bool is_across = !operand.is_stored_along_terms();
    Fragments loaded;
    for (int first = 0; first < extents_[side]; first += kMatrixRows) {
      const auto in_quarter = [&](const Expr& quarter, const Expr& along_side, const Expr& term) {
        const Expr low = quarter % 2;
        const Expr high = quarter / 2;
        return operand.element(
            slot, corners_[side] + first + (side == kRows ? low : high) * 8 + along_side,
            first_term_ + 2 * half * turn + (side == kRows ? high : low) * half + term);
      };
      if (is_across && operand.type().bytes() == 4) {
        std::vector<Expr> words;
        for (int quarter = 0; quarter < 4; ++quarter) {
          words.push_back(ir::make(ir::Op::Reinterpret, UInt(32),
                                   {in_quarter(make_i32(quarter), lane / 4, lane % 4)}));
        }
        loaded.push_back(packed(words));
        continue;
      }
      const Expr zero = make_i32(0);
      const Expr row =
          in_quarter(lane / 8, is_across ? zero : lane % 8, is_across ? lane % 8 : zero);
      loaded.push_back(ir::make_instruction(Instruction::LoadMatrices, UInt(32, 4),
                                            {make_i32(is_across), ir::place_of(row)}));
    }
    return loaded;
  }

  void multiply(const std::array<Fragments, 2>& held, int /*turn*/,
                Statements& body) const override {
    for (int i = 0; i < std::ssize(sums_); ++i) {
      const int column = i % columns_;
      const Expr& pair = held[kColumns][column / 2];
      body.push_back(assign(
          sums_[i], ir::make_instruction(Instruction::MultiplyInWarp, Float(32, 4),
                                         {held[kRows][i / columns_], lane_of(pair, column % 2 * 2),
                                          lane_of(pair, column % 2 * 2 + 1), sums_[i]},
                                         operand_name(operands_[0].type()))));
    }
  }

  int columns_;
};

// The cores read both operands from shared memory, while the threads start the next copies.
class GroupCores final : public Multiplier {
 public:
  GroupCores(Frame& frame, const Stagings& operands, bool overlaps)
      : frame_(frame),
        operands_(operands),
        overlaps_(overlaps),
        columns_(frame.tiles.width / frame.tiles.across),
        strips_(frame.tiles.height / frame.tiles.down / kMatrixRows),
        top_(frame.warp_down / schedule::kGroupWarps * (strips_ * kGroupRows)),
        left_(frame.warp_across * columns_),
        sums_(frame.variable("sums", Float(32), frame.tiles.accumulators())->name) {}

  Stmt clear() override {
    Statements body;
    for (int i = 0; i < frame_.tiles.accumulators(); ++i)
      body.push_back(assign(sum(i), zero_of(Float(32))));
    body.push_back(release());
    return ir::make_block(body);
  }

  Stmt prepare(const Expr& /*slot*/) override { return ir::make_block({}); }

  Stmt step(const Expr& slot, const Expr& /*next*/, const Stmt& refill,
            const Stmt& advance) override {
    const int terms = frame_.tiles.depth / frame_.tiles.deep;
    Statements body{ir::perform(Instruction::BeginProducts)};
    for (int first = 0; first < terms; first += kMatrixTermBytes / 2) {
      const Expr term = frame_.warp_deep * terms + first;
      for (int strip = 0; strip < strips_; ++strip) {
        body.push_back(ir::perform(
            Instruction::MultiplyInGroup,
            {make_i32(columns_), make_i32(!operands_[kRows].is_stored_along_terms()),
             make_i32(!operands_[kColumns].is_stored_along_terms()),
             ir::place_of(sum(strip * columns_ / 2)),
             ir::place_of(operands_[kRows].element(slot, top_ + strip * kGroupRows, term)),
             ir::place_of(operands_[kColumns].element(slot, left_, term)),
             make_i32(frame_.tiles.depth * kPanelRow)},
            sums_, operand_name(operands_[0].type())));
      }
    }
    body.insert(body.end(),
                {ir::perform(Instruction::CommitProducts), refill,
                 ir::perform(Instruction::AwaitProducts, {make_i32(overlaps_)}), advance});
    return ir::make_block(body);
  }

  Stmt finish() override {
    return ir::make_block({ir::perform(Instruction::AwaitProducts, {make_i32(0)}), release()});
  }

  std::vector<Sums> sums() const override {
    std::vector<Sums> all;
    const Expr top = top_ + frame_.warp_down % schedule::kGroupWarps * kMatrixRows;
    for (int i = 0; i < frame_.tiles.accumulators(); i += 4) {
      add_matrix(frame_, top + 2 * i / columns_ * kGroupRows, left_ + 2 * i % columns_,
                 {sum(i), sum(i + 1), sum(i + 2), sum(i + 3)}, all);
    }
    return all;
  }

 private:
  static constexpr int kGroupRows = schedule::kGroupWarps * kMatrixRows;

  Expr sum(int i) const { return load(Float(32), sums_, make_i32(i)); }
  Stmt release() const {
    return ir::perform(Instruction::ReleaseSums,
                       {make_i32(frame_.tiles.accumulators()), ir::place_of(sum(0))}, sums_);
  }

  Frame& frame_;
  const Stagings& operands_;
  bool overlaps_;
  int columns_, strips_;
  Expr top_, left_;
  std::string sums_;
};

}  // namespace

std::unique_ptr<Multiplier> on_plain_cores(Frame& frame, const Stagings& operands) {
  return std::make_unique<PlainCores>(frame, operands);
}

std::unique_ptr<Multiplier> in_warps(Frame& frame, const Stagings& operands) {
  return std::make_unique<WarpCores>(frame, operands);
}

std::unique_ptr<Multiplier> in_groups(Frame& frame, const Stagings& operands, bool overlaps) {
  return std::make_unique<GroupCores>(frame, operands, overlaps);
}

}  // namespace bromide::lower::product
