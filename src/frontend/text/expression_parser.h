// Parses expressions, applying the typing rules as it goes.
#pragma once

#include "frontend/text/builtins.h"

namespace bromide::text {

class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, Scope& scope) : tokens_(tokens), scope_(scope) {}

  /// Afterwards its first token is to blame.
  Value value();
  ir::Expr expr() { return value().expr(); }
  /// Without Vars or Calls.
  ir::Expr uniform(std::string_view what);
  /// The same as an i32; undefined for `?`.
  ir::Expr optional_index(std::string_view what);
  /// A constant that `type` can hold; floats are rounded.
  ir::Expr constant(Type type);
  /// The rest of a list whose opening bracket has been taken.
  std::vector<Value> list(std::string_view closer);
  Type type();

  /// Refuses a shape that was asked of a dimension that an output turned out not to have.
  void check_output_shapes();

 private:
  struct ShapeUse {
    std::string output;
    int dimension;
    size_t offset;
  };

  Value binary(int lowest_precedence);
  Value unary();
  Value postfix();
  Value primary();
  Value name(const Token& token);
  Value call(const Token& token);
  Value typed_call(const Token& token);
  Value reduction(rules::Reduction kind, const Token& token);
  Value domain_member(const ir::Domain& domain);
  Value buffer_member(const Token& buffer, int rank);
  [[noreturn]] void fail_unknown_call(const Token& token);

  Tokens& tokens_;
  Scope& scope_;
  std::vector<ShapeUse> output_shapes_;
};

}  // namespace bromide::text
