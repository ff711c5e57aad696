// The entry point that Halide's drivers expect of a compiled library.
#pragma once

#include "compile/library.h"
#include "frontend/dsl/freeze.h"

namespace bromide::dsl {

/// `int function(...)`, with the declared arguments in their order and then the outputs, and each
/// buffer as a `halide_buffer_t*`. A failure is printed and gives a result other than 0.
compile::LibraryOptions halide_entry(const rt::Bundle& bundle, const Frozen& frozen,
                                     const std::string& function);

}  // namespace bromide::dsl
