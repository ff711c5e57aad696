// From the threads' sums to the Func's elements. The sums pass through shared memory, where the
// warps' parts are added and each thread takes whole runs of a row, whatever the cores left it.
#pragma once

#include "lower/product/multiplier.h"
#include "lower/product/run.h"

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
  ir::Expr row_place(const ir::Expr& row, int loop, int lanes) const;
  ir::Stmt place_rows(const ir::Expr& slice) const;
  Point row_point(const ir::Expr& slice, const ir::Expr& row);
  Point column_point(const ir::Expr& index) const;
  Run make_run(const Point& point) const;
  Run load_for_columns() const;
  Code store_run(const ir::Expr& slice, const ir::Expr& index, const Run& of_columns);

  Frame& frame_;
  int slices_;
  int width_ = 1;
  std::string array_;
  /// If set, the padding of each row of `array_` holds the row's coordinates under this name.
  std::string places_;
  std::vector<std::pair<ir::Expr, ir::Expr>> coordinates_;  // the variables that read them
};

}  // namespace bromide::lower::product
