// NVIDIA's assembler gets two kinds of clamp wrong, so a GPU kernel takes one of their literals as
// a parameter:
//   - It turns a clamp of a float to 0 and 1 into a form that maps NaN to 0.
//   - From capability 90 it makes one instruction of `max(min(a, b), 0)`, and then answers whether
//     that equals a or b by which of them was the less.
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
  /// For an expression that takes another's place.
  void inherit(const ir::Expr& replacement, const ir::Expr& original);

 private:
  void note_compared(const ir::Expr& e);

  /// What may reach a comparison. The many clamps that only make addresses keep their short form.
  ir::ExprSet compared_;
};

}  // namespace bromide::lower
