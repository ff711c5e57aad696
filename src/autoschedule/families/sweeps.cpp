#include "autoschedule/families/sweeps.h"

#include "analysis/calls.h"
#include "analysis/reduction.h"
#include "autoschedule/families/scan.h"
#include "autoschedule/sizes.h"
#include "autoschedule/structure.h"
#include "rewrite/edit.h"

namespace bromide::autoschedule {
namespace {

constexpr int64_t kShortestTransposedSide = 128;

bool walks_rows_in_turn(const Draft& draft, const ir::Func& func) {
  const int row = draft.schedule_of(func.name).storage_order[0];
  for (int k = 1; k < std::ssize(func.stages); ++k) {
    const std::vector<ir::DomainVar>& vars = func.stages[k].domain.vars;
    if (swept_dimension(func, k) == row && !vars.empty() &&
        !func.stages[k].args[row]->reads_memory &&
        !analysis::is_independent(func, k, vars[0].name) && !as_parallel_scan(draft, func, k))
      return true;
  }
  return false;
}

void store_transposed(Draft& draft, const std::string& name, const std::vector<int>& order) {
  const Names vars = rewrite::var_names(draft.func(name));
  draft.at(name).call("compute_root").call("reorder_storage", {vars[order[1]], vars[order[0]]});
}

}  // namespace

std::optional<int> swept_dimension(const ir::Func& func, int stage) {
  std::optional<int> swept;
  for (int d = 0; d < func.rank(); ++d) {
    if (func.is_pure_dim(stage, d)) continue;
    if (swept) return std::nullopt;
    swept = d;
  }
  return swept;
}

bool is_swept(const Draft& draft, const ir::Func& func) {
  bool has_domain = false;
  for (int k = 1; k < std::ssize(func.stages); ++k) {
    if (!swept_dimension(func, k)) return false;
    has_domain = has_domain || !func.stages[k].domain.vars.empty();
  }
  const bool is_in_place = func.stages[0].values[0].op() == ir::Op::Undef &&
                           draft.pipeline().find_output(func.name) != nullptr;
  return has_domain && !is_in_place;
}

Names separate_axes(Draft& draft, const std::string& name) {
  Names parts;
  for (int k = 2; k < std::ssize(draft.func(name).stages); ++k) {
    const ir::Func& func = draft.func(name);
    if (swept_dimension(func, k) == swept_dimension(func, 1)) continue;
    parts.push_back(draft.at(name, k).make("separate", "swept"));
    k = 1;
  }
  return parts + Names{name};
}

std::map<std::string, int> reads_in_step(const ir::Func& func) {
  std::map<std::string, int> reads;
  for (int k = 1; k < std::ssize(func.stages); ++k) {
    const ir::Definition& update = func.stages[k];
    for (const ir::Expr& call : analysis::calls_in(update.values)) {
      if (call->name != func.name && !update.domain.vars.empty() && call->args == update.args &&
          call->index == 0) {
        reads[call->name] = call.type().bytes();
      }
    }
  }
  return reads;
}

void transpose_serial_sweeps(Draft& draft, analysis::Estimator& estimate) {
  Names swept = draft.options.device.is_gpu() ? draft.open_funcs() : Names{};
  std::erase_if(swept, [&](const std::string& name) {
    const ir::Func& func = draft.func(name);
    return func.rank() < 2 || !is_swept(draft, func) || !walks_rows_in_turn(draft, func);
  });
  if (swept.empty()) return;
  const auto shapes = estimate_shapes(draft.analysed(), estimate);
  for (const std::string& name : swept) {
    const std::vector<int> order = draft.schedule_of(name).storage_order;
    const auto shape = shapes.find(name);
    if (shape == shapes.end() ||
        std::min(shape->second[order[0]].extent, shape->second[order[1]].extent) <
            kShortestTransposedSide ||
        !draft.choices.agree(about(draft.func(name), "transpose_sweeps"), true))
      continue;
    for (std::string part : separate_axes(draft, name)) {
      if (!walks_rows_in_turn(draft, draft.func(part))) continue;
      if (draft.pipeline().find_output(part) != nullptr)
        part = draft.at(part).make("separate", "swept");
      store_transposed(draft, part, order);
      for (const auto& [read, bytes] : reads_in_step(draft.func(part))) {
        store_transposed(
            draft, draft.at(read).make("in", "transposed", {ir::DirectiveArg::name(part)}), order);
      }
    }
  }
}

}  // namespace bromide::autoschedule
