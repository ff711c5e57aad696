#pragma once

#include <string>

#include "runtime/bundle.h"

namespace bromide::compile {

struct Inspection {
  /// For people: the arguments, and each target's variants, kernels and code.
  std::string text;
  /// How many pieces of code and constants fail their checksums.
  int damaged = 0;
};

Inspection inspect(const rt::Bundle& bundle);

/// Lets the runtime build a unit from its source when none of its binaries is usable. Programs that
/// have the compiler call this before loading bundles; a Jit does so itself.
void enable_source_fallback();

}  // namespace bromide::compile
