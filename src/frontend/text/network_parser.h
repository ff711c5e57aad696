// Parses `a, b = network("model.onnx", source[sizes], ...)`, which writes a model's Funcs in.
#pragma once

#include "frontend/onnx/import.h"
#include "frontend/text/expression_parser.h"

namespace bromide::text {

class NetworkParser {
 public:
  /// `folder` holds the models; without one they are refused.
  NetworkParser(Tokens& tokens, Scope& scope, ExpressionParser& expressions,
                std::optional<std::string> folder, bool half)
      : tokens_(tokens),
        scope_(scope),
        expressions_(expressions),
        folder_(std::move(folder)),
        half_(half) {}

  bool at_statement();
  void statement();

 private:
  network::Source source();
  void add(ir::Pipeline imported, const Token& place);

  Tokens& tokens_;
  Scope& scope_;
  ExpressionParser& expressions_;
  std::optional<std::string> folder_;
  bool half_;
};

}  // namespace bromide::text
