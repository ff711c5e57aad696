#include "autoschedule/windows.h"

#include <algorithm>

#include "ir/build.h"

namespace bromide::autoschedule {
namespace {

using ir::Expr;
using ir::Op;

constexpr size_t kFewestTerms = 4, kMostTerms = 512;
constexpr int kDeepestTerm = 12;

void collect(const Expr& e, Op op, std::vector<Expr>& operations, ir::ExprSet& terms) {
  if (e.op() != op) {
    if (e->reads_memory) terms.insert(e);
  } else if (operations.size() < kMostTerms) {
    for (const Expr& arg : e->args) collect(arg, op, operations, terms);
    operations.push_back(e);
  }
}

}  // namespace

std::vector<std::pair<Window, std::vector<Expr>>> find_windows(const std::vector<Expr>& values,
                                                               const Names& vars,
                                                               bool may_reorder_floats,
                                                               analysis::Simplifier& simplify) {
  std::vector<Expr> sums;
  ir::ExprSet inner;
  ir::for_each_node(values, [&](const Expr& e) {
    const bool adds = e.op() == Op::Add && (may_reorder_floats || !e.type().is_float());
    if (!e->reads_memory || (!adds && e.op() != Op::Min && e.op() != Op::Max)) return;
    sums.push_back(e);
    for (const Expr& arg : e->args) {
      if (arg.op() == e.op()) inner.insert(arg);
    }
  });
  std::vector<std::pair<Window, std::vector<Expr>>> found;
  for (const Expr& sum : sums) {
    std::vector<Expr> operations;
    ir::ExprSet terms;
    if (!inner.contains(sum)) collect(sum, sum.op(), operations, terms);
    if (terms.size() < kFewestTerms || operations.size() >= kMostTerms) continue;
    Window window{.terms = static_cast<double>(terms.size())};
    for (const std::string& var : vars) {
      ir::Substitution next({{var, ir::make_var(var) + 1}});
      window.runs.push_back(
          static_cast<double>(std::count_if(terms.begin(), terms.end(), [&](const Expr& term) {
            return term->depth > kDeepestTerm || !ir::uses_var(term, var) ||
                   !terms.contains(simplify(next(term)));
          })));
    }
    const auto is_long = [&](double runs) { return runs < 0.7 * window.terms; };
    if (window.terms >= kManyTerms || std::any_of(window.runs.begin(), window.runs.end(), is_long))
      found.emplace_back(std::move(window), std::move(operations));
  }
  return found;
}

// A run's first sum takes all its terms, and each neighbour's only two or three more operations.
// Even short runs have pairs in common, if there are many of them.
double shared_operations(const Window& window, size_t dimension, double points) {
  const double runs = window.runs[dimension];
  const double length = window.terms / runs;
  const double by_runs =
      runs * (length - 1 + std::min(2.4, length / 2) * (points - 1)) / points + runs - 1;
  return std::min(by_runs, (window.terms - 1) * (runs < kManyTerms ? 1 : 0.65 + 0.35 / points));
}

}  // namespace bromide::autoschedule
