// The functions, operators and type names of the text form.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/rules/boundaries.h"
#include "frontend/rules/reductions.h"
#include "frontend/text/scope.h"

namespace bromide::text {

/// "u8"; also C++'s "uint8_t".
std::optional<Type> type_named(std::string_view name);
std::optional<rules::Reduction> reduction_named(std::string_view name);
std::optional<rules::Boundary> boundary_named(std::string_view name);
/// true, false, inf and nan.
std::optional<Value> constant_named(std::string_view name);

/// cast, saturating_cast, reinterpret and undef, whose first argument is a type.
bool takes_type(std::string_view name);

/// Every name with a meaning of its own in an expression, sorted.
const std::vector<std::string>& builtin_names();
bool is_builtin(std::string_view name);

/// Any built-in function but the reductions, the boundary conditions and those that take a type.
Value call_builtin(std::string_view name, const std::vector<Value>& args, Scope& scope);
/// As `rules::cast`, but a float literal is rounded only once.
ir::Expr cast_value(Type type, const Value& value);

struct BinaryOperator {
  std::string_view spelling;
  ir::Op op;
  int precedence;  // as in C++; higher binds tighter
  bool swapped = false;
};
const BinaryOperator* binary_operator(std::string_view spelling);
inline constexpr int kUnaryPrecedence = 11;

}  // namespace bromide::text
