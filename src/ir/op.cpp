#include "ir/op.h"

#include <iterator>

namespace bromide::ir {

std::string_view op_name(Op op) {
  // clang-format off
  static constexpr std::string_view kNames[] = {
      "constant", "var", "param", "size", "min", "extent", "stride", "call", "undef",
      "cast", "saturating_cast", "reinterpret",
      "+", "-", "*", "/", "%", "min", "max", "-",
      "==", "!=", "<", "<=", "&&", "||", "!", "select",
      "&", "|", "^", "~", "<<", ">>", "popcount", "count_leading_zeros", "count_trailing_zeros",
      "abs", "absd", "lerp",
      "floor", "ceil", "round", "trunc", "sqrt", "exp", "log", "pow", "sin", "cos", "tan",
      "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf",
      "fast_exp", "fast_log", "fast_pow", "fast_inverse", "fast_inverse_sqrt", "is_nan", "is_inf",
      "random",
      "likely", "strict_float", "unsafe_promise_clamped", "text", "print",
      "load", "lane", "pack", "thread", "shuffle", "instruction"};
  // clang-format on
  static_assert(std::size(kNames) == static_cast<size_t>(Op::Instruction) + 1);
  return kNames[static_cast<size_t>(op)];
}

}  // namespace bromide::ir
