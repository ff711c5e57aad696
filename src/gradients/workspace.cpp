#include "gradients/workspace.h"

#include <algorithm>

#include "analysis/calls.h"
#include "support/text.h"

namespace bromide::gradients {
namespace {

constexpr int64_t kTypicalExtent = 1024, kTypicalParameter = 8;
constexpr double kEndless = 1e18;

bool is_comparison(Op op) { return op == Op::Lt || op == Op::Le; }

bool is_on_coordinates(const Expr& e) {
  return !e->reads_memory && e->variables != 0 && !e->args.empty() && e[0].type() == Int(32);
}

}  // namespace

Exprs Term::expressions() const {
  Exprs all = conditions;
  all.insert(all.end(), target.begin(), target.end());
  all.push_back(value);
  return all;
}

void Term::map(FunctionRef<Expr(const Expr&)> change) {
  for (Expr& condition : conditions) condition = change(condition);
  for (Expr& position : target) position = change(position);
  value = change(value);
}

bool Term::operator==(const Term& other) const {
  const auto same = [](const Loop& a, const Loop& b) {
    return a.var == b.var && a.range.lo == b.range.lo && a.range.hi == b.range.hi;
  };
  return value == other.value && target == other.target && conditions == other.conditions &&
         std::ranges::equal(loops, other.loops, same);
}

Workspace::Workspace(ir::Pipeline& extended) : pipeline(extended), values(extended, simplify) {
  const auto is_natural = [&](const Expr& size) {
    simplify.assume(size, {0, analysis::Range::kHighest});
  };
  for (const ir::Input& input : pipeline.inputs) {
    names_.insert(input.name);
    for (const ir::BufferDim& dim : input.dims) {
      if (!dim.extent || dim.extent.op() != Op::Size) continue;
      names_.insert(dim.extent->name);
      is_natural(dim.extent);
    }
  }
  for (const ir::Constant& constant : pipeline.constants) names_.insert(constant.name);
  for (const ir::Param& param : pipeline.params) names_.insert(param.name);
  for (const ir::Func& func : pipeline.funcs) {
    names_.insert(func.name);
    for (const ir::Definition& stage : func.stages) {
      names_.insert(stage.domain.name);
      ir::for_each_node(ir::expressions_of(stage), [&](const Expr& e) {
        if (e.op() == Op::BufferExtent) is_natural(e);
      });
    }
  }
}

std::string Workspace::claim_name(const std::string& wanted) {
  std::string name = wanted;
  for (int n = 2; !names_.insert(name).second; ++n) name = concat(wanted, '_', n);
  return name;
}

Loop Workspace::new_loop(const Interval& range) {
  const Interval simple{simplify(range.lo), simplify(range.hi)};
  return {ir::make_var(concat("\x1floop", variables_++)), simple, simple};
}

Loop Workspace::new_counter(const Expr& extent) {
  const Loop loop = new_loop({ir::make_i32(0), extent - 1});
  simplify.assume(loop.var, {0, ir::as_int(loop.range.hi).value_or(analysis::Range::kHighest)});
  return loop;
}

Loops Workspace::new_loops(const Box& box) {
  Loops loops;
  for (const Interval& side : box) loops.push_back(new_loop(side));
  return loops;
}

ir::Func Workspace::define(const std::string& wanted_name, const Exprs& vars, Exprs initial) {
  ir::Func func{.name = claim_name(wanted_name), .stages = {{vars, std::move(initial)}}};
  for (const Expr& var : vars) func.dims.push_back({.var = var->name});
  return func;
}

void Workspace::update(ir::Func& func, const Loops& loops, Exprs args, Exprs next) {
  ir::Definition definition{std::move(args), std::move(next)};
  if (!loops.empty()) definition.domain.name = claim_name("r");
  ir::Bindings renamed;
  for (const Loop& loop : loops) {
    const std::string name =
        ir::domain_var_name(definition.domain.name, static_cast<int>(renamed.size()));
    definition.domain.vars.push_back({name, loop.range.lo, simplify(loop.extent())});
    renamed[loop.var->name] = ir::make_var(name);
  }
  ir::Substitution rename(renamed);
  analysis::map_definition(definition, [&](const Expr& e) { return rename(e); });
  func.stages.push_back(std::move(definition));
}

Expr Workspace::add(ir::Func func) {
  const Expr call = ir::make_call(func.type(), func.name, func.stages[0].args);
  pipeline.funcs.push_back(std::move(func));
  return call;
}

Box Workspace::reach(const Loops& loops, const Exprs& exprs) {
  analysis::IntervalAnalysis intervals = values.analysis();
  for (const Loop& loop : loops) intervals.vary(loop.var->name, loop.readable);
  return intervals.of(exprs);
}

Expr Workspace::settle(const Loops& loops, const Expr& root) {
  analysis::IntervalAnalysis intervals(simplify);
  for (const Loop& loop : loops) intervals.vary(loop.var->name, loop.range);
  const auto at_least = [&](const Expr& gap, int64_t limit) {
    const Expr lowest = intervals.of(simplify(gap)).lo;
    return lowest && simplify.range(lowest).lo >= limit;
  };
  return simplify(ir::rewrite(simplify(root), [&](const Expr& e) {
    const Op op = e.op();
    if ((!is_comparison(op) && op != Op::Min && op != Op::Max) || !is_on_coordinates(e)) return e;
    const bool is_below = at_least(e[1] - e[0], op == Op::Lt ? 1 : 0);
    if (!is_below && !at_least(e[0] - e[1], op == Op::Le ? 1 : 0)) return e;
    return is_comparison(op) ? ir::make_bool(is_below) : e[is_below == (op == Op::Min) ? 0 : 1];
  }));
}

Expr Workspace::typical_value(const Expr& symbol) const {
  if (symbol.op() == Op::Param) {
    const ir::Param* param = pipeline.find_param(symbol->name);
    if (param != nullptr && (param->estimate || param->default_value))
      return param->estimate ? param->estimate : param->default_value;
    return ir::make_int(symbol.type(), symbol.type().is_float() ? 1 : kTypicalParameter);
  }
  if (symbol.op() == Op::BufferMin) return ir::make_i32(0);
  const bool is_length = symbol.op() >= Op::Size && symbol.op() <= Op::BufferStride;
  return is_length ? ir::make_i32(kTypicalExtent) : symbol;
}

double Workspace::typical_length(const Interval& range) {
  if (!range.bounded()) return kEndless;
  const auto guess = [&](const Expr& end) {
    const Expr value = ir::rewrite(end, [&](const Expr& e) { return typical_value(e); }, typical_);
    return simplify(value);
  };
  const auto gap = ir::as_int(simplify(guess(range.hi) - guess(range.lo)));
  return gap ? std::max(static_cast<double>(*gap) + 1, 1.0) : kEndless;
}

double Workspace::typical_volume(const Loops& loops) {
  double volume = 1;
  for (const Loop& loop : loops) volume *= typical_length(loop.readable);
  return volume;
}

Loops loops_in(const Exprs& exprs, const Loops& loops) {
  Loops found;
  for (const Loop& loop : loops) {
    if (std::ranges::any_of(exprs, [&](const Expr& e) { return uses(e, loop); }))
      found.push_back(loop);
  }
  return found;
}

Exprs vars_of(const Loops& loops) {
  Exprs vars;
  for (const Loop& loop : loops) vars.push_back(loop.var);
  return vars;
}

Expr zero_of(Type type) { return ir::make_int(type, 0); }

Type adjoint_type(Type type) { return type.bits() < 32 ? Float(32) : type; }

// The hint lets a tile that is away from the borders drop the test.
Expr masked(const Exprs& conditions, const Expr& value) {
  Exprs borders, others;
  for (const Expr& condition : ir::conjuncts(ir::all_of(conditions))) {
    const bool is_border = is_comparison(condition.op()) && is_on_coordinates(condition);
    (is_border ? borders : others).push_back(condition);
  }
  const Expr zero = zero_of(value.type());
  const Expr inner = others.empty() ? value : ir::select(ir::all_of(others), value, zero);
  if (borders.empty()) return inner;
  return ir::select(ir::all_of(borders), ir::make(Op::Likely, value.type(), {inner}), zero);
}

}  // namespace bromide::gradients
