#include <new>
#include <ostream>

#include "frontend/dsl/state.h"
#include "frontend/rules/functions.h"
#include "ir/print.h"

namespace bromide {

using dsl::unwrap;
using dsl::wrap;

// The handle takes over the reference that `e` holds, by moving it where no destructor runs.
Expr detail::Access::wrap(ir::Expr e) {
  alignas(ir::Expr) std::byte storage[sizeof(ir::Expr)];
  Expr handle;
  handle.node_ = (new (storage) ir::Expr(std::move(e)))->get();
  return handle;
}

Expr::Expr(Type type, int64_t value) : Expr(wrap(ir::make_int(type, value))) {}
Expr::Expr(Type type, double value) : Expr(wrap(ir::make_float(type, value))) {}
Expr::Expr(const std::string& text) : Expr(wrap(rules::text(text))) {}
Expr::Expr(const Expr& other) : Expr(wrap(unwrap(other))) {}

Expr::~Expr() {
  if (node_ != nullptr) ir::release(static_cast<const ir::Node*>(node_));
}

Type Expr::type() const {
  if (!defined()) rules::fail("an undefined Expr has no type.");
  return static_cast<const ir::Node*>(node_)->type;
}

Expr Type::min() const { return wrap(rules::lowest_of(*this)); }
Expr Type::max() const { return wrap(rules::highest_of(*this)); }

size_t Tuple::checked(size_t index) const {
  if (index >= size()) rules::fail("a Tuple of ", size(), " has no element ", index, ".");
  return index;
}

std::ostream& operator<<(std::ostream& stream, const Expr& e) {
  return stream << (e.defined() ? rules::untagged(ir::to_string(unwrap(e))) : "(undefined)");
}

std::ostream& operator<<(std::ostream& stream, const Type& type) { return stream << type.name(); }

}  // namespace bromide
