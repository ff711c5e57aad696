// Weights are put into the layout and the type that kernels read once, when the model is imported.
#pragma once

#include "frontend/onnx/tensor.h"
#include "ir/pipeline.h"

namespace bromide::network {

struct Packing {
  std::string name;
  Data source;
  Order order;  // without the axes of extent 1
  Type type;
  /// If any: the source is cut into this many equal runs, and each is multiplied by its own.
  std::vector<double> scales;
};

/// Shares the source's bytes where nothing changes. Throws CompileError if f16 cannot hold a value.
std::vector<ir::Constant> pack(const std::vector<const Packing*>& packings);

}  // namespace bromide::network
