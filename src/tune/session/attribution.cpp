#include "tune/session/attribution.h"

#include <algorithm>

namespace bromide::tune {

using autoschedule::Decision;
using autoschedule::Scope;

std::vector<std::vector<size_t>> kernels_of(const std::vector<Decision>& decisions,
                                            const std::vector<wire::KernelTiming>& kernels) {
  std::vector<std::vector<size_t>> owned;
  for (const Decision& decision : decisions) {
    std::vector<size_t>& own = owned.emplace_back();
    const autoschedule::Question& question = decision.question;
    // A label lists the Funcs that a kernel stores, its root last.
    for (size_t i = 0; i < kernels.size() && question.scope != Scope::Pipeline; ++i) {
      if (kernels[i].label == question.func || kernels[i].label.ends_with(", " + question.func))
        own.push_back(i);
    }
    if (own.size() < 2) continue;
    const auto has_first = [&](const Decision& other) {
      return other.question.scope == Scope::Kernel && other.question.func == question.func;
    };
    if (question.scope == Scope::Kernel) {
      own.resize(1);
    } else if (std::ranges::any_of(decisions, has_first)) {
      own.erase(own.begin());
    }
  }
  return owned;
}

}  // namespace bromide::tune
