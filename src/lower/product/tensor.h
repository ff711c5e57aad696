// An operand that the copy engine of capability 90 can fetch a box at a time: a plain array of up
// to three dimensions, which a map in global memory describes to it.
#pragma once

#include <optional>

#include "lower/product/frame.h"

namespace bromide::lower::product {

struct Tensor {
  ir::Expr corner;  // the Load of its first element
  /// Along neighbours in memory, across them, and along the batch, whose variable may be undefined.
  std::array<Loop, 3> loops;
  std::array<ir::Expr, 2> strides;  // of the last two
  int box_rows = 0;
  std::string map;  // a temporary of the plan
};

/// `along` has the loop with a stride of 1, and `across` the operand's other one.
std::optional<Tensor> as_tensor(Frame& frame, const Operand& operand, const Line& along,
                                const Line& across);

/// `launch` after a kernel that writes the maps. The engine cannot walk backwards, so calls with
/// such strides get `otherwise`.
ir::Stmt with_tensor_maps(Program& program, const std::vector<Tensor>& tensors,
                          const ir::Stmt& launch, const ir::Stmt& otherwise);

}  // namespace bromide::lower::product
