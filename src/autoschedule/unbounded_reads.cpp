#include "autoschedule/unbounded_reads.h"

#include "analysis/calls.h"
#include "analysis/value_bounds.h"
#include "ir/build.h"

namespace bromide::autoschedule {
namespace {

using analysis::Interval;
using ir::Expr;

// Only whether an interval has ends matters here, so a variable with limits is taken to be 0.
class Limits {
 public:
  explicit Limits(const ir::Pipeline& pipeline) : pipeline_(pipeline) {}

  analysis::IntervalAnalysis within(const ir::Func& func, const std::set<int>& unbounded,
                                    bool inlines = true) {
    analysis::IntervalAnalysis intervals(simplify_, [this, inlines](const Expr& call) {
      return inlines ? of(call) : values_.of(call);
    });
    const Interval origin{ir::make_i32(0), ir::make_i32(0)};
    for (int d = 0; d < func.rank(); ++d)
      intervals.vary(func.dims[d].var, unbounded.contains(d) ? Interval{} : origin);
    return intervals;
  }

  // Adds the Funcs in `e` that have limits only if they are inlined.
  void find_coordinates(const Expr& e, std::set<std::string>& found) {
    for (const Expr& call : analysis::calls_in({&e, 1})) {
      const ir::Func* func = pipeline_.find_func(call->name);
      if (func != nullptr && !values_.of(call).bounded() && of(call).bounded() &&
          found.insert(call->name).second)
        find_coordinates(func->stages[0].values[call->index], found);
    }
  }

 private:
  // A pure Func that computes a coordinate may be inlined, and is then as bounded as its Vars.
  Interval of(const Expr& call) {
    const ir::Func* func = pipeline_.find_func(call->name);
    if (func == nullptr || func->has_updates()) return values_.of(call);
    const Expr& value = func->stages[0].values[call->index];
    if (const auto known = known_.find(value); known != known_.end()) return known->second;
    return known_[value] = within(*func, {}).of(value);
  }

  const ir::Pipeline& pipeline_;
  analysis::Simplifier simplify_;
  analysis::ValueBounds values_{pipeline_, simplify_};
  ir::ExprMap<Interval> known_;
};

}  // namespace

void settle_unbounded_funcs(Draft& draft) {
  const std::vector<ir::Func>& funcs = draft.pipeline().funcs;
  Limits limits(draft.pipeline());
  std::map<std::string, std::set<int>> unbounded;
  for (auto func = funcs.rbegin(); func != funcs.rend(); ++func) {
    const std::set<int> own = unbounded[func->name];
    if (!own.empty() && !func->has_updates() && !draft.is_settled(func->name))
      draft.settle(func->name);
    analysis::IntervalAnalysis intervals = limits.within(*func, own);
    analysis::IntervalAnalysis if_stored = limits.within(*func, own, false);
    for (const ir::Definition& stage : func->stages) {
      for (const Expr& call : analysis::calls_in(ir::expressions_of(stage))) {
        for (int d = 0; d < std::ssize(call->args); ++d) {
          if (own.empty() && !call[d]->reads_memory) continue;
          if (!intervals.of(call[d]).bounded()) {
            unbounded[call->name].insert(d);
          } else if (!if_stored.of(call[d]).bounded()) {
            limits.find_coordinates(call[d], draft.coordinates);
          }
        }
      }
    }
  }
  std::erase_if(draft.coordinates, [&](const std::string& name) {
    return draft.schedule_of(name).compute.kind != schedule::Level::Kind::Inline;
  });
  for (const std::string& name : draft.coordinates) draft.settle(name);
}

}  // namespace bromide::autoschedule
