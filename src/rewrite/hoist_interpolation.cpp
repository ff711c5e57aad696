#include "rewrite/hoist_interpolation.h"

#include <bromide/error.h>

#include <optional>

#include "ir/build.h"
#include "ir/visit.h"
#include "rewrite/edit.h"
#include "support/text.h"

namespace bromide::rewrite {
namespace {

using ir::Expr;
using ir::Op;

constexpr size_t kMostAxes = 5;

// A full tree of lerps with one weight a level. Bit k of a corner's position picks the side at
// level k.
struct Interpolation {
  Expr root;
  std::vector<Expr> weights;
  std::vector<Expr> corners;
  size_t level = 0, dimension = 0;  // of the axis to hoist
};

std::optional<Interpolation> as_tree(const Expr& e, size_t depth) {
  if (e.op() == Op::Call) return Interpolation{e, {}, {e}};
  if (e.op() != Op::Lerp || depth == 0) return std::nullopt;
  auto low = as_tree(e[0], depth - 1);
  const auto high = as_tree(e[1], depth - 1);
  if (!low || !high || low->weights != high->weights) return std::nullopt;
  low->root = e;
  low->weights.push_back(e[2]);
  low->corners.insert(low->corners.end(), high->corners.begin(), high->corners.end());
  return low;
}

bool depends_only_on(const Expr& e, const std::string& var) {
  return !e->reads_memory && !ir::any_node(e, [&](const Expr& node) {
    return node.op() == Op::Var && node->name != var;
  });
}

// Across this level the corners differ in one dimension, and in the same way.
bool is_axis(const Interpolation& tree, const std::string& var) {
  const size_t bit = size_t{1} << tree.level;
  const Expr& first = tree.corners[0];
  for (size_t i = 0; i < tree.corners.size(); ++i) {
    const Expr& corner = tree.corners[i];
    if (corner->name != first->name || corner->index != first->index) return false;
    std::vector<Expr> expected = tree.corners[i & ~bit]->args;
    expected[tree.dimension] = tree.corners[i & bit][tree.dimension];
    if (corner->args != expected || !depends_only_on(corner[tree.dimension], var)) return false;
  }
  return ir::uses_var(first[tree.dimension], var) && depends_only_on(tree.weights[tree.level], var);
}

std::optional<Interpolation> find(const ir::Func& func, const std::string& var) {
  std::optional<Interpolation> best;
  bool is_strict = false;
  if (func.has_updates()) return best;
  ir::for_each_node(func.stages[0].values, [&](const Expr& e) {
    is_strict = is_strict || e.op() == Op::StrictFloat;
    auto tree = e.op() == Op::Lerp ? as_tree(e, kMostAxes) : std::nullopt;
    if (!tree || tree->weights.size() < 2 || (best && best->weights.size() >= tree->weights.size()))
      return;
    for (tree->level = 0; tree->level < tree->weights.size(); ++tree->level) {
      for (tree->dimension = 0; tree->dimension < tree->corners[0]->args.size();
           ++tree->dimension) {
        if (is_axis(*tree, var)) best = tree;
      }
    }
  });
  return is_strict ? std::nullopt : best;
}

}  // namespace

bool can_hoist_interpolation(const ir::Func& func, const std::string& var) {
  return find(func, var).has_value();
}

void hoist_interpolation(ir::Pipeline& pipeline, const std::string& func_name,
                         const std::string& var, const std::string& name) {
  ir::Func& func = func_named(pipeline, func_name);
  const auto tree = find(func, var);
  if (!tree) {
    throw CompileError(concat(
        "'", func_name, "' has no nest of lerps with an axis that depends on '", var, "' alone."));
  }
  const size_t bit = size_t{1} << tree->level;
  std::vector<std::string> vars;
  std::vector<Expr> ends[2];
  for (size_t d = 0; d < tree->corners[0]->args.size(); ++d) {
    vars.push_back(d == tree->dimension ? var : concat(var, "_at", d));
    ends[0].push_back(d == tree->dimension ? tree->corners[0][d] : ir::make_var(vars[d]));
    ends[1].push_back(d == tree->dimension ? tree->corners[bit][d] : ir::make_var(vars[d]));
  }
  const Type type = tree->root.type();
  const Expr blend =
      ir::make(Op::Lerp, type,
               {ir::with_args(tree->corners[0], ends[0]), ir::with_args(tree->corners[0], ends[1]),
                tree->weights[tree->level]});
  std::vector<Expr> values;
  for (size_t i = 0; i < tree->corners.size(); ++i) {
    std::vector<Expr> at = tree->corners[i]->args;
    at[tree->dimension] = ir::make_var(var);
    if ((i & bit) == 0) values.push_back(ir::make_call(type, name, at));
  }
  for (size_t level = 0; level < tree->weights.size(); ++level) {
    if (level == tree->level) continue;
    for (size_t i = 0; 2 * i < values.size(); ++i) {
      values[i] =
          ir::make(Op::Lerp, type, {values[2 * i], values[2 * i + 1], tree->weights[level]});
    }
    values.resize(values.size() / 2);
  }
  ir::ExprMap<Expr> replaced{{tree->root, values[0]}};
  for (Expr& value : func.stages[0].values)
    value = ir::rewrite(value, [](const Expr& e) { return e; }, replaced);
  insert_before(pipeline, func_name, make_func(name, vars, {blend}));
}

}  // namespace bromide::rewrite
