#include "analysis/linear.h"

#include <algorithm>
#include <numeric>

#include "analysis/fold.h"
#include "ir/build.h"

namespace bromide::analysis {
namespace {

using ir::Expr;
__extension__ using Wide = __int128;

// Leaves room to negate a scale or add two.
constexpr int64_t kLargestScale = int64_t{1} << 61;

bool comes_before(const Expr& a, const Expr& b) {
  if (ir::is_uniform(a) != ir::is_uniform(b)) return ir::is_uniform(b);
  if (a->reads_memory != b->reads_memory) return b->reads_memory;
  return a->hash < b->hash;
}

int64_t saturated(Wide value) {
  return static_cast<int64_t>(std::clamp<Wide>(value, Range::kLowest, Range::kHighest));
}

bool is_infinite(int64_t limit) { return limit == Range::kLowest || limit == Range::kHighest; }

int64_t limit_product(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  if (is_infinite(a) || is_infinite(b))
    return (a < 0) != (b < 0) ? Range::kLowest : Range::kHighest;
  return saturated(Wide{a} * b);
}

// A limit that saturated on the wrong side says nothing.
Range checked(int64_t lo, int64_t hi) {
  return {is_infinite(lo) ? Range::kLowest : lo, is_infinite(hi) ? Range::kHighest : hi};
}

Congruence normalised(Wide modulus, Wide remainder) {
  const auto large = [](Wide value) { return value > kLargestScale || value < -kLargestScale; };
  if (large(modulus) || large(remainder)) return {};
  const auto m = static_cast<int64_t>(modulus);
  const auto r = static_cast<int64_t>(remainder);
  return {m, m == 0 ? r : euclid_mod(r, m)};
}

}  // namespace

Linear Linear::plus(const Linear& other, int64_t scale) const {
  Linear sum;
  sum.overflowed = overflowed || other.overflowed;
  const auto combine = [&](int64_t own, int64_t added) {
    const Wide value = Wide{own} + Wide{added} * scale;
    const bool large = value > kLargestScale || value < -kLargestScale;
    sum.overflowed = sum.overflowed || large;
    return large ? 1 : static_cast<int64_t>(value);
  };
  sum.constant = combine(constant, other.constant);
  sum.terms.reserve(terms.size() + other.terms.size());
  auto a = terms.begin();
  auto b = other.terms.begin();
  while (a != terms.end() || b != other.terms.end()) {
    Term term;
    if (a != terms.end() && b != other.terms.end() && a->atom == b->atom) {
      term = {a->atom, combine(a->scale, b->scale)};
      ++a;
      ++b;
    } else if (b == other.terms.end() || (a != terms.end() && comes_before(a->atom, b->atom))) {
      term = *a++;
    } else {
      term = {b->atom, combine(0, b->scale)};
      ++b;
    }
    if (term.scale != 0) sum.terms.push_back(std::move(term));
  }
  return sum;
}

Linear Linear::without(size_t term) const {
  Linear rest = *this;
  rest.terms.erase(rest.terms.begin() + static_cast<std::ptrdiff_t>(term));
  return rest;
}

int64_t Linear::scale_of(const Expr& atom) const {
  for (const Term& term : terms) {
    if (term.atom == atom) return term.scale;
  }
  return 0;
}

int64_t Linear::common_scale() const {
  int64_t divisor = 0;
  for (const Term& term : terms) divisor = std::gcd(divisor, term.scale);
  return divisor;
}

bool Linear::fits(Type type) const {
  const int64_t limit = type.bits() == 64 ? kLargestScale : std::numeric_limits<int32_t>::max();
  bool small = !overflowed && constant <= limit && constant >= -limit;
  for (const Term& term : terms) small = small && std::abs(term.scale) <= limit;
  return small;
}

Expr Linear::variable_part(Type type) const {
  Expr sum;
  // Leading with a positive term avoids a negation.
  size_t first = 0;
  while (first < terms.size() && terms[first].scale < 0) ++first;
  if (first == terms.size()) first = 0;
  const auto add = [&](const Term& term) {
    const Expr atom = ir::cast(type, term.atom);
    const int64_t scale = sum ? std::abs(term.scale) : term.scale;
    const Expr product = scale == 1 ? atom : atom * scale;
    sum = !sum ? product : term.scale > 0 ? sum + product : sum - product;
  };
  if (!terms.empty()) add(terms[first]);
  for (size_t i = 0; i < terms.size(); ++i) {
    if (i != first) add(terms[i]);
  }
  return sum ? sum : ir::make_int(type, 0);
}

Expr Linear::to_expr(Type type) const {
  if (terms.empty()) return ir::make_int(type, constant);
  const Expr sum = variable_part(type);
  return constant == 0 ? sum : sum + constant;
}

Range Range::operator+(const Range& other) const {
  return checked(has_lo() && other.has_lo() ? saturated(Wide{lo} + other.lo) : kLowest,
                 has_hi() && other.has_hi() ? saturated(Wide{hi} + other.hi) : kHighest);
}

Range Range::operator*(const Range& other) const {
  const auto [least, most] =
      std::minmax({limit_product(lo, other.lo), limit_product(lo, other.hi),
                   limit_product(hi, other.lo), limit_product(hi, other.hi)});
  return checked(least, most);
}

Range Range::divided(int64_t positive) const {
  return {has_lo() ? euclid_div(lo, positive) : lo, has_hi() ? euclid_div(hi, positive) : hi};
}

Range range_of_type(Type type) {
  if (!type.is_int_or_uint() || ir::is_index_type(type)) return {};
  if (type.bits() == 64) return {0, Range::kHighest};
  const int64_t count = int64_t{1} << type.bits();
  return type.is_int() ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

bool type_holds(Type type, const Range& range) {
  if (type == Int(32)) {
    return range.within(std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max());
  }
  const Range limits = range_of_type(type);
  return range.within(limits.lo, limits.hi);
}

Congruence Congruence::operator+(const Congruence& other) const {
  return normalised(std::gcd(modulus, other.modulus), Wide{remainder} + other.remainder);
}

Congruence Congruence::operator*(const Congruence& other) const {
  const int64_t products[] = {limit_product(modulus, other.modulus),
                              limit_product(modulus, other.remainder),
                              limit_product(other.modulus, remainder)};
  int64_t divisor = 0;
  for (const int64_t product : products) {
    if (is_infinite(product)) return {};
    divisor = std::gcd(divisor, product);
  }
  return normalised(divisor, Wide{remainder} * other.remainder);
}

Congruence Congruence::either(const Congruence& other) const {
  return normalised(std::gcd(std::gcd(modulus, other.modulus), remainder - other.remainder),
                    remainder);
}

}  // namespace bromide::analysis
