#include "frontend/rules/boundaries.h"

#include "frontend/rules/functions.h"
#include "frontend/rules/messages.h"

namespace bromide::rules {

using ir::Expr;
using ir::Op;

namespace {

// Most mins are 0, and a printed pipeline reads better without them.
Expr plus(const Expr& a, const Expr& b) { return ir::as_int(a) == 0 ? b : binary(Op::Add, a, b); }
Expr minus(const Expr& a, const Expr& b) { return ir::as_int(b) == 0 ? a : binary(Op::Sub, a, b); }

Expr last_of(const Span& span) { return minus(plus(span.min, span.extent), ir::make_i32(1)); }

Expr clamped(const Expr& x, const Span& span) { return clamp(x, span.min, last_of(span)); }

// Counts up from 0 to `top`, then down again, with the given period.
Expr folded(const Expr& x, const Span& span, const Expr& half_period, const Expr& top) {
  const Expr period = binary(Op::Mul, half_period, Operand::literal(2));
  const Expr phase = binary(Op::Mod, minus(x, span.min), period);
  const Expr back = minus(binary(Op::Add, half_period, top), phase);
  // The clamp changes no value; it shows bounds inference where the result lies.
  return clamped(plus(span.min, binary(Op::Min, phase, back)), span);
}

Expr inside(Boundary kind, const Expr& x, const Span& span) {
  const Expr last = minus(span.extent, ir::make_i32(1));
  switch (kind) {
    case Boundary::RepeatImage:
      return clamped(plus(span.min, binary(Op::Mod, minus(x, span.min), span.extent)), span);
    case Boundary::MirrorImage: return folded(x, span, span.extent, last);
    case Boundary::MirrorInterior: return folded(x, span, last, last);
    default: return clamped(x, span);
  }
}

}  // namespace

std::string_view name_of(Boundary kind) {
  constexpr std::string_view kNames[] = {"repeat_edge", "repeat_image", "mirror_image",
                                         "mirror_interior", "constant_exterior"};
  return kNames[static_cast<int>(kind)];
}

std::vector<Expr> bounded_values(Boundary kind, const std::vector<Expr>& vars,
                                 const std::vector<Span>& bounds, ReadSource read,
                                 const std::vector<Expr>& exterior) {
  if (bounds.size() > vars.size()) {
    fail(name_of(kind), " is given bounds for ", count_of(bounds.size(), "dimension"),
         ", but its source has ", vars.size(), ".");
  }
  std::vector<Expr> point = vars;
  Expr outside;
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (!bounds[i].min && !bounds[i].extent) continue;
    if (!bounds[i].min || !bounds[i].extent) {
      fail(name_of(kind), " needs both a min and an extent for dimension ", i, ", or neither.");
    }
    const std::string what = concat("a bound of ", name_of(kind));
    const Span span{as_index(bounds[i].min, what), as_index(bounds[i].extent, what)};
    const Expr beyond =
        binary(Op::Or, binary(Op::Lt, vars[i], span.min), binary(Op::Lt, last_of(span), vars[i]));
    point[i] = inside(kind, vars[i], span);
    if (kind != Boundary::RepeatEdge && kind != Boundary::ConstantExterior) {
      point[i] = select(beyond, point[i], function(Op::Likely, clamped(vars[i], span)));
    }
    outside = outside ? binary(Op::Or, outside, beyond) : beyond;
  }
  std::vector<Expr> values = read(point);
  if (kind != Boundary::ConstantExterior) return values;
  if (exterior.size() != values.size()) {
    fail("constant_exterior needs ", count_of(values.size(), "value"),
         ", as its source has, but is given ", exterior.size(), ".");
  }
  for (size_t i = 0; outside && i < values.size(); ++i) {
    values[i] =
        select(outside, cast(values[i].type(), exterior[i]), function(Op::Likely, values[i]));
  }
  return values;
}

}  // namespace bromide::rules
