// Reductions inside expressions. Each makes a Func, whose name can be given; or pass an undefined
// Func, to schedule it afterwards. With an RDom, only that one is reduced over.
#pragma once

#include <bromide/func.h>

namespace bromide {

#define BROMIDE_REDUCTION(Result, name)                                                     \
  Result name(const RDom& domain, const Expr& e, const Func& func);                         \
  inline Result name(const Expr& e, const Func& func) { return name(RDom(), e, func); }     \
  inline Result name(const RDom& domain, const Expr& e, const std::string& label = #name) { \
    return name(domain, e, Func(label));                                                    \
  }                                                                                         \
  inline Result name(const Expr& e, const std::string& label = #name) {                     \
    return name(e, Func(label));                                                            \
  }

BROMIDE_REDUCTION(Expr, sum)
BROMIDE_REDUCTION(Expr, product)
BROMIDE_REDUCTION(Expr, minimum)
BROMIDE_REDUCTION(Expr, maximum)
// The coordinates of the first extreme value, then the value.
BROMIDE_REDUCTION(Tuple, argmin)
BROMIDE_REDUCTION(Tuple, argmax)

#undef BROMIDE_REDUCTION

}  // namespace bromide
