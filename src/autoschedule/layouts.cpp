#include "autoschedule/layouts.h"

#include <algorithm>

#include "analysis/calls.h"
#include "autoschedule/families/product_form.h"
#include "autoschedule/sizes.h"
#include "autoschedule/structure.h"
#include "ir/visit.h"

namespace bromide::autoschedule {
namespace {

constexpr int64_t kShortestRow = 16;
// A producer this much smaller than another, such as a table of weights, has no say.
constexpr double kNegligible = 4;

// It stages its operands, so it reads and writes either way equally well, and its readers may not.
bool is_product(const Draft& draft, const std::string& name, const Shape& shape,
                analysis::Estimator& estimate) {
  ProductForm form(draft, name);
  return form.is_sum_of_products() && form.describe(shape, estimate);
}

// For each of the Func's dimensions, the size of the largest producer whose rows it runs along. The
// last entry is for rows that only a reduction runs along.
std::vector<double> sizes_along_rows(const Draft& draft, const ir::Func& func,
                                     const std::map<std::string, Shape>& shapes,
                                     analysis::Estimator& estimate) {
  std::vector<double> sizes(func.dims.size() + 1);
  for (const ir::Definition& stage : func.stages) {
    for (const ir::Expr& call : analysis::calls_in(stage.values)) {
      if (call->name == func.name || call->args.size() < 2 || !shapes.contains(call->name))
        continue;
      const bool is_func = draft.pipeline().find_func(call->name) != nullptr;
      if (is_func && is_product(draft, call->name, shapes.at(call->name), estimate)) continue;
      const ir::Expr& along = call[is_func ? draft.schedule_of(call->name).storage_order[0] : 0];
      const auto runs_along = [&](const ir::Expr& arg) {
        return ir::any_node(arg, [&](const ir::Expr& e) {
          return e.op() == ir::Op::Var && ir::uses_var(along, e->name);
        });
      };
      double& size = sizes[std::find_if(stage.args.begin(), stage.args.end(), runs_along) -
                           stage.args.begin()];
      size = std::max(size, volume(shapes.at(call->name)));
    }
  }
  return sizes;
}

bool has_sweep(const ir::Func& func) {
  return std::any_of(func.stages.begin(), func.stages.end(), [&](const ir::Definition& stage) {
    return stage.args != func.stages[0].args;
  });
}

}  // namespace

void follow_layouts(Draft& draft, analysis::Estimator& estimate) {
  const auto shapes = estimate_shapes(draft.analysed(), estimate);
  for (const std::string& name : draft.open_funcs()) {
    const ir::Func& func = draft.func(name);
    // A CPU's vectors run across the lines of a scan, which is why people transpose them.
    if (!shapes.contains(name) || func.rank() < 2 ||
        draft.pipeline().find_output(name) != nullptr ||
        (!draft.options.device.is_gpu() && has_sweep(func))) {
      continue;
    }
    const std::vector<double> sizes = sizes_along_rows(draft, func, shapes, estimate);
    const auto inner = std::max_element(sizes.begin(), sizes.end()) - sizes.begin();
    const auto has_a_say = [&](double size) { return size * kNegligible >= sizes[inner]; };
    if (inner == 0 || inner == func.rank() ||
        std::count_if(sizes.begin(), sizes.end(), has_a_say) > 1 ||
        std::min(shapes.at(name)[0].extent, shapes.at(name)[inner].extent) < kShortestRow ||
        is_product(draft, name, shapes.at(name), estimate) ||
        !draft.choices.agree(about(func, "transpose"), true)) {
      continue;
    }
    Names order{func.dims[inner].var};
    for (int d = 0; d < inner; ++d) order.push_back(func.dims[d].var);
    draft.at(name).call("reorder_storage", order);
  }
}

}  // namespace bromide::autoschedule
