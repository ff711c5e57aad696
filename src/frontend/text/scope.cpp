#include "frontend/text/scope.h"

#include <cmath>

#include "frontend/rules/definitions.h"
#include "frontend/text/parse.h"
#include "ir/visit.h"

namespace bromide::text {

using ir::Expr;
using ir::Op;
using rules::fail;
using rules::quote;
using Kind = Symbol::Kind;

const Expr& Value::expr() const {
  if (elements.size() != 1) {
    fail("this is a tuple of ", elements.size(), " values. Pick one with [0], [1] and so on.");
  }
  if (real && std::isfinite(*real) && std::isinf(*ir::as_float(elements[0]))) {
    fail(*real, " is too large for f32. Write f64(", *real, ").");
  }
  return elements[0];
}

std::vector<Expr> Value::tuple() const {
  return elements.size() == 1 ? std::vector{expr()} : elements;
}

std::string_view noun_for(Kind kind) {
  constexpr std::string_view kNouns[] = {"a let",      "a parameter", "a size",  "an input",
                                         "a constant", "a Func",      "a domain"};
  return kNouns[static_cast<int>(kind)];
}

std::vector<Expr> Callee::operator()(std::vector<Expr> args) const {
  args = rules::call_args(name, rank, std::move(args));
  std::vector<Expr> values;
  for (const Type type : types) {
    values.push_back(ir::make_call(type, name, args, static_cast<int>(values.size())));
  }
  return values;
}

Scope::Scope(const ir::Pipeline& finished) {
  const auto add = [&](const std::string& name, Kind kind, size_t index, Value value) {
    symbols_[name] = {kind, index, std::move(value), true};
  };
  pipeline.inputs = finished.inputs;
  pipeline.constants = finished.constants;
  for (size_t i = 0; i < finished.inputs.size(); ++i) {
    add(finished.inputs[i].name, Kind::Input, i, {});
    for (const ir::BufferDim& dim : finished.inputs[i].dims) {
      if (dim.extent && dim.extent.op() == Op::Size)
        add(dim.extent->name, Kind::Size, 0, dim.extent);
    }
  }
  for (size_t i = 0; i < finished.constants.size(); ++i) {
    add(finished.constants[i].name, Kind::Constant, i, {});
  }
  for (const ir::Param& param : finished.params) {
    add(param.name, Kind::Param, 0, ir::make_symbol(Op::Param, param.type, param.name));
  }
  for (const ir::Output& output : finished.outputs) {
    declare_output({.text = output.func}, output);
  }
  for (const ir::Func& func : finished.funcs) {
    for (const ir::Definition& stage : func.stages) {
      const bool is_new = find(stage.domain.name) == nullptr;
      if (stage.domain.vars.empty() || (!is_new && stage.domain.vars.size() > 1)) continue;
      add(stage.domain.name, Kind::Domain, domains_.size(), {});
      domains_.push_back(stage.domain);
    }
  }
}

Symbol* Scope::find(std::string_view name) {
  const auto found = symbols_.find(name);
  return found == symbols_.end() ? nullptr : &found->second;
}

Symbol& Scope::declare(const Token& name, Kind kind, size_t index, Value value) {
  if (const Symbol* existing = find(name.text)) {
    fail(quote(name.text), " is already ", noun_for(existing->kind), ". Choose another name.");
  }
  const bool quoted = name.kind == Token::Kind::QuotedName;
  return symbols_[name.text] = {kind, index, std::move(value), quoted, false, ++clock_};
}

std::vector<std::string> Scope::names() const {
  std::vector<std::string> all;
  for (const auto& entry : symbols_) all.push_back(entry.first);
  return all;
}

std::string Scope::fresh_name(std::string_view stem) {
  int& count = stem_counts_[std::string(stem)];
  std::string name;
  do {
    name = concat(stem, '$', ++count);
  } while (find(name) != nullptr);
  return name;
}

Value Scope::value_of(std::string_view name, Symbol& symbol) {
  charge(symbol.value.elements.size());
  if (symbol.kind != Kind::Let || symbol.order > last_redeclaration_) return symbol.value;
  charge(symbol.value.elements);
  ir::for_each_node(symbol.value.elements, [&](const Expr& e) {
    const ir::Domain* domain = e.op() == Op::Var ? domain_of(e) : nullptr;
    if (domain == nullptr || find(domain->name)->order < symbol.order) return;
    fail(quote(name), " uses an earlier domain that was also called ", quote(domain->name),
         ". Give the domains different names.");
  });
  symbol.order = ++clock_;
  return symbol.value;
}

Callee Scope::callee(const Symbol& symbol) const {
  if (symbol.kind == Kind::Input) {
    const ir::Input& input = pipeline.inputs[symbol.index];
    return {input.name, static_cast<int>(input.dims.size()), {input.type}};
  }
  if (symbol.kind == Kind::Constant) {
    const ir::Constant& constant = pipeline.constants[symbol.index];
    return {constant.name, static_cast<int>(constant.extents.size()), {constant.type}};
  }
  const ir::Func& func = pipeline.funcs[symbol.index];
  Callee result{func.name, func.rank()};
  for (int i = 0; i < func.tuple_size(); ++i) result.types.push_back(func.type(i));
  return result;
}

void Scope::declare_domain(const Token& name, ir::Domain domain) {
  if (const Symbol* existing = find(name.text); existing && existing->kind == Kind::Domain) {
    symbols_.erase(name.text);
    last_redeclaration_ = clock_;
  }
  declare(name, Kind::Domain, domains_.size());
  for (const ir::DomainVar& var : domain.vars) domain_of_var_[var.name] = domains_.size();
  domains_.push_back(std::move(domain));
}

const ir::Domain* Scope::domain_of(const Expr& var) const {
  const auto found = domain_of_var_.find(var->name);
  return found == domain_of_var_.end() ? nullptr : &domains_[found->second];
}

void Scope::add_func(const Token& name, ir::Func func) {
  if (pipeline.funcs.size() == ir::kMaxFuncs) {
    fail("the pipeline has more than ", ir::kMaxFuncs, " Funcs, which is the limit.");
  }
  Symbol& symbol = declare(name, Kind::Func, pipeline.funcs.size());
  pipeline.funcs.push_back(std::move(func));
  finish_stage(symbol);
}

void Scope::finish_stage(Symbol& func) {
  const ir::Definition& stage = pipeline.funcs[func.index].stages.back();
  func.order = ++clock_;
  if (!stage.domain.vars.empty()) find(stage.domain.name)->used = true;
  ir::for_each_node(ir::expressions_of(stage), [&](const Expr& e) {
    charge(1 + e->args.size() / 4);
    Symbol* called = e.op() == Op::Call ? find(e->name) : nullptr;
    if (called != nullptr && called != &func) called->used = true;
  });
}

void Scope::declare_output(const Token& name, ir::Output output) {
  if (!outputs_.emplace(name.text, pipeline.outputs.size()).second) {
    fail(quote(name.text), " is already an output.");
  }
  pipeline.outputs.push_back(std::move(output));
}

ir::Output* Scope::find_output(std::string_view name) {
  const auto found = outputs_.find(name);
  return found == outputs_.end() ? nullptr : &pipeline.outputs[found->second];
}

// A Func is complete before another uses it, so the order of last definitions will do.
void Scope::sort_funcs() {
  std::map<int, size_t> by_order;
  for (const auto& entry : symbols_) {
    if (entry.second.kind == Kind::Func) by_order[entry.second.order] = entry.second.index;
  }
  std::vector<ir::Func> sorted;
  for (const auto& entry : by_order) sorted.push_back(std::move(pipeline.funcs[entry.second]));
  pipeline.funcs = std::move(sorted);
  symbols_.clear();
}

void Scope::charge(size_t operations) {
  operations_ += operations;
  if (operations_ > kMaxOperations) {
    fail("the file has more than ", kMaxOperations, " operations, which is the limit.");
  }
}

void Scope::charge(std::span<const Expr> roots) {
  ir::for_each_node(roots, [&](const Expr& e) { charge(1 + e->args.size() / 4); });
}

}  // namespace bromide::text
