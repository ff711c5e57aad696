// ONNX models as Funcs. Dimensions are ONNX's axes in reverse: [N, C, H, W] is (x, y, c, n).
#pragma once

#include <bromide/pipeline.h>

#include <map>

namespace bromide {

struct NetworkOptions {
  /// Keeps weights and activations in f16, and sums in f32. Inputs and outputs keep their types.
  bool half = false;
  /// Values for the model's symbolic sizes, by name.
  std::map<std::string, int> sizes;
};

/// A Func, and its extent from 0 in each dimension.
struct SizedFunc {
  Func func;
  std::vector<Expr> sizes;
};

class Network {
 public:
  /// Throws FileError for a model that cannot be read. The other members throw CompileError for one
  /// that cannot be imported.
  static Network load(const std::string& path, const NetworkOptions& options = {});

  std::vector<std::string> input_names() const;
  std::vector<std::string> output_names() const;

  /// The model alone, with its inputs as the pipeline's.
  Pipeline pipeline() const;

  /// The model's outputs, computed from these Funcs. Sizes may be left out where the model fixes
  /// them. A Func may lack the last dimensions, such as the batch, which then have an extent of 1.
  std::vector<SizedFunc> apply(const std::vector<SizedFunc>& inputs) const;
  /// The first output, for a model with one input.
  Func operator()(const Func& input, const std::vector<Expr>& sizes = {}) const {
    return apply({{input, sizes}})[0].func;
  }

 private:
  struct State;
  Network() = default;
  std::shared_ptr<const State> state_;
};

}  // namespace bromide
