// Spells expressions so that the parser builds the very same nodes from them.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "ir/directive.h"
#include "ir/pipeline.h"
#include "ir/visit.h"

namespace bromide::text {

/// In backquotes, unless it is a plain word without a meaning of its own.
std::string print_name(std::string_view name);
/// The number alone, without the cast that would give it its type.
std::string print_number(const ir::Expr& constant);

class ExpressionPrinter {
 public:
  ExpressionPrinter(const ir::Pipeline& pipeline, const ir::Schedule& schedule);

  /// Starts a statement, and gives the `let` lines that must precede it: one for each part of
  /// `roots` that is shared or deeply nested.
  std::string lets_for(std::span<const ir::Expr> roots, const ir::Domain& domain = {});
  /// One of those roots; "?" for an undefined one.
  std::string operator()(const ir::Expr& root) const;
  /// A Name of a directive.
  std::string name_argument(const std::string& name) const;

 private:
  struct Spelling {
    std::string text;
    int precedence = 0;
    int nesting = 0;
  };

  void reserve_names(const std::vector<ir::DirectiveArg>& args);
  Spelling spell(const ir::Expr& e) const;
  std::string spell_operation(const ir::Expr& e) const;
  std::string spell_var(const std::string& name) const;
  std::string operand(const ir::Expr& e, int precedence) const;
  std::string binary_operand(const ir::Expr& e, int side, int precedence) const;
  std::string arguments(std::span<const ir::Expr> args) const;

  std::set<std::string> declared_;  // the pipeline's one namespace
  std::set<std::string> values_;    // the names that a directive would not take for a Name
  std::set<std::string> taken_;     // what a let may not be called
  std::set<std::string> tuples_;
  std::map<std::string, std::string> domain_vars_;
  ir::ExprMap<Spelling> spellings_;
  int lets_ = 0;
};

}  // namespace bromide::text
