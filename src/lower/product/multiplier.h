// The arithmetic of one step, on plain cores or on tensor cores.
#pragma once

#include <memory>

#include "lower/product/staging.h"

namespace bromide::lower::product {

using Stagings = std::array<Staging, 2>;

/// Some of a thread's sums: one, or a vector of neighbours in a row of the block's tile.
struct Sums {
  ir::Expr row, column, values;
};

class Multiplier {
 public:
  virtual ~Multiplier() = default;

  /// Sets the sums to zero.
  virtual ir::Stmt clear() = 0;
  /// Fills the registers that the first step starts from, if it needs any.
  virtual ir::Stmt prepare(const ir::Expr& slot) = 0;
  /// Adds the terms in `slot`. It runs `refill`, which overwrites a slot that is finished with, and
  /// later `advance`, after which the slot `next` can be read.
  virtual ir::Stmt step(const ir::Expr& slot, const ir::Expr& next, const ir::Stmt& refill,
                        const ir::Stmt& advance) = 0;
  /// After the last step.
  virtual ir::Stmt finish() = 0;
  virtual std::vector<Sums> sums() const = 0;
};

std::unique_ptr<Multiplier> on_plain_cores(Frame& frame, const Stagings& operands);
std::unique_ptr<Multiplier> in_warps(Frame& frame, const Stagings& operands);
/// With `overlaps`, a step's products still read their slot during the next step.
std::unique_ptr<Multiplier> in_groups(Frame& frame, const Stagings& operands, bool overlaps);

}  // namespace bromide::lower::product
