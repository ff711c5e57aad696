// A bundle as a static library with a C header. Programs link it and the runtime.
#pragma once

#include <bromide/target.h>

#include <optional>
#include <string>
#include <vector>

#include "compile/ahead.h"

namespace bromide::compile {

struct LibraryOptions {
  /// The entry point, a C identifier. By default the bundle's name, made into one.
  std::string function;
  /// The files' name without its extension. By default the function's.
  std::string stem;
  /// The machine that links the library. By default that of the bundle's first target.
  std::optional<Target> machine;

  /// If `entry_source` is set, these replace the usual entry point, to give it another signature.
  /// `entry_declaration` goes into the header, inside `extern "C"`, after `entry_includes`.
  /// `entry_source` is C that follows <bromide/c_api.h> in the library's one source file, and may
  /// call `static bromide_program* loaded_program(void)`, which is null after a failure.
  std::string entry_includes, entry_declaration, entry_source;
  /// What `entry_source` defines besides the function itself, as endings of the function's name.
  std::vector<std::string> entry_suffixes;
};

/// STEM.h and STEM.a. The header declares `int FUNCTION(arguments...)`, `int
/// FUNCTION_warm_up(void)`, `int FUNCTION_load(const bromide_options*)` and `bromide_program*
/// FUNCTION_program(void)`. For Android, the CPU kernels are code of the library, not of its
/// bundle.
std::vector<OutputFile> emit_library(const rt::Bundle& bundle, const LibraryOptions& options = {});

/// The same as sources, with no compiler needed: STEM.h, STEM.c, STEM.bundle, STEM.N.c for the CPU
/// kernels, and STEM.cmake, which makes a library of them.
std::vector<OutputFile> emit_app(rt::Bundle bundle, const LibraryOptions& options = {});

/// `name` as a C identifier that is no keyword of C or C++.
std::string c_identifier(const std::string& name);

/// Distinct C identifiers, close to the names of the bundle's arguments.
std::vector<std::string> parameter_identifiers(const rt::Bundle& bundle);

/// "uint8_t", "float" and so on. The 16-bit floats are passed as "float".
std::string c_type_name(Type type);

}  // namespace bromide::compile
