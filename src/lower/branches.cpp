#include "lower/branches.h"

#include "analysis/calls.h"
#include "ir/build.h"

namespace bromide::lower {
namespace {

using ir::Expr;

struct Collector {
  Program& program;
  const ir::Definition& definition;
  const std::vector<Expr>& known;
  std::vector<Branch> branches;

  Expr under(const std::vector<Expr>& conditions, const Expr& e) const {
    return program.simplify(analysis::assuming(known, analysis::assuming(conditions, e)));
  }

  void add(const schedule::StageSchedule& schedule, std::vector<Expr> conditions) {
    const auto with = [&](const Expr& added) {
      return ir::conjuncts(program.simplify(ir::both(ir::all_of(conditions), added)));
    };
    for (const schedule::Specialization& special : schedule.specializations) {
      const Expr condition = under(conditions, special.condition);
      if (!ir::is_const(condition, 0)) add(special.schedule, with(condition));
      if (ir::is_const(condition, 1)) return;
      conditions = with(ir::negation(condition));
    }
    Branch branch{conditions, definition, &schedule};
    analysis::map_definition(branch.definition,
                             [&](const Expr& e) { return under(conditions, e); });
    for (ir::DomainVar& var : branch.definition.domain.vars) {
      var.min = under(conditions, var.min);
      var.extent = under(conditions, var.extent);
    }
    branches.push_back(std::move(branch));
  }
};

}  // namespace

std::vector<Branch> branches_of(Program& program, const ir::Func& func, int stage,
                                const std::vector<Expr>& known) {
  Collector collector{program, func.stages[stage], known, {}};
  collector.add(program.scheduled.funcs.at(func.name).stages[stage], {});
  return std::move(collector.branches);
}

}  // namespace bromide::lower
