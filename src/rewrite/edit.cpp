#include "rewrite/edit.h"

#include <bromide/error.h>

#include "analysis/calls.h"
#include "ir/visit.h"
#include "support/check.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

void insert_at(ir::Pipeline& pipeline, std::ptrdiff_t position, ir::Func func) {
  if (is_name_taken(pipeline, func.name)) {
    throw CompileError(concat("the name '", func.name, "' is taken. Choose another."));
  }
  pipeline.funcs.insert(pipeline.funcs.begin() + position, std::move(func));
}

}  // namespace

ir::Func& func_named(ir::Pipeline& pipeline, const std::string& name) {
  const ir::Func* found = pipeline.find_func(name);
  internal_check(found != nullptr, "a rewrite names no Func");
  return pipeline.funcs[static_cast<size_t>(found - pipeline.funcs.data())];
}

void insert_before(ir::Pipeline& pipeline, const std::string& consumer, ir::Func func) {
  insert_at(pipeline, &func_named(pipeline, consumer) - pipeline.funcs.data(), std::move(func));
}

void insert_after(ir::Pipeline& pipeline, const std::string& producer, ir::Func func) {
  const ir::Func* found = pipeline.find_func(producer);
  insert_at(pipeline, found != nullptr ? found - pipeline.funcs.data() + 1 : 0, std::move(func));
}

bool is_name_taken(const ir::Pipeline& pipeline, const std::string& name) {
  return pipeline.find_func(name) != nullptr || pipeline.find_input(name) != nullptr ||
         pipeline.find_constant(name) != nullptr || pipeline.find_param(name) != nullptr;
}

std::string unused_name(const ir::Pipeline& pipeline, const std::string& wanted) {
  std::string name = wanted;
  for (int n = 2; is_name_taken(pipeline, name); ++n) name = concat(wanted, '_', n);
  return name;
}

ir::Func make_func(std::string name, const std::vector<std::string>& vars,
                   std::vector<ir::Expr> values) {
  ir::Func func{.name = std::move(name), .stages = {{.values = std::move(values)}}};
  for (const std::string& var : vars) {
    func.dims.push_back({.var = var});
    func.stages[0].args.push_back(ir::make_var(var));
  }
  return func;
}

std::vector<std::string> var_names(const ir::Func& func) {
  std::vector<std::string> names;
  for (const ir::FuncDim& dim : func.dims) names.push_back(dim.var);
  return names;
}

std::vector<ir::Expr> call(const ir::Func& func, const std::vector<ir::Expr>& args) {
  std::vector<ir::Expr> calls;
  for (int i = 0; i < func.tuple_size(); ++i) {
    calls.push_back(ir::make_call(func.type(i), func.name, args, i));
  }
  return calls;
}

void redirect_calls(ir::Func& consumer, const std::string& callee, const std::string& replacement) {
  ir::ExprMap<ir::Expr> memo;
  const auto redirect = [&](const ir::Expr& e) {
    if (e.op() != ir::Op::Call || e->name != callee) return e;
    return ir::make_call(e.type(), replacement, e->args, static_cast<int>(e->index));
  };
  for (ir::Definition& stage : consumer.stages) {
    analysis::map_definition(stage,
                             [&](const ir::Expr& e) { return ir::rewrite(e, redirect, memo); });
  }
}

}  // namespace bromide::rewrite
