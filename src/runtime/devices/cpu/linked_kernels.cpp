#include "runtime/devices/cpu/linked_kernels.h"

#include <mutex>
#include <utility>
#include <vector>

namespace bromide::rt {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<std::pair<std::string_view, const bromide_linked_kernel*>> units;
};

// Units register before main(), and calls may outlast it.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

const bromide_linked_kernel* linked_kernels(std::string_view unit) {
  const std::lock_guard lock(registry().mutex);
  for (const auto& [name, kernels] : registry().units) {
    if (name == unit) return kernels;
  }
  return nullptr;
}

}  // namespace bromide::rt

void bromide_link_kernels(const char* unit, const bromide_linked_kernel* kernels) {
  auto& registry = bromide::rt::registry();
  const std::lock_guard lock(registry.mutex);
  registry.units.emplace_back(unit, kernels);
}
