#include "autoschedule/layouts.h"

#include "analysis/calls.h"
#include "autoschedule/sizes.h"
#include "ir/visit.h"

namespace bromide::autoschedule {
namespace {

constexpr int64_t kShortestRow = 16;

// The Func's dimensions that run along the rows of what it reads, and -1 for a reduction.
std::set<int> dimensions_along_rows(const Draft& draft, const ir::Func& func) {
  std::set<int> found;
  for (const ir::Definition& stage : func.stages) {
    if (&stage != func.stages.data() && stage.args == func.stages[0].args) found.insert(-1);
    for (const ir::Expr& call : analysis::calls_in(stage.values)) {
      if (call->name == func.name || call->args.size() < 2) continue;
      const bool is_func = draft.pipeline().find_func(call->name) != nullptr;
      const ir::Expr& along = call[is_func ? draft.schedule_of(call->name).storage_order[0] : 0];
      for (int d = 0; d < func.rank(); ++d) {
        if (ir::any_node(stage.args[d], [&](const ir::Expr& e) {
              return e.op() == ir::Op::Var && ir::uses_var(along, e->name);
            })) {
          found.insert(d);
        }
      }
    }
  }
  return found;
}

}  // namespace

void follow_layouts(Draft& draft, analysis::Estimator& estimate) {
  // A CPU's vectors run across the lines of a scan, which is why people transpose them.
  if (!draft.options.device.is_gpu()) return;
  std::map<std::string, Shape> shapes;
  for (const std::string& name : draft.open_funcs()) {
    const ir::Func& func = draft.func(name);
    const std::set<int> along = dimensions_along_rows(draft, func);
    if (along.size() != 1 || *along.begin() <= 0 || draft.pipeline().find_output(name) != nullptr)
      continue;
    if (shapes.empty()) shapes = estimate_shapes(with_promises_applied(draft.pipeline()), estimate);
    const int inner = *along.begin();
    if (!shapes.contains(name) ||
        std::min(shapes.at(name)[0].extent, shapes.at(name)[inner].extent) < kShortestRow) {
      continue;
    }
    Names order{func.dims[inner].var};
    for (int d = 0; d < inner; ++d) order.push_back(func.dims[d].var);
    draft.at(name).call("reorder_storage", order);
  }
}

}  // namespace bromide::autoschedule
