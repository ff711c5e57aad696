// A kernel's plain loops, read as a batch of matrix products.
//
//   for batch, row, column:
//     sum = start
//     for term: sum += operands[kRows](batch, row, term) * operands[kColumns](batch, column, term)
//     stores(sum)
//
// Each of the four axes is any number of loops, so a convolution is such a product too.
#pragma once

#include <array>

#include "lower/program.h"

namespace bromide::lower::product {

struct Loop {
  ir::Expr var, extent;
};
/// Innermost first.
using Axis = std::vector<Loop>;

inline constexpr int kRows = 0, kColumns = 1;

struct Operand {
  Axis side;  // the loops that only it uses
  /// It is `value` where all the conditions hold, and zero elsewhere.
  ir::Expr value;
  std::vector<ir::Expr> conditions;
};

struct Nest {
  Axis batch, terms;
  std::array<Operand, 2> operands;
  Type sum_type;
  /// Their values are in terms of the Var `sum`, which is the sum of the products alone.
  std::vector<ir::Stmt> stores;
  ir::Expr sum;
  std::vector<ir::Expr> store_conditions;
};

/// Throws CompileError, with the reason, if the Launch has another form.
Nest read_nest(Program& program, const ir::Stmt& launch);

bool uses_any(const ir::Expr& e, const Axis& axis);

/// The loads in `e` that are not part of another's address.
std::vector<ir::Expr> outer_loads(const ir::Expr& e);

/// How many elements one aligned access can take along `var`, from a multiple of that many: 0 if
/// they are not neighbours in memory.
int run_length(Program& program, const std::string& buffer, const ir::Expr& address,
               const ir::Expr& var);

/// For an integer comparison, what is at most zero if and only if it holds. Else undefined.
ir::Expr excess_of(analysis::Simplifier& simplify, const ir::Expr& condition);

}  // namespace bromide::lower::product
