// What the names of a file mean so far, and the pipeline that its statements build.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontend/rules/operators.h"
#include "frontend/text/tokens.h"
#include "ir/pipeline.h"

namespace bromide::text {

/// What an expression in the text comes to: one value or a tuple.
struct Value {
  Value() = default;
  Value(ir::Expr e, bool literal = false) : elements{std::move(e)}, is_literal(literal) {}

  /// Both refuse a tuple.
  const ir::Expr& expr() const;
  rules::Operand operand() const { return {expr(), is_literal}; }
  /// The elements, each checked as `expr` checks it.
  std::vector<ir::Expr> tuple() const;

  std::vector<ir::Expr> elements;
  bool is_literal = false;
  /// A float literal before it was rounded to f32, so that f64(0.1) is exact.
  std::optional<double> real;
};

struct Symbol {
  enum class Kind : uint8_t { Let, Param, Size, Input, Constant, Func, Domain };
  Kind kind = Kind::Let;
  size_t index = 0;  // into the list of its kind
  Value value;       // Let, Param and Size
  bool quoted = false;
  bool used = false;  // Func: by another Func; Domain: by a definition
  int order = 0;      // when it was declared or last updated

  bool is_value() const { return kind <= Kind::Size; }
  bool is_callable() const { return kind >= Kind::Input && kind <= Kind::Func; }
};

/// "a parameter", "an input"
std::string_view noun_for(Symbol::Kind kind);

/// An input, a constant or a Func.
struct Callee {
  std::string name;
  int rank = 0;
  std::vector<Type> types;

  std::vector<ir::Expr> operator()(std::vector<ir::Expr> args) const;
};

class Scope {
 public:
  Scope() = default;
  /// For a schedule: the parameters, sizes, buffers and domains of a finished pipeline.
  explicit Scope(const ir::Pipeline& finished);

  ir::Pipeline pipeline;

  Symbol* find(std::string_view name);
  Symbol& declare(const Token& name, Symbol::Kind kind, size_t index = 0, Value value = {});
  std::vector<std::string> names() const;
  /// "sum$1", "sum$2" and so on.
  std::string fresh_name(std::string_view stem);
  /// The value of a let, parameter or size.
  Value value_of(std::string_view name, Symbol& symbol);
  Callee callee(const Symbol& symbol) const;

  /// A later domain may take the name of an earlier one.
  void declare_domain(const Token& name, ir::Domain domain);
  ir::Domain& domain(const Symbol& symbol) { return domains_[symbol.index]; }
  const ir::Domain* domain_of(const ir::Expr& var) const;

  void add_func(const Token& name, ir::Func func);
  /// Notes what the newest stage of the Func uses.
  void finish_stage(Symbol& func);
  void declare_output(const Token& name, ir::Output output);
  ir::Output* find_output(std::string_view name);
  /// Puts producers before consumers. No name can be looked up afterwards.
  void sort_funcs();

  /// Counts towards kMaxOperations.
  void charge(size_t operations);
  void charge(std::span<const ir::Expr> roots);

  int64_t next_random_site = 0;

 private:
  std::map<std::string, Symbol, std::less<>> symbols_;
  std::deque<ir::Domain> domains_;
  std::map<std::string, size_t, std::less<>> domain_of_var_;
  std::map<std::string, size_t, std::less<>> outputs_;
  std::map<std::string, int, std::less<>> stem_counts_;
  int clock_ = 0;
  int last_redeclaration_ = 0;
  size_t operations_ = 0;
};

}  // namespace bromide::text
