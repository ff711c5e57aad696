// Variables: the coordinates of Funcs, and the points of reduction domains.
#pragma once

#include <bromide/expr.h>

#include <memory>
#include <string>
#include <vector>

namespace bromide {

class OutputImageParam;
class RawBuffer;

namespace dsl {
struct DomainState;
}

/// An i32 coordinate. Vars with equal names are the same Var.
class Var {
 public:
  Var();
  Var(const std::string& name) : name_(name) {}

  const std::string& name() const { return name_; }
  bool same_as(const Var& other) const { return name_ == other.name_; }
  operator Expr() const;

  /// `_0`, `_1` and so on.
  static Var implicit(int index);
  int implicit_index() const;
  bool is_implicit() const { return implicit_index() >= 0; }
  bool is_placeholder() const { return name_ == "_"; }
  /// In a schedule: outside all of a Func's loops.
  static Var outermost() { return Var("__outermost"); }

 private:
  std::string name_;
};

struct ImplicitVar {
  int index;
  Var to_var() const { return index < 0 ? Var("_") : Var::implicit(index); }
  operator Var() const { return to_var(); }
  operator Expr() const { return to_var(); }
};

/// `_` stands for all the dimensions that a call leaves out, which are `_0`, `_1` and so on.
inline constexpr ImplicitVar _{-1}, _0{0}, _1{1}, _2{2}, _3{3}, _4{4}, _5{5}, _6{6}, _7{7}, _8{8},
    _9{9};

/// One dimension of an RDom, or a name for a part of one in a schedule.
class RVar {
 public:
  RVar();
  explicit RVar(const std::string& name) : name_(name) {}

  std::string name() const;
  Expr min() const;
  Expr extent() const;
  operator Expr() const;

 private:
  friend struct detail::Access;
  friend class RDom;
  friend struct VarOrRVar;
  RVar(std::shared_ptr<dsl::DomainState> domain, int index);

  std::string name_;
  std::shared_ptr<dsl::DomainState> domain_;
  int index_ = 0;
};

/// The points that an update visits, first dimension fastest.
class RDom {
 public:
  RDom() = default;
  RDom(const Region& region, const std::string& name = "");
  /// Pairs of a min and an extent, and optionally a name.
  template <typename... Rest>
  RDom(const Expr& min, const Expr& extent, const Rest&... rest) {
    std::vector<Expr> bounds{min, extent};
    std::string name;
    (add(bounds, name, rest), ...);
    initialise(bounds, name);
  }
  RDom(const RawBuffer& buffer);
  RDom(const OutputImageParam& buffer);

  bool defined() const { return state_ != nullptr; }
  bool same_as(const RDom& other) const { return state_ == other.state_; }
  int dimensions() const;
  RVar operator[](int dimension) const;
  /// Both need a domain of one dimension.
  operator RVar() const;
  operator Expr() const;

  /// Skips the points where the condition fails. It must come before the domain's first use.
  void where(const Expr& condition);

  RVar x, y, z, w;

 private:
  friend struct detail::Access;

  template <typename T>
  static void add(std::vector<Expr>& bounds, std::string& name, const T& value) {
    if constexpr (std::is_convertible_v<const T&, std::string>) {
      name = value;
    } else {
      bounds.push_back(detail::to_index(value));
    }
  }
  void initialise(const std::vector<Expr>& bounds, const std::string& name);

  std::shared_ptr<dsl::DomainState> state_;
};

/// A loop, as schedules name it.
struct VarOrRVar {
  VarOrRVar(const Var& pure) : var(pure), rvar(pure.name()) {}
  VarOrRVar(ImplicitVar pure) : VarOrRVar(pure.to_var()) {}
  VarOrRVar(const RVar& reduction) : var(reduction.name_), rvar(reduction), is_rvar(true) {}
  VarOrRVar(const RDom& domain) : VarOrRVar(domain.operator RVar()) {}
  VarOrRVar(const std::string& name, bool reduction) : var(name), rvar(name), is_rvar(reduction) {}

  const std::string& name() const { return var.name(); }

  Var var;
  RVar rvar;
  bool is_rvar = false;
};

}  // namespace bromide
