// A coordinate expression in a form that the cost model can evaluate millions of times: as it is
// in the interior of an image of the estimated size.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "analysis/interval.h"

namespace bromide::autoschedule {

/// A stage's variables are numbered: its Func's dimensions, then its domain's.
inline constexpr int kMostVars = 24;
using VarSet = uint32_t;
using Point = std::array<int32_t, kMostVars>;

struct Span {
  double lo = 0, hi = 0;
  double extent() const { return hi - lo + 1; }
  bool operator==(const Span&) const = default;
};

class Index {
 public:
  using VarNumbers = std::map<std::string, int>;

  Index() = default;
  /// `e` has no parameters left. `intervals` and `fallback` bound the parts that have no pattern.
  Index(const ir::Expr& e, const VarNumbers& vars, analysis::IntervalAnalysis& intervals,
        Span fallback);

  /// Parts without a pattern give equal values only for equal expressions at equal points.
  double at(const Point& point) const;
  Span over(const std::vector<Span>& box) const;
  double slope(int var) const;
  /// What divides the difference of any two values, given the same of each variable.
  int64_t period(const std::vector<int64_t>& of_vars) const;
  /// Whether equal steps of the variables give equal steps of the index.
  bool is_even(const std::vector<double>& step) const;
  double constant() const { return constant_; }
  bool has_terms_of(const Index& other) const { return terms_ == other.terms_; }
  bool operator==(const Index&) const = default;

  VarSet vars = 0;
  bool is_gather = false;   // some part depends on data
  bool is_clamped = false;  // near a border

 private:
  struct Term {
    enum class Kind : uint8_t { Var, Floor, Remainder, Opaque };
    Kind kind = Kind::Var;
    double scale = 1;
    int64_t number = 0;  // the variable, the modulus, or the opaque expression's hash
    VarSet vars = 0;
    Span span;
    std::vector<Index> inner;

    bool operator==(const Term&) const = default;
  };
  struct Context;
  Index(const ir::Expr& e, double scale, Context& context);
  void add(const ir::Expr& e, double scale, Context& context);
  void add_nested(Term::Kind kind, Index inner, double scale, int64_t number);
  void add_opaque(const ir::Expr& e, double scale, Context& context);

  double constant_ = 0;
  std::vector<Term> terms_;
};

/// The numbered variables that `e` uses. `memo` belongs to one numbering.
VarSet vars_of(const ir::Expr& e, const Index::VarNumbers& vars, ir::ExprMap<VarSet>& memo);

/// Equal for points that agree in `vars`.
uint64_t hash_point(const Point& point, VarSet vars);

}  // namespace bromide::autoschedule
