// `inline_updates`: writes a Func's updates out, so that it becomes pure.
//
//   f(x) = 0; f(x) += g(x + r)          =>    f(x) = 0 + g(x) + g(x + 1) + g(x + 2)
//   f(x, s) = g(x); f(x, 1) = h(x)      =>    step(x) = h(x); f(x, s) = select(s == 1, step(x),
//   g(x))
//
// Conditions: a domain's variable either has a constant range, and is expanded, or is itself a
// coordinate of the elements written, none of which that step reads at another point. Terms keep
// their order, so no result changes.
#pragma once

#include <optional>
#include <string>

#include "ir/pipeline.h"

namespace bromide::rewrite {

/// How many steps the updates expand to, if the rule applies.
std::optional<int64_t> count_update_steps(const ir::Func& func);

/// Steps that write only part of the Func become Funcs called `<func>_step1` and so on.
void inline_updates(ir::Pipeline& pipeline, const std::string& func);

}  // namespace bromide::rewrite
