#pragma once

#include "autoschedule/choices.h"
#include "tune/wire/messages.h"

namespace bromide::tune {

/// For each decision, the positions of the kernels that it is judged by; none for those of the
/// outline.
std::vector<std::vector<size_t>> kernels_of(const std::vector<autoschedule::Decision>& decisions,
                                            const std::vector<wire::KernelTiming>& kernels);

}  // namespace bromide::tune
