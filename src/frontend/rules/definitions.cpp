#include "frontend/rules/definitions.h"

#include <algorithm>
#include <set>

#include "frontend/rules/functions.h"
#include "frontend/rules/messages.h"
#include "ir/build.h"
#include "ir/visit.h"

namespace bromide::rules {

using ir::Expr;
using ir::Op;

namespace {

constexpr size_t kMaxTupleSize = 1024;

bool is_pure_var(const Expr& e, DomainOf domain_of) {
  return e && e.op() == Op::Var && domain_of(e) == nullptr;
}

void check_values(const std::string& name, const std::vector<Expr>& values) {
  if (values.empty() || values.size() > kMaxTupleSize) {
    fail(quote(name), " is given ", values.size(), " values; a Func has 1 to ", kMaxTupleSize, ".");
  }
  for (const Expr& value : values) check_operand(value);
}

void check_undef_is_whole(const std::string& name, const ir::Definition& definition) {
  const auto refuse = [&](const Expr& e) {
    if (!e || e.op() != Op::Undef) return;
    fail("the definition of ", quote(name), " computes with undef. It may be a whole value, ",
         "or part of the value of an update.");
  };
  for (const Expr& arg : definition.args) refuse(arg);
  refuse(definition.domain.predicate);
  ir::for_each_node(ir::expressions_of(definition), [&](const Expr& e) {
    for (const Expr& arg : e->args) refuse(arg);
  });
}

// Storing nothing is storing what is there already. Whatever computes with undef is undef, except
// that a select is so only where it picks that branch.
Expr keep_where_undef(const Expr& value, const Expr& current) {
  if (!is_partly_undefined(value)) return value;
  const Expr always = ir::make_bool(true);
  ir::ExprMap<Expr> exists, stripped;
  ir::for_each_node(value, [&](const Expr& e) {
    std::vector<Expr> args, conditions;
    for (const Expr& arg : e->args) {
      args.push_back(stripped.at(arg));
      conditions.push_back(exists.at(arg));
    }
    if (e.op() == Op::Select && conditions[1] != conditions[2])
      conditions = {conditions[0], ir::select(args[0], conditions[1], conditions[2])};
    std::erase(conditions, always);
    const bool is_undef = e.op() == Op::Undef;
    exists[e] = is_undef ? ir::make_bool(false) : ir::all_of(conditions);
    stripped[e] = is_undef ? ir::make_int(e.type(), 0) : ir::with_args(e, std::move(args));
  });
  return ir::select(exists.at(value), stripped.at(value), current);
}

void rewrite_all(ir::Definition& definition, FunctionRef<Expr(const Expr&)> rule) {
  ir::ExprMap<Expr> memo;
  for (Expr& arg : definition.args) arg = ir::rewrite(arg, rule, memo);
  for (Expr& value : definition.values) value = ir::rewrite(value, rule, memo);
  definition.domain.predicate = ir::rewrite(definition.domain.predicate, rule, memo);
}

void bind_random_calls(ir::Definition& definition, const std::vector<Expr>& variables) {
  bool found = false;
  ir::for_each_node(ir::expressions_of(definition),
                    [&](const Expr& e) { found = found || is_unbound_random(e); });
  if (!found) return;
  rewrite_all(definition,
              [&](const Expr& e) { return is_unbound_random(e) ? bind_random(e, variables) : e; });
}

[[noreturn]] void fail_unbound(const std::string& func, const Expr& var,
                               const std::vector<std::string>& bound) {
  fail("the definition of ", quote(func), " uses ", quote(var->name),
       ", which is not one of the Vars that stand alone on its left-hand side.",
       suggestion(var->name, bound));
}

const ir::Domain* find_domain(const std::string& name, const std::vector<Expr>& roots,
                              DomainOf domain_of, const ir::Domain* found) {
  ir::for_each_node(roots, [&](const Expr& e) {
    const ir::Domain* domain = e.op() == Op::Var ? domain_of(e) : nullptr;
    if (domain == nullptr || domain == found) return;
    if (found != nullptr) {
      fail("an update of ", quote(name), " uses the domains ", quote(found->name), " and ",
           quote(domain->name), ", but may have only one. Make one domain with the dimensions ",
           "of both, or put one inside an inline reduction such as sum.");
    }
    found = domain;
  });
  return found;
}

// Maps each Var that stands alone on the left to the Func's own Var for that position.
ir::Bindings pure_vars_of(const ir::Func& func, const std::vector<Expr>& args, DomainOf domain_of) {
  ir::Bindings pure;
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_pure_var(args[i], domain_of)) continue;
    const std::string& name = args[i]->name;
    for (size_t other = 0; other < args.size(); ++other) {
      if (other == i || func.dims[other].var != name) continue;
      fail("an update of ", quote(func.name), " has ", quote(name), " as argument ", i + 1,
           ", but the pure definition has it as argument ", other + 1,
           ". A pure Var keeps its position; use a reduction domain instead.");
    }
    if (!pure.emplace(name, ir::make_var(func.dims[i].var)).second) {
      fail("an update of ", quote(func.name), " repeats ", quote(name),
           " on its left-hand side. Use a reduction domain instead.");
    }
  }
  return pure;
}

