#include <cmath>

#include "ir/build.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;

// A quotient that is an integer in truth must not come out just below it.
bool is_discontinuous(const Expr& e) {
  const bool to_integer =
      (e.op() == Op::Cast || e.op() == Op::SaturatingCast) && !e.type().is_float();
  return to_integer || (e.op() >= Op::Floor && e.op() <= Op::Trunc) ||
         (e.op() >= Op::Eq && e.op() <= Op::Le);
}

class ExactNodes {
 public:
  explicit ExactNodes(const std::vector<Expr>& roots) {
    ir::for_each_node(roots, [&](const Expr& e) {
      for (const Expr& arg : e->args) {
        if (e.op() == Op::Call || e.op() == Op::StrictFloat) add_all(arg);
        if (is_discontinuous(e)) add_scaled(arg);
      }
    });
  }
  bool contains(const Expr& e) const { return nodes_.contains(e); }

 private:
  void add_all(const Expr& e) {
    if (!whole_.insert(e).second || e.op() == Op::Call) return;
    nodes_.insert(e);
    for (const Expr& arg : e->args) add_all(arg);
  }

  // Through offsets, scales and clamps, but not through arithmetic that mixes two values.
  void add_scaled(const Expr& e) {
    if (!e.type().is_float() || !nodes_.insert(e).second) return;
    if (e.op() == Op::Select) {
      add_scaled(e[1]);
      add_scaled(e[2]);
    } else if (e.op() >= Op::Add && e.op() <= Op::Max) {
      if (ir::is_uniform(e[1])) add_scaled(e[0]);
      if (ir::is_uniform(e[0])) add_scaled(e[1]);
    }
  }

  ir::ExprSet nodes_, whole_;
};

Expr relaxed(const Expr& e) {
  const auto constant = ir::as_float(e[1]);
  if (e.op() == Op::Add) return constant == 0.0 ? e[0] : ir::as_float(e[0]) == 0.0 ? e[1] : e;
  if (constant && std::isnormal(static_cast<float>(1 / *constant))) {
    return e[0] * ir::make_float(e.type(), 1 / *constant);
  }
  if (!constant && ir::is_uniform(e[1])) return e[0] * (ir::make_float(e.type(), 1) / e[1]);
  return ir::make(
      {.op = Op::Div, .type = e.type(), .args = e->args, .index = ir::kRelaxedDivision});
}

}  // namespace

void relax_floats(Program& program) {
  if (program.options.precision == ir::Precision::Strict) return;
  const std::vector<Expr> roots = ir::all_exprs(program.body);
  const ExactNodes exact(roots);
  ir::ExprMap<Expr> replaced;
  ir::for_each_node(roots, [&](const Expr& e) {
    std::vector<Expr> args;
    for (const Expr& arg : e->args) args.push_back(replaced.at(arg));
    const Expr node = ir::with_args(e, std::move(args));
    const bool relaxes = (e.op() == Op::Div || e.op() == Op::Add) && e.type().is_float() &&
                         e.type().bits() >= 32 && !exact.contains(e) && !ir::is_uniform(e);
    replaced.emplace(e, relaxes ? relaxed(node) : node);
  });
  program.body = ir::map_exprs(program.body, [&](const Expr& e) { return replaced.at(e); });
}

}  // namespace bromide::lower
