#include "lower/product/nest.h"

#include <bromide/error.h>

#include <algorithm>
#include <numeric>

#include "analysis/sum_of_products.h"
#include "ir/build.h"
#include "support/text.h"

namespace bromide::lower::product {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

bool is_zero(const Expr& e) { return ir::is_const(e, 0) || ir::as_float(e) == 0.0; }

class Reader {
 public:
  Reader(Program& program, const Stmt& launch)
      : program_(program), simplify_(program.simplify), launch_(launch) {}

  Nest run() {
    collect(launch_->body[0], {});
    check_form();
    const Site& update = sites_[1];
    const Axis& points = sites_[0].loops;
    nest_.terms.assign(update.loops.begin(), update.loops.end() - std::ssize(points));
    const Expr old = ir::make(
        {Op::Load, update.store->exprs[1].type(), {update.store->exprs[0]}, update.store->name});
    std::vector<std::string> names;
    for (const Loop& loop : points) names.push_back(loop.var->name);
    const auto factors = analysis::added_factors(update.store->exprs[1], old, names, simplify_);
    if (!factors) {
      refuse("its update must add a product, of 32-bit numbers or of 16-bit floats");
    }
    nest_.sum_type = (*factors)[0].type();
    divide_loops(points, *factors);
    for (const Expr& guard : update.guards) add_guard(guard);
    for (Operand& operand : nest_.operands) simplify_under_conditions(operand, update.loops);
    order_terms();
    read_stores(old);
    return nest_;
  }

 private:
  struct Site {
    Stmt store;
    Axis loops;
    std::vector<Expr> guards;
  };

  [[noreturn]] void refuse(std::string_view reason) const {
    throw CompileError(concat("'", launch_->label, "' cannot be a gpu_product(): ", reason,
                              ". Schedule it with gpu_tile() instead."));
  }

  void collect(const Stmt& s, Site around) {
    if (s->kind == StmtKind::Store) {
      around.store = s;
      return sites_.push_back(around);
    }
    if (s->kind == StmtKind::For) {
      if (!ir::is_uniform(s->exprs[0]) || !s->is_loop(ir::LoopKind::Serial))
        refuse("its loops must be serial, with extents that do not depend on each other");
      around.loops.insert(around.loops.begin(), {ir::make_var(s->name), s->exprs[0]});
    } else if (s->kind == StmtKind::If) {
      if (s->body.size() > 1 || s->exprs[0]->reads_memory)
        refuse("its domain has a condition on data");
      for (const Expr& part : ir::conjuncts(s->exprs[0])) around.guards.push_back(part);
    }
    for (const Stmt& child : s->body) collect(child, around);
  }

  void check_form() const {
    const auto is_private = [&](const Site& site) {
      return program_.buffers.at(site.store->name).memory == ir::Memory::Private;
    };
    bool fits = sites_.size() > 2 && is_private(sites_[0]) &&
                sites_[0].store->name == sites_[1].store->name && sites_[0].store->stage == 0 &&
                sites_[1].store->stage == 1 && ir::as_int(sites_[0].store->exprs[0]) &&
                sites_[0].store->exprs[0] == sites_[1].store->exprs[0];
    for (size_t i = 2; fits && i < sites_.size(); ++i) {
      fits = sites_[i].store->label == launch_->label &&
             sites_[i].loops.size() == sites_[0].loops.size() &&
             sites_[i].guards == sites_[2].guards;
    }
    if (!fits) {
      refuse(
          "it must read one point of one Func with one update, which stays inline, and everything "
          "else must be pure or at the root");
    }
  }

  // Results in one tile must have the same terms. A condition that the stores share is a tail's.
  bool limits_terms(const Loop& loop) const {
    const std::vector<Expr>& guards = sites_[1].guards;
    const std::vector<Expr>& tails = sites_[2].guards;
    return std::any_of(guards.begin(), guards.end(), [&](const Expr& guard) {
      return std::find(tails.begin(), tails.end(), guard) == tails.end() &&
             ir::uses_var(guard, loop.var->name);
    });
  }

  // The columns take the innermost loop that only one factor uses.
  void divide_loops(const Axis& points, std::array<Expr, 2> factors) {
    for (const Loop& loop : points) {
      const bool in_first = ir::uses_var(factors[0], loop.var->name);
      if (in_first == ir::uses_var(factors[1], loop.var->name) || limits_terms(loop)) {
        nest_.batch.push_back(loop);
        continue;
      }
      const bool swaps = in_first && nest_.operands[kColumns].side.empty();
      if (swaps) std::swap(factors[0], factors[1]);
      nest_.operands[in_first && !swaps ? kRows : kColumns].side.push_back(loop);
    }
    for (const int side : {kRows, kColumns})
      nest_.operands[side].value = peeled(factors[side], nest_.operands[side].conditions);
  }

  // Zero padding becomes conditions, so that what is left is often a bare load.
  Expr peeled(const Expr& e, std::vector<Expr>& conditions) {
    if (e.op() == Op::Likely) return peeled(e[0], conditions);
    if (e.op() == Op::Cast) return ir::with_args(e, {peeled(e[0], conditions)});
    if (e.op() != Op::Select || e[0]->reads_memory || (!is_zero(e[1]) && !is_zero(e[2]))) return e;
    const bool is_reversed = is_zero(e[1]);
    for (const Expr& part : ir::conjuncts(is_reversed ? simplify_(ir::negation(e[0])) : e[0]))
      conditions.push_back(part);
    return peeled(e[is_reversed ? 2 : 1], conditions);
  }

