// Random expressions, as `.pipe` text.
#pragma once

#include <bromide/type.h>

#include <string>
#include <vector>

#include "random/dice.h"

namespace bromide::testing {

/// An input, a constant or a Func that expressions may call.
struct Callee {
  std::string name;
  int rank = 0;
  std::vector<Type> types;
};

/// Nothing that it writes overflows i32 or i64. With `exact`, floats use only operations that give
/// one answer under strict precision. Without, they may use any, but stay small and never decide a
/// comparison or an integer.
class ExpressionWriter {
 public:
  ExpressionWriter(Dice& dice, bool exact) : dice_(dice), exact_(exact) {}

  Type any_type();
  std::string value(Type type, int depth);
  /// A value that can be summed thousands of times.
  std::string term(Type type, int depth);
  /// A call to `callee`, converted to `type`.
  std::string call(const Callee& callee, Type type);
  /// An i32 from 0 to `count` - 1 that depends on data.
  std::string bin(int count);

  std::vector<Callee> callees;
  std::vector<std::pair<std::string, Type>> scalars;
  /// The pure variables in scope, and those of a domain.
  std::vector<std::string> vars, domain_vars;

 private:
  std::string leaf(Type type);
  std::string constant(Type type);
  std::string converted(const std::string& text, Type from, Type to);
  std::string coordinate(int dimension);
  std::string condition(int depth);
  std::string integer(Type type, int depth);
  std::string exact_float(Type type, int depth);
  std::string smooth_float(Type type, int depth);
  /// Replaces each '@' by a value of `type`, '#' by a `term`, '?' by a condition and 'T' by the
  /// type.
  std::string fill(std::string_view pattern, Type type, int depth);

  Dice& dice_;
  bool exact_;
  int gathers_open_ = 0;
};

}  // namespace bromide::testing
