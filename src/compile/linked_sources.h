// CPU kernels as C for an application's own build. Android does not let an app load code from its
// data.
#pragma once

#include <string>
#include <vector>

#include "runtime/bundle.h"

namespace bromide::compile {

/// What those sources are to be compiled with.
inline constexpr const char* kLinkedSourceFlags =
    "-O2 -fopenmp-simd -fno-math-errno -fno-trapping-math -fno-strict-aliasing -w";

/// Gives a C file for each distinct CPU unit, and takes the bundle's CPU binaries out. The bundle
/// then uses the kernels of those files, in a program that they are linked into.
std::vector<std::string> take_cpu_kernels(rt::Bundle& bundle);

}  // namespace bromide::compile
