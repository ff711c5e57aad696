// The rules for defining and updating a Func. What passes them meets the invariants of
// ir/pipeline.h. Cycles are the caller's to prevent: a Func is called only once defined, and is
// not updated once another calls it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/rules/operators.h"
#include "ir/pipeline.h"
#include "support/function_ref.h"

namespace bromide::rules {

/// Gives the domain that a Var node belongs to, or null for a pure Var.
using DomainOf = FunctionRef<const ir::Domain*(const ir::Expr&)>;

/// The coordinates of a call to `name`, checked against its rank and converted to i32.
std::vector<ir::Expr> call_args(std::string_view name, int rank, std::vector<ir::Expr> args);

/// An expression that is the same all through a call: no Vars and no Calls.
void check_uniform(const ir::Expr& e, std::string_view what);
/// The same, as an i32.
ir::Expr uniform_index(const ir::Expr& e, std::string_view what);

/// `bounds` alternates mins and extents.
ir::Domain make_domain(const std::string& name, const std::vector<ir::Expr>& bounds);
void restrict_domain(ir::Domain& domain, const ir::Expr& condition);

/// Whether `value` has undef below its root. Only an update may have such a value.
bool is_partly_undefined(const ir::Expr& value);

ir::Func define(const std::string& name, const std::vector<ir::Expr>& args,
                std::vector<ir::Expr> values, DomainOf domain_of);

/// Appends an update. `over` names its domain, which is otherwise found from the variables used.
void update(ir::Func& func, std::vector<ir::Expr> args, std::vector<ir::Expr> values,
            DomainOf domain_of, const ir::Domain* over = nullptr);

/// The pure definition that `name(args) op= operands` implies for an undefined Func.
ir::Func implicit_start(const std::string& name, const std::vector<ir::Expr>& args, ir::Op op,
                        const std::vector<Operand>& operands, DomainOf domain_of);
/// The values of `func(args) op= operands`.
std::vector<ir::Expr> compound_values(const ir::Func& func, const std::vector<ir::Expr>& args,
                                      ir::Op op, const std::vector<Operand>& operands);

/// "_0", "_1" and so on: the Vars of a Func that stands for a buffer.
std::string implicit_var_name(int index);

}  // namespace bromide::rules
