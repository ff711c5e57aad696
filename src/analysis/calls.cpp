#include "analysis/calls.h"

#include "ir/visit.h"

namespace bromide::analysis {

using ir::Expr;

std::vector<Expr> calls_in(std::span<const Expr> roots) {
  std::vector<Expr> reading;
  for (const Expr& root : roots) {
    if (root && root->reads_memory) reading.push_back(root);
  }
  std::vector<Expr> found;
  ir::for_each_node(reading, [&](const Expr& e) {
    if (e.op() == ir::Op::Call) found.push_back(e);
  });
  return found;
}

std::vector<Expr> calls_to(std::span<const Expr> roots, const std::string& callee) {
  std::vector<Expr> found = calls_in(roots);
  std::erase_if(found, [&](const Expr& call) { return call->name != callee; });
  return found;
}

bool calls(const Expr& root, const std::string& callee) {
  return root && root->reads_memory && ir::any_node(root, [&](const Expr& e) {
           return e.op() == ir::Op::Call && e->name == callee;
         });
}

std::set<std::string> callees(const ir::Func& func) {
  std::set<std::string> names;
  for (const ir::Definition& stage : func.stages) {
    for (const Expr& call : calls_in(ir::expressions_of(stage))) names.insert(call->name);
  }
  names.erase(func.name);
  return names;
}

}  // namespace bromide::analysis
