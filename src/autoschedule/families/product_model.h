// Lists the tiles that a sum of products can have on a GPU, and predicts their times.
#pragma once

#include <vector>

#include "autoschedule/cost_model.h"
#include "schedule/product_tiles.h"
#include "support/function_ref.h"

namespace bromide::autoschedule {

/// A batch of matrix products, in numbers.
struct ProductShape {
  struct Operand {
    int64_t side = 1;  // its rows or columns
    int run = 1;       // the elements that one load can take
    bool runs_along_terms = false;
    bool is_bare = false;  // a load and nothing more, which can be copied asynchronously
  };
  Operand rows, columns;
  int64_t batch = 1, terms = 1;
  int element_bytes = 4;  // of operands in shared memory
  int result_bytes = 4;
  bool has_padding = false;
  bool has_plain_matrices = false;  // which the copy engine can fetch
  bool suits_tensor_cores = false;
};

struct ProductPlan {
  schedule::ProductTiles tiles;
  Prediction time;
  std::vector<double> measures;  // what the time was made from
};

/// Every one fits the device, whichever way the operands lie in memory.
void for_each_product_plan(const ProductShape& shape, const ir::DeviceProfile& device,
                           FunctionRef<void(const ProductPlan&)> visit);

double least_microseconds(const ProductShape& shape, const ir::DeviceProfile& device);

}  // namespace bromide::autoschedule