  // Both operands of a term that is left out are zero, so an infinite one cannot spoil the sum.
  void add_guard(const Expr& guard) {
    const bool on[] = {uses_any(guard, nest_.operands[kRows].side),
                       uses_any(guard, nest_.operands[kColumns].side)};
    if (on[kRows] && on[kColumns]) refuse("it has a loop fused from rows and columns");
    for (const int side : {kRows, kColumns}) {
      if (!on[1 - side]) nest_.operands[side].conditions.push_back(guard);
    }
  }

  bool implies(const std::vector<Expr>& excesses, const Expr& goal) {
    return goal && std::any_of(excesses.begin(), excesses.end(), [&](const Expr& known) {
             return simplify_.difference(goal, known).hi <= 0;
           });
  }

  // Clamps that only keep an unused address in range are dropped.
  void simplify_under_conditions(Operand& operand, const Axis& loops) {
    std::vector<Expr> known;
    for (const Loop& loop : loops) known.push_back(simplify_(loop.var - loop.extent + 1));
    std::erase_if(operand.conditions,
                  [&](const Expr& part) { return implies(known, excess_of(simplify_, part)); });
    for (const Expr& part : operand.conditions) {
      if (const Expr excess = excess_of(simplify_, part)) known.push_back(excess);
    }
    operand.value = simplify_(ir::rewrite(operand.value, [&](const Expr& e) {
      if ((e.op() != Op::Min && e.op() != Op::Max) || e.type() != Int(32) || e->reads_memory)
        return e;
      for (const int low : {0, 1}) {
        if (implies(known, simplify_(e[low] - e[1 - low])))
          return e[e.op() == Op::Min ? low : 1 - low];
      }
      return e;
    }));
  }

  // The innermost loop is the one along which the operands have the longest runs in memory.
  void order_terms() {
    const auto score = [&](const Loop& loop) {
      const int64_t extent = ir::as_int(loop.extent).value_or(INT32_MAX);
      int64_t runs = 0;
      for (const Operand& operand : nest_.operands) {
        for (const Expr& load : outer_loads(operand.value))
          runs += std::min<int64_t>(run_length(program_, load->name, load[0], loop.var), extent);
      }
      return std::pair(runs, extent);
    };
    Axis& terms = nest_.terms;
    const auto best =
        std::max_element(terms.begin(), terms.end(),
                         [&](const auto& a, const auto& b) { return score(a) < score(b); });
    if (best != terms.end()) std::rotate(terms.begin(), best, best + 1);
  }

  void read_stores(const Expr& old) {
    const Type wide = nest_.sum_type;
    nest_.sum = ir::make_var(program_.fresh("sum"), wide);
    const Expr& start = sites_[0].store->exprs[1];
    Expr whole = nest_.sum;
    if (!is_zero(start)) whole = (start.type() == wide ? start : ir::cast(wide, start)) + whole;
    if (old.type() != wide) whole = ir::cast(old.type(), whole);
    for (size_t i = 2; i < sites_.size(); ++i) {
      nest_.stores.push_back(
          ir::rewrite_exprs(sites_[i].store, [&](const Expr& e) { return e == old ? whole : e; }));
    }
    nest_.store_conditions = sites_[2].guards;
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  const Stmt& launch_;
  std::vector<Site> sites_;
  Nest nest_;
};

void add_outer_loads(const Expr& e, ir::ExprSet& seen, std::vector<Expr>& loads) {
  if (!e->reads_memory || !seen.insert(e).second) return;
  if (e.op() == Op::Load) return loads.push_back(e);
  for (const Expr& arg : e->args) add_outer_loads(arg, seen, loads);
}

}  // namespace

Nest read_nest(Program& program, const Stmt& launch) { return Reader(program, launch).run(); }

bool uses_any(const Expr& e, const Axis& axis) {
  return std::any_of(axis.begin(), axis.end(),
                     [&](const Loop& loop) { return ir::uses_var(e, loop.var->name); });
}

std::vector<Expr> outer_loads(const Expr& e) {
  ir::ExprSet seen;
  std::vector<Expr> loads;
  add_outer_loads(e, seen, loads);
  return loads;
}

int run_length(Program& program, const std::string& buffer, const Expr& address, const Expr& var) {
  analysis::Simplifier& simplify = program.simplify;
  const Type type = address.type();
  const Expr atom = type == var.type() ? var : ir::cast(type, var);
  const analysis::Linear others =
      simplify.linear(address).plus(analysis::Linear::of_atom(atom), -1);
  if (!others.fits(type)) return 0;
  const Expr rest = others.to_expr(type);
  if (ir::uses_var(rest, var->name)) return 0;
  const FlatBuffer& memory = program.buffers.at(buffer);
  const analysis::Congruence known = simplify.congruence(rest);
  return static_cast<int>(std::gcd(std::gcd(known.modulus, known.remainder),
                                   std::min(memory.alignment, 16) / memory.type.bytes()));
}

Expr excess_of(analysis::Simplifier& simplify, const Expr& condition) {
  const Op op = condition.op();
  if ((op != Op::Lt && op != Op::Le) || condition[0].type() != Int(32)) return {};
  return simplify(condition[0] - condition[1] + (op == Op::Lt ? 1 : 0));
}

}  // namespace bromide::lower::product
