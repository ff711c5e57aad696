// Writes `.pipe` and `.sched` text, from which parse.h gives back equal values.
#pragma once

#include <string>

#include "ir/directive.h"
#include "ir/pipeline.h"

namespace bromide::text {

/// With every constant written out.
std::string print(const ir::Pipeline& pipeline, const ir::Schedule& schedule = {});
std::string print_schedule(const ir::Schedule& schedule, const ir::Pipeline& pipeline);

/// Large constants go into `.npy` files beside `path`. All files are replaced, or none.
void save(const std::string& path, const ir::Pipeline& pipeline, const ir::Schedule& schedule = {});

}  // namespace bromide::text
