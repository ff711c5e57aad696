// An ONNX model as plain values, so that one file alone depends on protobuf.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace bromide::network {

/// Leaves room for the axes that operators add on the way.
inline constexpr int kMaxTensorRank = 12;
inline constexpr int64_t kMaxElements = INT32_MAX;

/// A dense array whose last axis is fastest.
struct Data {
  Type type;
  std::vector<int64_t> dims;
  std::shared_ptr<const std::string> bytes;

  /// From constants of that type.
  static Data of(Type type, std::vector<int64_t> dims, const std::vector<ir::Expr>& elements);

  int64_t count() const;
  ir::Expr element(int64_t index) const;
  double real(int64_t index) const;
};

struct Attribute {
  std::vector<int64_t> integers;
  std::vector<double> reals;
  std::string text;
  std::optional<Data> tensor;
};

struct Node {
  std::string type;  // "Conv", or "com.example.Thing" outside the standard's domain
  std::string name;
  std::vector<std::string> inputs, outputs;  // an empty name leaves one out
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct Extent {
  std::optional<int64_t> value;
  std::string symbol;  // may be empty too
};

struct Input {
  std::string name;
  Type type;
  std::vector<Extent> dims;
};

struct Model {
  int opset = 0;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Data> constants;
  std::vector<Node> nodes;  // with the model's own functions written out
};

/// Whether this build has the ONNX library.
bool can_read_models();

/// These throw FileError. External data must lie within `folder`; without one it is refused.
Model parse_model(std::string_view bytes, const std::optional<std::string>& folder = {});
Model read_model(const std::string& path);
/// A serialised TensorProto, as in ONNX's test suites.
Data parse_tensor(std::string_view bytes);

/// The type that a TensorProto.DataType stands for. Throws CompileError if there is none.
Type type_from_code(int64_t code);

}  // namespace bromide::network
