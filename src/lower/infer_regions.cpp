#include <algorithm>

#include "ir/build.h"
#include "lower/branches.h"
#include "lower/passes.h"
#include "support/text.h"

namespace bromide::lower {
namespace {

using analysis::Box;
using analysis::Interval;
using ir::Expr;
using Conditions = std::vector<Expr>;

// Leaves room for tiles to overshoot a region without overflowing.
constexpr int64_t kLargestCoordinate = INT32_MAX - (1 << 20);

struct Need {
  Box box;
  Conditions conditions;
};

bool contains(const Conditions& conditions, const Expr& condition) {
  return std::find(conditions.begin(), conditions.end(), condition) != conditions.end();
}

Expr covers(const Box& outer, const Box& inner) {
  Conditions conditions;
  for (size_t d = 0; d < inner.size(); ++d) {
    conditions.push_back(ir::le(outer[d].lo, inner[d].lo));
    conditions.push_back(ir::le(inner[d].hi, outer[d].hi));
  }
  return ir::all_of(conditions);
}

class Inference {
 public:
  explicit Inference(Program& program) : program_(program), simplify_(program.simplify) {}

  void run() {
    ir::Pipeline& pipeline = program_.pipeline;
    for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
      if (pipeline.find_output(func->name) != nullptr) {
        infer_output(*func);
      } else if (needs_.contains(func->name)) {
        infer_internal(*func);
      }
    }
    for (const ir::Input& input : pipeline.inputs) check_buffer("input", input.name);
    for (const ir::Constant& constant : pipeline.constants) check_buffer("constant", constant.name);
    std::erase_if(pipeline.funcs,
                  [&](const ir::Func& func) { return !program_.regions.contains(func.name); });
  }

 private:
  Check& check_if(const Conditions& conditions, const Expr& holds) {
    return program_.check(ir::either(ir::negation(ir::all_of(conditions)), holds));
  }

  void add_need(const std::string& name, const Box& box, const Conditions& conditions) {
    for (Need& need : needs_[name]) {
      if (need.conditions == conditions) return analysis::include(need.box, box, simplify_);
    }
    needs_[name].push_back({box, conditions});
  }

  // The box of an idle consumer is meaningless, so each counts only under its conditions.
  Need merge(std::vector<Need> needs) {
    std::stable_sort(needs.begin(), needs.end(), [](const Need& a, const Need& b) {
      return a.conditions.size() < b.conditions.size();
    });
    Conditions common = needs[0].conditions;
    for (const Need& need : needs) {
      std::erase_if(common, [&](const Expr& e) { return !contains(need.conditions, e); });
    }
    Box box = needs[0].box;
    Expr any = ir::make_bool(false);
    for (Need& need : needs) {
      std::erase_if(need.conditions, [&](const Expr& e) { return contains(common, e); });
      const Expr active = ir::all_of(need.conditions);
      for (size_t d = 0; d < box.size(); ++d) {
        const Interval both = analysis::hull(box[d], need.box[d], simplify_);
        for (const auto end : {&Interval::lo, &Interval::hi}) {
          if (!(both.*end)) {
            box[d].*end = Expr();
            continue;
          }
          const Expr grown = ir::select(any, both.*end, need.box[d].*end);
          box[d].*end = simplify_(ir::select(active, grown, box[d].*end));
        }
      }
      const bool completes = any == simplify_(ir::negation(active));
      any = completes ? ir::make_bool(true) : simplify_(ir::either(any, active));
    }
    common.push_back(any);
    return {box, ir::conjuncts(ir::all_of(common))};
  }

  void infer_output(const ir::Func& func) {
    Need whole{program_.box_of(func.name), {}};
    for (const Interval& side : whole.box) {
      whole.conditions.push_back(simplify_(ir::lt(ir::make_i32(0), side.hi - side.lo + 1)));
    }
    whole.conditions = ir::conjuncts(ir::all_of(whole.conditions));
    Region region{analysis::stage_regions(func, whole.box, program_.values, simplify_),
                  whole.conditions};
    require_bounded(func, func.name, region.stored);
    add_need(func.name, region.stored, whole.conditions);
    check_buffer("output", func.name);
    region.stages.assign(func.stages.size(), whole.box);
    region.stored = whole.box;
    finish(func, std::move(region));
  }

  void infer_internal(const ir::Func& func) {
    Need need = merge(needs_.at(func.name));
    apply_bounds(func, need);
    for (size_t d = 0; d < need.box.size(); ++d) {
      if (!need.box[d].bounded()) refuse_unbounded(*unbounded_readers_.at(func.name), func.name, d);
      const std::string name = concat(func.name, '.', func.dims[d].var);
      need.box[d] = {program_.host_value(name + ".min", need.box[d].lo),
                     program_.host_value(name + ".max", need.box[d].hi)};
    }
    Region region{analysis::stage_regions(func, need.box, program_.values, simplify_),
                  need.conditions};
    require_bounded(func, func.name, region.stored);
    check_size(func, region);
    finish(func, std::move(region));
  }

