// Calling, defining and updating Funcs.
#include "frontend/rules/definitions.h"

#include <algorithm>

#include "frontend/dsl/domains.h"

namespace bromide {

using dsl::Access;
using dsl::FuncPtr;
using dsl::FuncState;
using dsl::wrap;
using ir::Op;
using rules::fail;
using rules::quote;

namespace {

bool is_placeholder(const ir::Expr& e) { return e && e.op() == Op::Var && e->name == "_"; }

std::vector<ir::Expr> expand_placeholder(std::vector<ir::Expr> args, int count) {
  const auto placeholder = std::ranges::find_if(args, is_placeholder);
  if (placeholder == args.end()) return args;
  auto position = args.erase(placeholder);
  for (int i = count - 1; i >= 0; --i)
    position = args.insert(position, ir::make_var(rules::implicit_var_name(i)));
  if (std::ranges::any_of(args, is_placeholder)) fail("a call may have only one '_'.");
  return args;
}

std::vector<ir::Expr> expand_to_rank(std::vector<ir::Expr> args, int rank) {
  const int missing = rank + 1 - static_cast<int>(args.size());
  return expand_placeholder(std::move(args), missing);
}

// In a first definition, `_` stands for the implicit Vars that the values use.
std::vector<ir::Expr> expand_for_values(std::vector<ir::Expr> args,
                                        const std::vector<ir::Expr>& values) {
  if (std::ranges::none_of(args, is_placeholder)) return args;
  int count = 0;
  ir::for_each_node(values, [&](const ir::Expr& e) {
    if (e.op() == Op::Var) count = std::max(count, Var(e->name).implicit_index() + 1);
  });
  return expand_placeholder(std::move(args), count);
}

Stage assign(const FuncRef& target, std::optional<Op> op, const Tuple& tuple) {
  const FuncPtr& func = Access::func(target);
  if (func->origin != nullptr || func->input != nullptr) {
    fail(quote(func->name),
         " stands for an input or was made by a directive, so it cannot be defined.");
  }
  if (func->used) {
    fail(quote(func->name), " cannot be updated, since it has been realized or another Func uses ",
         "it. Put its updates before its uses; an inline reduction counts as another Func.");
  }
  dsl::Domains domains(*func);
  std::vector<ir::Expr> values = domains.detach(tuple.as_vector());
  std::vector<ir::Expr> args = domains.detach(Access::args(target));
  const std::vector<rules::Operand> operands(values.begin(), values.end());
  const bool is_first = !func->defined();
  args = is_first ? expand_for_values(args, values) : expand_to_rank(args, func->rank);
  std::vector<rules::Operand> starts = operands;
  for (size_t i = 0; i < std::min(starts.size(), func->types.size()); ++i) {
    starts[i] = ir::make_int(func->types[i], 0);  // A declared type outranks the operand's.
  }
  if (is_first && !op && std::ranges::any_of(values, rules::is_partly_undefined)) {
    std::vector<ir::Expr> nothing;
    for (const ir::Expr& value : values) nothing.push_back(ir::make(Op::Undef, value.type(), {}));
    dsl::install(*func, rules::define(func->key, args, nothing, domains));
    func->starts_as_update = true;
    return assign(target, op, tuple);
  }
  if (is_first) {
    dsl::install(*func, op ? rules::implicit_start(func->key, args, *op, starts, domains)
                           : rules::define(func->key, args, values, domains));
  }
  if (op) values = rules::compound_values(func->func, args, *op, operands);
  if (op || !is_first) rules::update(func->func, args, values, domains);
  domains.mark_used();
  return Access::stage({func, Access::func(func).num_update_definitions()});
}

}  // namespace

void dsl::install(FuncState& func, ir::Func definition) {
  std::vector<Type> types;
  for (int i = 0; i < definition.tuple_size(); ++i) types.push_back(definition.type(i));
  if (!func.types.empty() && func.types != types) {
    fail(quote(func.name), " is declared as ", join(func.types, ", "), ", but defined as ",
         join(types, ", "), ". Cast the value.");
  }
  if (func.rank >= 0 && func.rank != definition.rank()) {
    fail(quote(func.name), " is declared with ", rules::count_of(func.rank, "dimension"),
         ", but defined with ", definition.rank(), ".");
  }
  func.types = std::move(types);
  func.rank = definition.rank();
  for (const ir::FuncDim& dim : definition.dims) func.args.emplace_back(dim.var);
  func.func = std::move(definition);
}

std::vector<ir::Expr> dsl::call(const FuncPtr& func, std::vector<ir::Expr> args) {
  if (!func->defined()) fail(quote(func->name), " is used before it is defined.");
  // A wrapper or a clone has the values of its origin.
  FuncState* source = func.get();
  for (; source->origin != nullptr; source = source->origin) {
    const std::string& method = source->making.method;
    if (method != "in" && method != "clone_in")
      fail("the Func that ", method, " makes can be scheduled, but not called.");
  }
  args = rules::call_args(func->name, func->rank, expand_to_rank(std::move(args), func->rank));
  const std::shared_ptr<Entity> owner(
      func, source->input != nullptr ? static_cast<Entity*>(source->input) : source);
  std::vector<ir::Expr> values;
  for (const Type type : source->types) {
    values.push_back(
        ir::make({Op::Call, type, args, source->key, static_cast<int64_t>(values.size()), owner}));
  }
  return values;
}

Tuple::Tuple(const FuncRef& call)
    : values_(wrap(dsl::call(Access::func(call), dsl::unwrap(Access::args(call))))) {}

Stage FuncRef::operator=(const Tuple& values) { return assign(*this, std::nullopt, values); }
Stage FuncRef::operator+=(const Tuple& values) { return assign(*this, Op::Add, values); }
Stage FuncRef::operator-=(const Tuple& values) { return assign(*this, Op::Sub, values); }
Stage FuncRef::operator*=(const Tuple& values) { return assign(*this, Op::Mul, values); }
Stage FuncRef::operator/=(const Tuple& values) { return assign(*this, Op::Div, values); }

FuncRef::operator Expr() const {
  const Tuple values(*this);
  if (values.size() != 1) {
    fail(quote(func_->name), " has a tuple of ", values.size(),
         " values. Pick one with [0], [1] and so on.");
  }
  return values[0];
}

size_t FuncRef::size() const { return Tuple(*this).size(); }

FuncTupleElementRef FuncRef::operator[](int element) const {
  if (element < 0 || static_cast<size_t>(element) >= size()) {
    fail(quote(func_->name), " has ", rules::count_of(size(), "value"), ", so no element ", element,
         ".");
  }
  return {*this, element};
}

Stage FuncTupleElementRef::operator=(const Expr& value) {
  Tuple values(call_);
  values[element_] = value;
  return call_ = values;
}

}  // namespace bromide
