// CPU kernels that are part of the program, for systems that do not let it load code.
#pragma once

#include <string_view>

#include "runtime/devices/cpu/thread_pool.h"

/// The sources of `--emit app` declare both of these themselves.
struct bromide_linked_kernel {
  const char* symbol;
  bromide::rt::TaskFunction function;
};

/// The list ends with a null symbol. Neither argument is copied, so the code must stay loaded.
extern "C" void bromide_link_kernels(const char* unit, const bromide_linked_kernel* kernels);

namespace bromide::rt {

/// The `built_for` of a Binary whose bytes are only the name of a unit that is linked in.
inline constexpr std::string_view kLinkedIntoProgram = "the program's own build";

/// Null if the program has no such unit.
const bromide_linked_kernel* linked_kernels(std::string_view unit);

}  // namespace bromide::rt
