// A schedule as C++.
#pragma once

#include "frontend/dsl/freeze.h"

namespace bromide::dsl {

/// In double quotes, with escapes.
std::string c_literal(const std::string& text);

/// Statements that give these directives to an unscheduled Pipeline called `pipeline`.
std::string schedule_source(const ir::Schedule& schedule, const ir::Pipeline& pipeline);

/// A header with the function `apply_schedule_FUNCTION(pipeline, target)`.
std::string schedule_header(const ir::Schedule& schedule, const ir::Pipeline& pipeline,
                            const std::string& function);

}  // namespace bromide::dsl
