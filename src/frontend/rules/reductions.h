// Inline reductions, as ordinary Funcs: sum(a(r, y)) calls s(y), where s(y) = 0; s(y) += a(r, y).
#pragma once

#include <string>
#include <vector>

#include "frontend/rules/definitions.h"

namespace bromide::rules {

enum class Reduction : uint8_t { Sum, Product, Minimum, Maximum, ArgMin, ArgMax };

std::string_view name_of(Reduction kind);

struct InlineReduction {
  ir::Func func;
  std::vector<ir::Expr> args;  // what to call it with
};

/// With `over`, variables of other domains stay free, so reductions can nest.
InlineReduction inline_reduction(Reduction kind, const std::string& name, const ir::Expr& operand,
                                 DomainOf domain_of, const ir::Domain* over = nullptr);

}  // namespace bromide::rules
