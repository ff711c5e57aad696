#include "frontend/rules/facts.h"

#include "frontend/rules/definitions.h"
#include "frontend/rules/functions.h"
#include "frontend/rules/messages.h"

namespace bromide::rules {
namespace {

using ir::DirectiveArg;
using Kind = DirectiveArg::Kind;

ir::FuncDim& dim_named(ir::Func& func, const std::string& var) {
  std::vector<std::string> names;
  for (ir::FuncDim& dim : func.dims) {
    if (dim.var == var) return dim;
    names.push_back(quote(dim.var));
  }
  fail(quote(var), " is not a Var of ", quote(func.name), ", which has ",
       names.empty() ? "none" : join(names, ", "), ".");
}

// An undefined value leaves the field as it was.
void set(ir::Expr& field, const DirectiveArg& arg, const std::string& method) {
  if (arg.kind != Kind::Value) {
    fail(method, " needs a number, a size or a parameter",
         arg.text.empty() ? "" : concat(", not ", quote(arg.text)), ".");
  }
  if (arg.value) field = uniform_index(arg.value, concat("an argument of ", method));
}

void set_estimates(ir::Func& func, const ir::Directive& directive) {
  const std::vector<DirectiveArg>& args = directive.args;
  bool fits = args.size() == 1 && args[0].items.size() == func.dims.size();
  for (size_t i = 0; fits && i < func.dims.size(); ++i) fits = args[0].items[i].items.size() == 2;
  if (!fits) {
    fail("set_estimates needs a list with one {min, extent} for each of the ",
         count_of(func.dims.size(), "dimension"), " of ", quote(func.name), ".");
  }
  for (size_t i = 0; i < func.dims.size(); ++i) {
    set(func.dims[i].estimated_min, args[0].items[i].items[0], directive.method);
    set(func.dims[i].estimated_extent, args[0].items[i].items[1], directive.method);
  }
}

}  // namespace

ir::Requirement requirement(const ir::Expr& condition, std::vector<ir::Expr> items) {
  check_uniform(condition, "the condition of require");
  if (!condition.type().is_bool())
    fail("the condition of require must be bool, but it is ", condition.type(), ".");
  for (const ir::Expr& item : items) {
    if (!item || item.op() != ir::Op::Text) check_uniform(item, "the message of require");
  }
  if (items.empty() || items[0].op() != ir::Op::Text) items.insert(items.begin(), text(""));
  return {condition, std::move(items)};
}

bool apply_fact(ir::Func& func, const ir::Directive& directive) {
  const std::string& method = directive.method;
  if (method == "set_estimates") {
    set_estimates(func, directive);
    return true;
  }
  const bool estimates = method == "set_estimate" || method == "estimate";
  const bool has_min = method != "bound_extent";
  if (!estimates && has_min && method != "bound") return false;
  const std::vector<DirectiveArg>& args = directive.args;
  if (args.size() != (has_min ? 3 : 2) || args[0].kind != Kind::Name) {
    fail(method, " takes a Var", has_min ? ", a min" : "", " and an extent.");
  }
  if (directive.stage != 0 || !directive.conditions.empty()) {
    fail(method, " applies to a whole Func, not to an update or a specialisation.");
  }
  ir::FuncDim& dim = dim_named(func, args[0].text);
  if (has_min) set(estimates ? dim.estimated_min : dim.bound_min, args[1], method);
  set(estimates ? dim.estimated_extent : dim.bound_extent, args.back(), method);
  return true;
}

}  // namespace bromide::rules
