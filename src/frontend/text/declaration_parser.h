// Parses the statements about a pipeline's arguments and constants.
#pragma once

#include <set>

#include "frontend/text/expression_parser.h"

namespace bromide::text {

class DeclarationParser {
 public:
  /// `folder` holds the `.npy` files of constants; without one they are refused.
  DeclarationParser(Tokens& tokens, Scope& scope, ExpressionParser& expressions,
                    std::optional<std::string> folder)
      : tokens_(tokens), scope_(scope), expressions_(expressions), folder_(std::move(folder)) {}

  // Each starts after its keyword.
  void input();
  void output();
  void param();
  void constant();
  void estimate();

  /// Whether the next statement is like `a.dim(0).set_stride(3)` or `k.set_range(0, 9)`.
  bool at_promises();
  void promises();

  /// Matches the outputs with their Funcs.
  void finish();

 private:
  std::vector<ir::BufferDim> shape(bool defines_sizes);
  ir::BufferDim dimension(bool defines_sizes);
  void elements(Type type, std::string& bytes);
  void param_promise(ir::Param& param, const Token& method);
  void dim_promise(ir::BufferDim& dim, const Token& method);
  void estimates_of(std::vector<ir::BufferDim>& dims);

  Tokens& tokens_;
  Scope& scope_;
  ExpressionParser& expressions_;
  std::optional<std::string> folder_;
  std::vector<size_t> output_offsets_;
  std::set<std::string> shaped_outputs_;
  std::set<std::string> estimated_sizes_;
};

}  // namespace bromide::text
