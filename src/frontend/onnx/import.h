// From an ONNX model to ordinary Funcs. Dimensions are ONNX's axes in reverse, as with NumPy.
#pragma once

#include <bromide/error.h>

#include <functional>

#include "frontend/onnx/model.h"
#include "ir/pipeline.h"

namespace bromide::network {

/// A Func or buffer of a surrounding pipeline that feeds one of the model's inputs.
struct Source {
  std::string name;
  Type type;
  /// One for each of its dimensions, which may lack the model's last ones: those then have an
  /// extent of 1. An undefined one is the model's.
  std::vector<ir::Expr> extents;
};

struct Options {
  /// Keeps weights and activations in f16, and sums in f32. Inputs and outputs keep their types.
  bool half = false;
  /// Values for symbolic sizes.
  std::map<std::string, int64_t> sizes;

  /// If any, there is one for each input, and the pipeline has no inputs of its own.
  std::vector<Source> sources;
  /// In place of the first outputs' own names; the other outputs are then left out.
  std::vector<std::string> output_names;
  /// Starts the names of the Funcs and constants.
  std::string prefix;
  std::function<bool(const std::string&)> is_taken;

  /// Operations to spend on folding constants. What is left over runs with the network.
  double most_folding = 1e9;
};

/// An operator needs the values of this tensor, which are known only when the network runs.
class NeedsConstant : public CompileError {
 public:
  NeedsConstant(const std::string& message, std::string name)
      : CompileError(message), tensor(std::move(name)) {}
  std::string tensor;
};

/// Throws CompileError.
ir::Pipeline import(const Model& model, const Options& options = {});
/// The same, with the file's name in messages. `model` was read from it.
ir::Pipeline import(const Model& model, const std::string& path, const Options& options);

/// The names of the inputs' open sizes.
std::vector<std::string> symbolic_sizes(const Model& model);
/// Whether the path ends in `.onnx`.
bool is_model_path(const std::string& path);
/// Sorted.
std::vector<std::string> supported_operators();

}  // namespace bromide::network
