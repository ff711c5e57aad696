// The Funcs that inline reductions and boundary conditions stand for.
#include <bromide/boundary_conditions.h>
#include <bromide/reductions.h>

#include "frontend/dsl/domains.h"
#include "frontend/rules/boundaries.h"
#include "frontend/rules/reductions.h"

namespace bromide {

using detail::BoundarySource;
using dsl::Access;
using dsl::unwrap;
using dsl::wrap;
using rules::Boundary;
using rules::fail;
using rules::quote;
using rules::Reduction;

namespace {

Tuple reduce(Reduction kind, const RDom& domain, const Expr& operand, const Func& func) {
  const dsl::FuncPtr& state = Access::func(func);
  if (state->defined())
    fail(name_of(kind), " needs an undefined Func, but ", quote(func.name()), " is defined.");
  dsl::Domains domains(*state);
  const ir::Expr detached = domains.detach(unwrap(operand));
  const ir::Domain* over = domain.defined() ? domains.add(Access::state(domain)) : nullptr;
  rules::InlineReduction made = rules::inline_reduction(kind, state->key, detached, domains, over);
  dsl::install(*state, std::move(made.func));
  domains.mark_used();
  for (ir::Expr& arg : made.args) arg = domains.attach(arg);
  return Tuple(wrap(dsl::call(state, made.args)));
}

Region edges_of(Boundary kind, const Func& source) {
  const dsl::FuncPtr& state = Access::func(source);
  if (state->input == nullptr) {
    fail("the Func ", quote(source.name()), " has no edges of its own. Give them, as in ",
         name_of(kind), "(f, {{0, width}, {0, height}}).");
  }
  const OutputImageParam buffer(Access::make<Parameter>(dsl::ParameterPtr(state, state->input)));
  Region edges;
  for (int i = 0; i < buffer.dimensions(); ++i)
    edges.emplace_back(buffer.dim(i).min(), buffer.dim(i).extent());
  return edges;
}

Func bounded(Boundary kind, const Func& source, const Region& bounds,
             const std::vector<Expr>& exterior = {}) {
  const std::vector<Var> vars = source.args();
  std::vector<rules::Span> spans;
  for (const Range& range : bounds) spans.push_back({unwrap(range.min), unwrap(range.extent)});
  const auto read = [&](const std::vector<ir::Expr>& point) {
    return dsl::call(Access::func(source), point);
  };
  const std::vector<Expr> point(vars.begin(), vars.end());
  Func result{std::string(name_of(kind))};
  Access::func(result)->bounds_an_input = Access::func(source)->input != nullptr;
  result(vars) =
      Tuple(wrap(rules::bounded_values(kind, unwrap(point), spans, read, unwrap(exterior))));
  return result;
}

}  // namespace

Expr sum(const RDom& domain, const Expr& e, const Func& func) {
  return reduce(Reduction::Sum, domain, e, func)[0];
}
Expr product(const RDom& domain, const Expr& e, const Func& func) {
  return reduce(Reduction::Product, domain, e, func)[0];
}
Expr minimum(const RDom& domain, const Expr& e, const Func& func) {
  return reduce(Reduction::Minimum, domain, e, func)[0];
}
Expr maximum(const RDom& domain, const Expr& e, const Func& func) {
  return reduce(Reduction::Maximum, domain, e, func)[0];
}
Tuple argmin(const RDom& domain, const Expr& e, const Func& func) {
  return reduce(Reduction::ArgMin, domain, e, func);
}
Tuple argmax(const RDom& domain, const Expr& e, const Func& func) {
  return reduce(Reduction::ArgMax, domain, e, func);
}

Region detail::pair_up(const std::vector<Expr>& mins_and_extents) {
  if (mins_and_extents.size() % 2 != 0) fail("bounds come in pairs of a min and an extent.");
  Region region;
  for (size_t i = 0; i < mins_and_extents.size(); i += 2)
    region.emplace_back(mins_and_extents[i], mins_and_extents[i + 1]);
  return region;
}

namespace BoundaryConditions {

#define BROMIDE_DEFINE(name, kind)                                \
  Func name(const BoundarySource& source, const Region& bounds) { \
    return bounded(Boundary::kind, source.func, bounds);          \
  }                                                               \
  Func name(const BoundarySource& source) {                       \
    return name(source, edges_of(Boundary::kind, source.func));   \
  }
BROMIDE_DEFINE(repeat_edge, RepeatEdge)
BROMIDE_DEFINE(repeat_image, RepeatImage)
BROMIDE_DEFINE(mirror_image, MirrorImage)
BROMIDE_DEFINE(mirror_interior, MirrorInterior)
#undef BROMIDE_DEFINE

Func constant_exterior(const BoundarySource& source, const Tuple& values, const Region& bounds) {
  return bounded(Boundary::ConstantExterior, source.func, bounds, values.as_vector());
}

Func constant_exterior(const BoundarySource& source, const Tuple& values) {
  return constant_exterior(source, values, edges_of(Boundary::ConstantExterior, source.func));
}

}  // namespace BoundaryConditions
}  // namespace bromide
