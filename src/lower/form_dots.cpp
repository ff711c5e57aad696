#include <algorithm>

#include "ir/build.h"
#include "ir/instruction.h"
#include "lower/passes.h"

namespace bromide::lower {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

constexpr size_t kLanes = 4;

/// The store `total = total + product`.
struct Step {
  size_t position = 0;
  Expr total, product;
};

/// The vector that a factor is a lane of, where padding does not replace it.
Expr vector_of(const Expr& factor) {
  if (factor.op() == Op::Lane) return factor[0];
  if (factor.op() == Op::Cast) return vector_of(factor[0]);
  if (factor.op() != Op::Select) return {};
  return vector_of(factor[factor[1].op() == Op::Const ? 2 : 1]);
}

/// Undefined unless each product has a factor from one and the same vector.
Expr dot_of(const std::vector<Step>& steps) {
  const auto is_shared = [&](const Expr& vector) {
    const auto has_lane = [&](const Step& step) {
      return vector_of(step.product[0]) == vector || vector_of(step.product[1]) == vector;
    };
    return vector && std::ranges::all_of(steps, has_lane);
  };
  for (const Expr& candidate : steps[0].product->args) {
    const Expr vector = vector_of(candidate);
    if (!is_shared(vector)) continue;
    std::vector<Expr> lanes, others;
    for (const Step& step : steps) {
      const size_t side = vector_of(step.product[0]) == vector ? 0 : 1;
      lanes.push_back(step.product[side]);
      others.push_back(step.product[1 - side]);
    }
    const Type four = Float(32, kLanes);
    return ir::make_instruction(
        ir::Instruction::Dot, Float(32),
        {ir::make(Op::Pack, four, lanes), ir::make(Op::Pack, four, others)});
  }
  return {};
}

class DotFormer {
 public:
  DotFormer(const Program& program, const Stmt& block) : program_(program), body_(block->body) {
    ir::for_each_stmt(block, [&](const Stmt& s) {
      if (s->kind == StmtKind::Store) written_.insert(s->name);
    });
  }

  Stmt run() {
    std::map<std::string, std::vector<Step>> waiting;
    for (size_t i = 0; i < body_.size(); ++i) {
      const std::optional<Step> step = step_at(i);
      // Any other statement may read the totals.
      if (!step) {
        waiting.clear();
        continue;
      }
      std::vector<Step>& steps = waiting[body_[i]->name];
      steps.push_back(*step);
      if (steps.size() < kLanes) continue;
      if (const Expr dot = dot_of(steps)) {
        ir::StmtNode store = *body_[i];
        store.exprs[1] = step->total + dot;
        for (const Step& joined : std::exchange(steps, {}))
          body_[joined.position] = ir::make_block({});
        body_[i] = ir::make_stmt(std::move(store));
      } else {
        steps.erase(steps.begin());
      }
    }
    return ir::make_block(body_);
  }

 private:
  std::optional<Step> step_at(size_t position) const {
    const Stmt& s = body_[position];
    if (s->kind != StmtKind::Store || s->predicate || !ir::is_const(s->exprs[0], 0) ||
        s->exprs[1].op() != Op::Add || s->exprs[1].type() != Float(32) ||
        program_.buffers.at(s->name).memory != ir::Memory::Private) {
      return std::nullopt;
    }
    const Expr& sum = s->exprs[1];
    const size_t side = sum[0].op() == Op::Load ? 0 : 1;
    const Step step{position, sum[side], sum[1 - side]};
    const auto cannot_wait = [&](const Expr& e) {
      return e.op() == Op::Print || e.op() == Op::StrictFloat ||
             (e.op() == Op::Load && written_.contains(e->name));
    };
    const bool fits = step.total.op() == Op::Load && step.total->name == s->name &&
                      step.total[0] == s->exprs[0] && step.product.op() == Op::Mul &&
                      !ir::any_node(step.product, cannot_wait);
    return fits ? std::optional(step) : std::nullopt;
  }

  const Program& program_;
  std::vector<Stmt> body_;
  std::set<std::string> written_;
};

}  // namespace

void form_dots(Program& program) {
  if (program.options.device.mobile == ir::MobileGpu::None ||
      program.options.precision == ir::Precision::Strict) {
    return;
  }
  program.body = ir::rewrite_stmts(program.body, [&](const Stmt& s) {
    return s->kind == StmtKind::Block && s->body.size() >= kLanes ? DotFormer(program, s).run() : s;
  });
}

}  // namespace bromide::lower
