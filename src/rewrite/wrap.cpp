#include "rewrite/wrap.h"

#include <bromide/error.h>

#include "analysis/calls.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

ir::Func forwarder(const ir::Pipeline& pipeline, const std::string& wrapped,
                   const std::string& name) {
  if (const ir::Func* func = pipeline.find_func(wrapped)) {
    return make_func(name, var_names(*func), call(*func, func->stages[0].args));
  }
  const ir::Input* input = pipeline.find_input(wrapped);
  const ir::Constant* constant = pipeline.find_constant(wrapped);
  const size_t rank = input != nullptr ? input->dims.size() : constant->extents.size();
  std::vector<std::string> vars;
  for (size_t d = 0; d < rank; ++d) vars.push_back(concat('_', d));
  ir::Func func = make_func(name, vars, {});
  const Type type = input != nullptr ? input->type : constant->type;
  func.stages[0].values = {ir::make_call(type, wrapped, func.stages[0].args)};
  return func;
}

std::set<std::string> direct_readers(const ir::Pipeline& pipeline, const std::string& wrapped,
                                     const std::string& consumer) {
  std::set<std::string> reached{consumer};
  std::set<std::string> readers;
  for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
    if (!reached.contains(func->name) || func->name == wrapped) continue;
    std::set<std::string> callees = analysis::callees(*func);
    if (callees.contains(wrapped)) {
      readers.insert(func->name);
    } else {
      reached.merge(callees);
    }
  }
  if (readers.empty()) {
    throw CompileError(
        concat("'", consumer, "' does not read '", wrapped, "'. Name one of the Funcs that do."));
  }
  return readers;
}

}  // namespace

void wrap(ir::Pipeline& pipeline, const std::string& wrapped,
          const std::vector<std::string>& consumers, Wrapper kind, const std::string& name) {
  std::set<std::string> readers;
  for (const std::string& consumer : consumers) {
    readers.merge(direct_readers(pipeline, wrapped, consumer));
  }
  ir::Func wrapper;
  if (kind == Wrapper::Clone) {
    wrapper = func_named(pipeline, wrapped);
    wrapper.name = name;
    redirect_calls(wrapper, wrapped, name);
  } else {
    wrapper = forwarder(pipeline, wrapped, name);
  }
  insert_after(pipeline, wrapped, std::move(wrapper));
  for (const std::string& reader : readers) {
    redirect_calls(func_named(pipeline, reader), wrapped, name);
  }
}

void separate(ir::Pipeline& pipeline, const std::string& func_name, const std::string& name,
              size_t stages) {
  ir::Func& func = func_named(pipeline, func_name);
  for (const ir::Expr& value : func.stages[0].values) {
    if (value.op() != ir::Op::Undef || pipeline.find_output(func_name) == nullptr) continue;
    throw CompileError(
        concat("'", func_name, "' starts from what its buffer holds, which a copy would lose."));
  }
  ir::Func inner = make_func(name, var_names(func), {});
  const auto end = func.stages.begin() + static_cast<std::ptrdiff_t>(stages);
  inner.stages = {func.stages.begin(), end};
  redirect_calls(inner, func_name, name);
  func.stages.erase(func.stages.begin() + 1, end);
  func.stages[0].values = call(inner, inner.stages[0].args);
  insert_before(pipeline, func_name, std::move(inner));
}

}  // namespace bromide::rewrite
