// What may be reordered in an update.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/pipeline.h"

namespace bromide::analysis {

/// An update of the form f(args) = combine(f(args), terms), with an associative `combine`.
struct Reduction {
  std::vector<ir::Expr> terms;       // do not read f
  std::vector<ir::Expr> identities;  // leave the other operand as it is
  /// The operation of each tuple element if it is independent of the others, else Select.
  std::vector<ir::Op> ops;
  bool commutative = true;

  std::vector<ir::Expr> combine(const std::vector<ir::Expr>& so_far,
                                const std::vector<ir::Expr>& next) const;
  /// Whether regrouping can change the rounding of a result.
  bool rounds() const;

  // For a choice of the best tuple, as argmin makes: the element compared, and the direction.
  size_t key = 0;
  bool lowest_wins = true;
  bool last_wins = false;  // among equals
};

/// Undefined unless `op` is associative.
ir::Expr identity_of(ir::Op op, Type type);

/// Knows sums, products, minima, maxima, the bitwise and logical operations, tuples of those, and
/// the choice of a first or last best tuple.
std::optional<Reduction> as_reduction(const ir::Func& func, int stage);

/// Whether different values of this domain variable touch different elements of the Func.
bool is_independent(const ir::Func& func, int stage, const std::string& var);

/// How many of the domain's first variables are so while the rest, which are at least one, stand
/// still. A row of a dynamic program, which reads only other rows, gives 1.
size_t front_width(const ir::Func& func, int stage);

}  // namespace bromide::analysis