void check_self_reference(const ir::Func& func, const std::vector<Expr>& args, const Expr& call,
                          DomainOf domain_of) {
  for (size_t i = 0; i < args.size(); ++i) {
    if (!is_pure_var(args[i], domain_of) || call[i] == args[i]) continue;
    fail("an update of ", quote(func.name), " has the pure Var ", quote(args[i]->name),
         " as argument ", i + 1, ", so every use of ", quote(func.name),
         " in it must have exactly that there. Use a reduction domain to reach other points.");
  }
}

void check_types(const ir::Func& func, const std::vector<Expr>& values) {
  if (values.size() != func.stages[0].values.size()) {
    fail(quote(func.name), " has ", count_of(func.tuple_size(), "value"),
         " at each point, but an update gives ", values.size(), ".");
  }
  for (int i = 0; i < func.tuple_size(); ++i) {
    if (values[i].type() == func.type(i)) continue;
    fail(func.tuple_size() > 1 ? concat("element ", i, " of ") : "", quote(func.name), " is ",
         func.type(i), ", but an update gives ", values[i].type(), ". Cast the update to ",
         func.type(i), ", or the pure definition to ", values[i].type(), ".");
  }
}

}  // namespace

bool is_partly_undefined(const Expr& value) {
  return value && value.op() != Op::Undef &&
         ir::any_node(value, [](const Expr& e) { return e.op() == Op::Undef; });
}

std::vector<Expr> call_args(std::string_view name, int rank, std::vector<Expr> args) {
  if (args.size() != static_cast<size_t>(rank)) {
    fail(quote(name), " has ", count_of(rank, "dimension"), ", but is given ",
         count_of(args.size(), "argument"), ".");
  }
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i] && args[i].type() == Int(32)) continue;
    args[i] = as_index(args[i], concat("argument ", i + 1, " of ", quote(name)));
  }
  return args;
}

void check_uniform(const Expr& e, std::string_view what) {
  check_operand(e);
  ir::for_each_node(e, [&](const Expr& node) {
    const Op op = node.op();
    if (op != Op::Var && op != Op::Call && op != Op::Random && op != Op::Undef) return;
    fail(what, " may use only constants, parameters and the shapes of buffers, but uses ",
         quote(node->name.empty() ? ir::op_name(op) : node->name), ".");
  });
}

Expr uniform_index(const Expr& e, std::string_view what) {
  check_uniform(e, what);
  return rules::cast(Int(32), e);
}

ir::Domain make_domain(const std::string& name, const std::vector<Expr>& bounds) {
  if (bounds.empty() || bounds.size() % 2 != 0 || bounds.size() / 2 > ir::kMaxRank) {
    fail("the domain ", quote(name), " needs a min and an extent for each of 1 to ", ir::kMaxRank,
         " dimensions, but is given ", count_of(bounds.size(), "value"), ".");
  }
  const std::string what = concat("a bound of the domain ", quote(name));
  ir::Domain domain{.name = name};
  for (size_t i = 0; i < bounds.size(); i += 2) {
    domain.vars.push_back({ir::domain_var_name(name, static_cast<int>(i / 2)),
                           uniform_index(bounds[i], what), uniform_index(bounds[i + 1], what)});
  }
  return domain;
}

void restrict_domain(ir::Domain& domain, const Expr& condition) {
  check_operand(condition);
  if (!condition.type().is_bool()) {
    fail("the condition of ", quote(domain.name), " must be bool, but it is ", condition.type(),
         ". Compare it with zero.");
  }
  domain.predicate =
      domain.predicate ? rules::binary(Op::And, domain.predicate, condition) : condition;
}

