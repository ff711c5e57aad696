// The typing rules of the language's operators and casts. Each function checks its operands,
// converts them as the language says and builds the node; a mistake is a CompileError. Nothing is
// simplified, except that a cast of a constant is a constant.
#pragma once

#include <cstdint>
#include <utility>

#include "ir/expr.h"

namespace bromide::rules {

struct Operand {
  Operand(ir::Expr value, bool literal = false) : expr(std::move(value)), is_literal(literal) {}
  static Operand literal(int value) { return {ir::make_i32(value), true}; }

  ir::Expr expr;
  /// An integer written without a type. It takes the other operand's, and must fit it.
  bool is_literal;
};

/// Refuses the types that no value can have, such as Int(7), handles and vectors.
void check_value_type(Type type);
/// Refuses what cannot be computed with: an undefined Expr, text and handles.
void check_operand(const ir::Expr& e);

/// The constant that a small expression of constants comes to; undefined for any other.
ir::Expr constant_of(const ir::Expr& e);
/// Whether `type` holds the value of the constant exactly.
bool represents(Type type, const ir::Expr& constant);
ir::Expr lowest_of(Type type);
ir::Expr highest_of(Type type);

ir::Expr cast(Type type, const ir::Expr& e);
ir::Expr saturating_cast(Type type, const ir::Expr& e);
ir::Expr reinterpret(Type type, const ir::Expr& e);
/// Undefined unless every value of `e` is known to survive.
ir::Expr lossless_cast(Type type, const ir::Expr& e);
/// A coordinate or size: narrow integers widen to i32 and other types are refused.
ir::Expr as_index(const ir::Expr& e, std::string_view what);

/// Both operands in their common type.
std::pair<ir::Expr, ir::Expr> promote(const Operand& a, const Operand& b);

/// Neg, Not or BitNot.
ir::Expr unary(ir::Op op, const ir::Expr& a);
/// Arithmetic, Min, Max, comparisons, And, Or, the bitwise operations and shifts.
ir::Expr binary(ir::Op op, const Operand& a, const Operand& b);

}  // namespace bromide::rules
