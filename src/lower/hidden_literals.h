// NVIDIA's assembler gets some minima and maxima wrong. A GPU kernel breaks each pattern by taking
// one of its literals as a parameter.
//   - It turns a clamp of a float to 0 and 1 into a form that maps NaN to 0.
//   - From capability 90 it makes one instruction of `max(min(a, b), 0)`, and then answers whether
//     that equals a or b by which of them was the less.
//   - It also makes one of `min(min(-a, b), c)`, and loses the sign. The compiler ahead of it
//     writes such terms itself, to count the iterations of a loop.
#pragma once

#include "ir/stmt.h"
#include "ir/visit.h"

namespace bromide::lower {

class HiddenLiterals {
 public:
  /// `is_read` says whether the kernel loads from an array.
  HiddenLiterals(const ir::Stmt& kernel, FunctionRef<bool(const std::string&)> is_read);

  /// Whether `operand` of `e` must not be a literal.
  bool hides(const ir::Expr& e, const ir::Expr& operand) const;
  /// Whether a Neg must be written as a difference from a hidden zero.
  bool hides_negation(const ir::Expr& e) const;
  /// Whether the device's compiler must not see what a loop's extent is made of.
  static bool hides_extent(const ir::Expr& extent);
  /// For an expression that takes another's place.
  void inherit(const ir::Expr& replacement, const ir::Expr& original);

 private:
  void note_compared(const ir::Expr& e);
  void note_ranked(const ir::Expr& e);

  /// What may reach a comparison. The many clamps that only make addresses keep their short form.
  ir::ExprSet compared_;
  ir::ExprSet ranked_;  // what may be an operand of a minimum or maximum
};

}  // namespace bromide::lower
