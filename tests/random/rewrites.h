// The random directives that change an algorithm before its loops are scheduled.
#pragma once

#include "ir/directive.h"
#include "ir/pipeline.h"
#include "random/dice.h"

namespace bromide::testing {

/// Returns legal directives, and leaves `pipeline` as they make it.
ir::Schedule rewrite_at_random(ir::Pipeline& pipeline, Dice& dice, bool may_reorder_floats);

}  // namespace bromide::testing
