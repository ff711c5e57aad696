#include "analysis/inliner.h"

#include <bromide/error.h>

#include "support/text.h"

namespace bromide::analysis {
namespace {

using ir::Expr;

// Beyond this, a kernel compiler would take minutes over the result.
constexpr int64_t kMostNodes = 8'000'000;

}  // namespace

void Inliner::add(const ir::Func& func) {
  Body body;
  for (const ir::FuncDim& dim : func.dims) body.vars.push_back(dim.var);
  for (const Expr& value : func.stages[0].values) body.values.push_back((*this)(value));
  bodies_[func.name] = std::move(body);
}

Expr Inliner::operator()(const Expr& e) {
  const auto rule = [&](const Expr& node) {
    return node.op() == ir::Op::Call && bodies_.contains(node->name) ? expand(simplify_(node))
                                                                     : node;
  };
  return simplify_(ir::rewrite(e, rule, expanded_));
}

Expr Inliner::expand(const Expr& call) {
  if (const auto known = calls_.find(call); known != calls_.end()) return known->second;
  Body& body = bodies_.at(call->name);
  ir::Bindings bindings;
  for (size_t d = 0; d < body.vars.size(); ++d) {
    if (call[d].op() != ir::Op::Var || call[d]->name != body.vars[d])
      bindings[body.vars[d]] = call[d];
  }
  if (!bindings.empty()) {
    if (body.nodes == 0) ir::for_each_node(body.values, [&](const Expr&) { ++body.nodes; });
    work_ += body.nodes;
  }
  if (work_ > kMostNodes) {
    throw CompileError(concat("inlining '", call->name,
                              "' makes the code too large. Give it, or some of "
                              "the Funcs that it reads, a compute_root() or compute_at()."));
  }
  const Expr& value = body.values[static_cast<size_t>(call->index)];
  return calls_[call] = simplify_(ir::substitute(value, std::move(bindings)));
}

}  // namespace bromide::analysis
