// The normal form of index arithmetic: a sum of constant multiples of atoms, plus a constant.
// An atom is anything else: a variable, a quotient, a minimum, a loaded value.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "ir/expr.h"

namespace bromide::analysis {

struct Linear {
  struct Term {
    ir::Expr atom;
    int64_t scale = 0;
    bool operator==(const Term&) const = default;
  };
  /// In a fixed order, with what the host knows last so that neighbouring sums share a prefix.
  std::vector<Term> terms;
  int64_t constant = 0;
  bool overflowed = false;

  static Linear of_atom(const ir::Expr& atom) { return {{{atom, 1}}}; }

  /// *this + other * scale
  Linear plus(const Linear& other, int64_t scale = 1) const;
  Linear times(int64_t scale) const { return Linear().plus(*this, scale); }
  Linear without(size_t term) const;
  int64_t scale_of(const ir::Expr& atom) const;
  /// The greatest common divisor of the scales; 0 without terms.
  int64_t common_scale() const;
  bool fits(Type type) const;

  ir::Expr to_expr(Type type = Int(32)) const;
  /// The terms alone.
  ir::Expr variable_part(Type type = Int(32)) const;
};

/// Constant limits on an integer. The extremes of int64 stand for "unbounded".
struct Range {
  static constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
  int64_t lo = kLowest, hi = kHighest;

  bool has_lo() const { return lo != kLowest; }
  bool has_hi() const { return hi != kHighest; }
  bool bounded() const { return has_lo() && has_hi(); }
  bool within(int64_t first, int64_t last) const { return bounded() && lo >= first && hi <= last; }

  Range operator+(const Range& other) const;
  Range operator*(const Range& other) const;
  Range divided(int64_t positive) const;
};

/// Unbounded for the index types, whose limits are never reached, and above for u64.
Range range_of_type(Type type);
bool type_holds(Type type, const Range& range);

/// value = modulus * n + remainder. A modulus of 0 means a constant.
struct Congruence {
  int64_t modulus = 1, remainder = 0;

  Congruence operator+(const Congruence& other) const;
  Congruence operator*(const Congruence& other) const;
  /// What holds of a value that is one or the other.
  Congruence either(const Congruence& other) const;
};

}  // namespace bromide::analysis
