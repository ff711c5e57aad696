// One operation of the language as a C expression, with the language's rules of arithmetic.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "emit/dialect.h"

namespace bromide::emit {

/// The C type that holds a value. 16-bit floats are held as f32, already rounded, and vectors of
/// narrow elements as whole words.
std::string value_type(Type type);
/// The C type of an element in memory.
std::string memory_type(Type type);

class Operations {
 public:
  Operations(const Dialect& dialect, bool strict) : dialect_(dialect), strict_(strict) {}

  /// `args` are the operands' texts, each of which can stand next to any operator. So can the
  /// result.
  std::string apply(const ir::Expr& e, std::span<const std::string> args);

  std::string literal(const ir::Expr& constant);
  std::string from_memory(Type type, const std::string& stored);
  std::string to_memory(Type type, const std::string& value);
  /// Between a value and an unsigned integer of its bits.
  std::string from_bits(Type type, const std::string& bits);
  std::string to_bits(Type type, const std::string& value);

  /// The definitions of the helpers used so far, each after those that it calls.
  const std::vector<std::string>& helpers() const { return helpers_; }

 private:
  // operations.cpp
  std::string shuffle(const ir::Expr& e, const std::string& value, const std::string& lane);
  std::string integer(const ir::Expr& e, const std::string& a, const std::string& b);
  std::string division(const ir::Expr& e, const std::string& a, const std::string& b);
  std::string shift(const ir::Expr& e, const std::string& a, const std::string& b);
  std::string bit_count(const ir::Expr& e, const std::string& a);
  std::string real(const ir::Expr& e, std::span<const std::string> args);
  std::string extreme(const ir::Expr& e, const std::string& a, const std::string& b);
  std::string random(const ir::Expr& e, std::span<const std::string> args);

  // conversions.cpp
  std::string cast(Type to, Type from, const std::string& a);
  std::string float_to_integer(Type to, Type from, const std::string& a);
  std::string rounded_to(Type type, const std::string& value);
  std::string reinterpret(Type to, Type from, const std::string& a);
  std::string lane(const ir::Expr& e, const std::string& vector);
  std::string pack(const ir::Expr& e, std::span<const std::string> lanes);

  /// Defines `name(a[, b])` unless that is done, and returns a call of it.
  std::string helper(const std::string& name, Type result, const std::vector<Type>& params,
                     const std::string& body, std::span<const std::string> args);

  const Dialect& dialect_;
  bool strict_;
  std::vector<std::string> helpers_;
};

}  // namespace bromide::emit
