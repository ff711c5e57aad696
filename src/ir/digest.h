// Names for pipelines and schedules that depend on their content alone: 32 hexadecimal digits, the
// same in every process and on every host. Source locations do not count.
#pragma once

#include <string>

#include "ir/directive.h"
#include "ir/estimates.h"
#include "ir/kernel.h"
#include "ir/pipeline.h"

namespace bromide::ir {

std::string digest(const Pipeline& pipeline);
std::string digest(const Schedule& schedule);
std::string digest(const Estimates& estimates);
/// Labels do not count.
std::string digest(const Kernel& kernel);

}  // namespace bromide::ir
