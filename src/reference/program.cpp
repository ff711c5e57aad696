#include "reference/program.h"

#include <algorithm>

namespace bromide::reference {
namespace {

using ir::Op;

// A batch shorter than this spends most of its time choosing what to do.
constexpr int64_t kUsefulBatch = 32;

// Any pure loop can be batched. Of a domain's, only the innermost keeps the order of the points.
int choose_batch_loop(const Program& program) {
  const int candidates = std::min(program.pure_loops + 1, static_cast<int>(program.loops.size()));
  int best = 0;
  for (int i = 0; i < candidates; ++i) {
    if (program.loops[i].extent >= kUsefulBatch) return i;
    if (program.loops[i].extent > program.loops[best].extent) best = i;
  }
  return best;
}

class Builder {
 public:
  Builder(const Environment& env, Program& program) : env_(env), program_(program) {}

  void build(const ir::Definition& definition) {
    Scope scope;
    for (int i = 0; i < static_cast<int>(program_.loops.size()); ++i) {
      const bool is_batched = i == program_.batch_loop;
      scope.vars[program_.loops[i].var] = push({.operation = {.op = Op::Var, .index = i},
                                                .rate = is_batched ? Rate::PerLane : Rate::PerBatch,
                                                .counts_up = is_batched});
    }
    for (const ir::Expr& term : conjuncts(definition.domain.predicate)) {
      const int holds = add(term, scope);
      program_.mask = program_.mask < 0 ? holds
                                        : push({.operation = {Op::And, Bool(), Bool(), Bool(), 2},
                                                .args = {program_.mask, holds}});
    }
    for (const ir::Expr& arg : definition.args) program_.place.push_back(add(arg, scope));
    for (const ir::Expr& value : definition.values) {
      program_.values.push_back(value.op() == Op::Undef ? -1 : add(value, scope));
    }
  }

 private:
  struct Scope {
    std::map<std::string, int> vars;
    ir::ExprMap<int> done;
  };

  int push(Step step) {
    for (const int arg : step.args) step.rate = std::max(step.rate, program_.steps[arg].rate);
    if (step.mask >= 0) step.rate = std::max(step.rate, program_.steps[step.mask].rate);
    program_.steps.push_back(std::move(step));
    return static_cast<int>(program_.steps.size()) - 1;
  }

  int add(const ir::Expr& e, Scope& scope) {
    if (e.op() == Op::Var) return scope.vars.at(e->name);
    if (const auto found = scope.done.find(e); found != scope.done.end()) return found->second;
    std::vector<int> args;
    for (const ir::Expr& arg : e->args) args.push_back(add(arg, scope));
    return scope.done[e] = e.op() == Op::Call ? add_call(e, std::move(args))
                                              : add_operation(e, std::move(args));
  }

  int add_call(const ir::Expr& e, std::vector<int> args) {
    if (const auto stored = env_.arrays.find(e->name); stored != env_.arrays.end()) {
      const bool reads_own_stores =
          &stored->second == program_.target && program_.batch_loop >= program_.pure_loops;
      return push({.operation = {.op = Op::Call},
                   .args = std::move(args),
                   .array = &stored->second.at(e->index),
                   .mask = program_.mask,
                   .rate = reads_own_stores ? Rate::InOrder : Rate::PerBatch});
    }
    const ir::Func& func = *env_.funcs.at(e->name);
    Scope& scope = calls_[{&func, args}];
    for (int d = 0; d < func.rank(); ++d) scope.vars[func.dims[d].var] = args[d];
    return add(func.stages[0].values[e->index], scope);
  }

  int add_operation(const ir::Expr& e, std::vector<int> args) {
    if (args.empty()) return push({.operation = {.op = Op::Const, .index = env_.leaf(e).i}});
    if (e.op() == Op::Likely || e.op() == Op::StrictFloat) return args[0];
    Step step{.operation = env_.operation_of(e), .source = e.get()};
    if (e.type() == Int(32) && (e.op() == Op::Add || e.op() == Op::Sub)) {
      const Step& a = program_.steps[args[0]];
      const Step& b = program_.steps[args[1]];
      step.counts_up = (a.counts_up && b.rate < Rate::PerLane) ||
                       (b.counts_up && a.rate < Rate::PerLane && e.op() == Op::Add);
    }
    if (e.op() == Op::Print) {
      program_.prints = true;
      step.rate = Rate::PerLane;
      step.mask = program_.mask;
    }
    step.args = std::move(args);
    return push(std::move(step));
  }

  const Environment& env_;
  Program& program_;
  std::map<std::pair<const ir::Func*, std::vector<int>>, Scope> calls_;
};

// Steps that run for every lane at once hand their slots on, which keeps a long program in cache.
void assign_slots(Program& program) {
  std::vector<Step>& steps = program.steps;
  const int count = static_cast<int>(steps.size());
  std::vector<int> last_use(count, 0);
  for (int i = 0; i < count; ++i) {
    const int when = steps[i].rate == Rate::InOrder ? count : i;
    for (const int arg : steps[i].args) {
      last_use[arg] = std::max(last_use[arg], when);
      steps[arg].is_spread |= steps[i].rate >= Rate::PerLane && steps[i].array == nullptr;
    }
    if (steps[i].mask >= 0) last_use[steps[i].mask] = count;
  }
  for (const int kept : program.place) last_use[kept] = count;
  for (const int kept : program.values) {
    if (kept < 0) continue;
    last_use[kept] = count;
    steps[kept].is_spread = true;
  }
  if (program.mask >= 0) last_use[program.mask] = count;

  std::vector<int> free_slots;
  for (int i = 0; i < count; ++i) {
    if (steps[i].rate == Rate::PerLane && !free_slots.empty()) {
      steps[i].slot = free_slots.back();
      free_slots.pop_back();
    } else {
      steps[i].slot = program.slots++;
    }
    for (const int arg : steps[i].args) {
      if (steps[arg].rate != Rate::PerLane || last_use[arg] != i) continue;
      free_slots.push_back(steps[arg].slot);
      last_use[arg] = count;
    }
  }
}

}  // namespace

Program build_program(const Environment& env, const ir::Func& func, int stage,
                      const StageLoops& loops) {
  Program program{.loops = loops.pure, .pure_loops = static_cast<int>(loops.pure.size())};
  program.loops.insert(program.loops.end(), loops.domain.begin(), loops.domain.end());
  if (program.loops.empty()) program.loops.push_back({"", 0, 1});
  program.batch_loop = choose_batch_loop(program);
  program.target = &env.arrays.at(func.name);
  Builder(env, program).build(func.stages[stage]);
  assign_slots(program);
  return program;
}

}  // namespace bromide::reference