  void apply_bounds(const ir::Func& func, Need& need) {
    const bool at_root =
        program_.scheduled.funcs.at(func.name).compute.kind == schedule::Level::Kind::Root;
    for (size_t d = 0; d < need.box.size(); ++d) {
      const ir::FuncDim& dim = func.dims[d];
      // An extent alone speaks of each realization, which is the whole region only at the root.
      if (!dim.bound_extent || !need.box[d].bounded() || (!dim.bound_min && !at_root)) continue;
      const Expr lo = dim.bound_min ? dim.bound_min : need.box[d].lo;
      const Interval bound{lo, simplify_(lo + dim.bound_extent - 1)};
      check_if(need.conditions, covers({bound}, {need.box[d]}))
          << concat("'", func.name, "' is bounded to ") << Box{bound}
          << concat(" in '", dim.var, "', but ") << Box{need.box[d]}
          << " is needed. Widen the bound.";
      need.box[d] = bound;
    }
  }

  void check_size(const ir::Func& func, const Region& region) {
    const Expr limit = ir::make_i32(kLargestCoordinate);
    Conditions fits;
    for (const Interval& side : region.stored) {
      fits.insert(fits.end(), {ir::le(-limit, side.lo), ir::le(side.hi, limit),
                               ir::le(side.hi - side.lo, limit)});
    }
    check_if(region.conditions, ir::all_of(fits))
        << concat("'", func.name, "' is needed over ") << region.stored
        << ", which is beyond 32-bit coordinates. Clamp the coordinates at which it is read.";
  }

  void finish(const ir::Func& func, Region region) {
    for (int stage = 0; stage < static_cast<int>(func.stages.size()); ++stage) {
      for (const Branch& branch : branches_of(program_, func, stage)) {
        Conditions conditions = region.conditions;
        conditions.insert(conditions.end(), branch.conditions.begin(), branch.conditions.end());
        if (!branch.schedule->failure.empty()) {
          check_if(conditions, ir::make_bool(false))
              << concat("'", func.name, "': ", branch.schedule->failure);
          continue;
        }
        for (const Expr& runs : analysis::domain_conditions(branch.definition.domain, simplify_)) {
          conditions.push_back(runs);
        }
        if (ir::is_const(simplify_(ir::all_of(conditions)), 0)) continue;
        const analysis::Footprint touched = analysis::footprint(
            func, branch.definition, region.stages[stage], program_.values, simplify_);
        for (const auto& [callee, box] : touched.read) {
          if (callee == func.name) continue;
          if (!std::all_of(box.begin(), box.end(),
                           [](const Interval& side) { return side.bounded(); })) {
            unbounded_readers_[callee] = &func;
          }
          add_need(callee, box, ir::conjuncts(ir::all_of(conditions)));
        }
      }
    }
    program_.regions.emplace(func.name, std::move(region));
  }

  [[noreturn]] static void refuse_unbounded(const ir::Func& user, const std::string& used,
                                            size_t dimension) {
    ir::fail_at(user.stages.back().location,
                concat("'", user.name, "' uses '", used,
                       "' at a coordinate that has no known limits, in dimension ", dimension,
                       ". Wrap that coordinate in clamp()."));
  }

  static void require_bounded(const ir::Func& user, const std::string& used, const Box& box) {
    for (size_t d = 0; d < box.size(); ++d) {
      if (!box[d].bounded()) refuse_unbounded(user, used, d);
    }
  }

  void check_buffer(const char* role, const std::string& name) {
    const Box given = program_.box_of(name);
    for (const Need& need : needs_[name]) {
      if (unbounded_readers_.contains(name))
        require_bounded(*unbounded_readers_.at(name), name, need.box);
      check_if(need.conditions, covers(given, need.box))
          << concat(role, " '", name, "' is too small: the pipeline needs the region ") << need.box
          << ", and was given " << given
          << ". Pass a larger buffer, ask for a smaller output, or add a boundary condition or a "
             "clamp.";
      analysis::include(program_.input_needs[name], need.box, simplify_);
    }
  }

  Program& program_;
  analysis::Simplifier& simplify_;
  std::map<std::string, std::vector<Need>> needs_;
  std::map<std::string, const ir::Func*> unbounded_readers_;
};

}  // namespace

void infer_regions(Program& program) { Inference(program).run(); }

}  // namespace bromide::lower
