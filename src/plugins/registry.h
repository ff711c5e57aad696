// The autoschedulers that this process knows by name.
#pragma once

#include <bromide/autoscheduler.h>

#include <string>

namespace bromide::plugins {

/// Loads a shared library for good, and returns the name that it gets: "mine" for
/// `libautoschedule_mine.so`. Halide's own plug-ins are left unloaded. Throws CompileError.
std::string load(const std::string& library);

/// `choice` is a name, in any case, or the path of a library. Gives null for Bromide's own
/// autoscheduler, which the names of Halide's also mean. Throws CompileError for an unknown one.
bromide_autoscheduler find(const std::string& choice);

}  // namespace bromide::plugins
