// From the threads' sums to the Func's elements. The sums pass through shared memory, where the
// warps' parts are added and each thread takes whole runs of a row, whatever the cores left it.
#pragma once

#include "lower/product/multiplier.h"

namespace bromide::lower::product {

class Results {
 public:
  /// Widens the granule of the frame's columns to suit the stores.
  Results(Frame& frame, int64_t operand_bytes);

  int64_t shared_bytes() const { return frame_.tiles.result_bytes(slices_); }

  struct Code {
    ir::Stmt before_steps;  // loads that a small tile can afford to hold throughout
    ir::Stmt after_steps;
  };
  Code store(const std::vector<Sums>& sums);

 private:
  ir::Expr staged(const ir::Expr& part, const ir::Expr& row, const ir::Expr& column,
                  int lanes) const;
  Code store_run(const ir::Expr& slice, const ir::Expr& index);

  Frame& frame_;
  int slices_;
  int width_ = 1;
  std::string array_;
};

}  // namespace bromide::lower::product