ir::Func define(const std::string& name, const std::vector<Expr>& args, std::vector<Expr> values,
                DomainOf domain_of) {
  if (args.size() > ir::kMaxRank) {
    fail(quote(name), " has ", args.size(), " dimensions; the limit is ", ir::kMaxRank, ".");
  }
  check_values(name, values);
  ir::Func func{.name = name};
  std::vector<std::string> bound;
  for (const Expr& arg : args) {
    if (!is_pure_var(arg, domain_of)) {
      fail("argument ", bound.size() + 1, " in the first definition of ", quote(name),
           " is not a Var. Define it everywhere first, as in ", untagged(name),
           "(x) = 0, and then update it.");
    }
    if (std::ranges::count(bound, arg->name) != 0) {
      fail("the definition of ", quote(name), " repeats the Var ", quote(arg->name), ".");
    }
    bound.push_back(arg->name);
    func.dims.push_back({.var = arg->name});
  }
  ir::for_each_node(values, [&](const Expr& e) {
    if (e.op() != Op::Var) return;
    if (const ir::Domain* domain = domain_of(e)) {
      fail("the first definition of ", quote(name), " uses the domain ", quote(domain->name),
           ". Put the expression in an inline reduction such as sum, or make it an update.");
    }
    if (std::ranges::count(bound, e->name) == 0) fail_unbound(name, e, bound);
  });
  ir::Definition definition{.args = args, .values = std::move(values)};
  check_undef_is_whole(name, definition);
  bind_random_calls(definition, args);
  func.stages.push_back(std::move(definition));
  return func;
}

void update(ir::Func& func, std::vector<Expr> args, std::vector<Expr> values, DomainOf domain_of,
            const ir::Domain* over) {
  check_values(func.name, values);
  check_types(func, values);
  ir::Definition definition{call_args(func.name, func.rank(), std::move(args)), std::move(values)};
  for (int i = 0; i < func.tuple_size(); ++i) {
    const Expr current = ir::make_call(func.type(i), func.name, definition.args, i);
    definition.values[i] = keep_where_undef(definition.values[i], current);
  }
  const ir::Domain* domain = find_domain(func.name, expressions_of(definition), domain_of, over);
  if (domain != nullptr) {
    definition.domain = *domain;
    find_domain(func.name, {domain->predicate}, domain_of, domain);
  }
  check_undef_is_whole(func.name, definition);

  const ir::Bindings pure = pure_vars_of(func, definition.args, domain_of);
  std::vector<std::string> bound;
  bool renames = false;
  for (const auto& [name, own] : pure) {
    bound.push_back(name);
    renames = renames || name != own->name;
  }
  ir::for_each_node(expressions_of(definition), [&](const Expr& e) {
    if (is_pure_var(e, domain_of) && !pure.contains(e->name)) fail_unbound(func.name, e, bound);
    if (e.op() == Op::Call && e->name == func.name) {
      check_self_reference(func, definition.args, e, domain_of);
    }
  });

  std::vector<Expr> variables;
  for (const Expr& arg : definition.args) {
    if (is_pure_var(arg, domain_of)) variables.push_back(pure.at(arg->name));
  }
  for (const ir::DomainVar& var : definition.domain.vars) {
    variables.push_back(ir::make_var(var.name));
  }
  if (renames) {
    rewrite_all(definition,
                [&](const Expr& e) { return is_pure_var(e, domain_of) ? pure.at(e->name) : e; });
  }
  bind_random_calls(definition, variables);
  func.stages.push_back(std::move(definition));
}

ir::Func implicit_start(const std::string& name, const std::vector<Expr>& args, Op op,
                        const std::vector<Operand>& operands, DomainOf domain_of) {
  std::set<std::string> taken;
  for (const Expr& arg : args) {
    if (is_pure_var(arg, domain_of)) taken.insert(arg->name);
  }
  std::vector<Expr> vars;
  for (const Expr& arg : args) {
    std::string fresh = concat("v", vars.size());
    while (taken.contains(fresh)) fresh += '_';
    vars.push_back(is_pure_var(arg, domain_of) ? arg : ir::make_var(fresh));
  }
  std::vector<Expr> starts;
  for (const Operand& operand : operands) {
    check_operand(operand.expr);
    starts.push_back(ir::make_int(operand.expr.type(), op == Op::Add || op == Op::Sub ? 0 : 1));
  }
  return define(name, vars, std::move(starts), domain_of);
}

std::vector<Expr> compound_values(const ir::Func& func, const std::vector<Expr>& args, Op op,
                                  const std::vector<Operand>& operands) {
  if (operands.size() != func.stages[0].values.size()) {
    fail(quote(func.name), " has ", count_of(func.tuple_size(), "value"),
         " at each point, but an update gives ", operands.size(), ".");
  }
  const std::vector<Expr> point = call_args(func.name, func.rank(), args);
  std::vector<Expr> values;
  for (int i = 0; i < func.tuple_size(); ++i) {
    values.push_back(
        rules::binary(op, ir::make_call(func.type(i), func.name, point, i), operands[i]));
  }
  return values;
}

std::string implicit_var_name(int index) { return concat("_", index); }

}  // namespace bromide::rules
