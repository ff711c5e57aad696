// Parses chains of schedule calls into Directives, without knowing what most of them mean.
#pragma once

#include <map>
#include <unordered_set>

#include "frontend/text/expression_parser.h"
#include "ir/directive.h"

namespace bromide::text {

class DirectiveParser {
 public:
  DirectiveParser(Tokens& tokens, Scope& scope, ExpressionParser& expressions)
      : tokens_(tokens), scope_(scope), expressions_(expressions) {}

  /// [NAME =] FUNC.METHOD(...)...
  void statement();
  /// Moves `bound`, `set_estimate` and their like into the Funcs of the scope's pipeline.
  void extract_facts();
  ir::Schedule finish();

 private:
  void call(ir::Directive& next, const Token& method);
  void specialize(ir::Directive& next);
  std::string unnamed_result(const ir::Directive& directive);
  std::vector<ir::DirectiveArg> arguments(std::string_view closer);
  ir::DirectiveArg argument();
  std::optional<ir::DirectiveArg> name_argument();
  bool ends_argument(size_t ahead);

  Tokens& tokens_;
  Scope& scope_;
  ExpressionParser& expressions_;
  ir::Schedule schedule_;
  std::unordered_set<std::string> specializations_;
  std::map<std::string, std::string> unnamed_results_;
};

}  // namespace bromide::text
