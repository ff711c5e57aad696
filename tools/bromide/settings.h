// The options that every compiling command shares, turned into the compiler's terms.
#pragma once

#include <bromide/target.h>

#include "compile/options.h"
#include "console.h"
#include "frontend/text/parse.h"
#include "request.h"

namespace bromide::cli {

bool is_bundle(const Request& request);
/// The `.pipe` file, with the directives of `--schedule FILE` in place of its own.
text::Document read_algorithm(const Request& request);

std::vector<Target> targets_of(const Request& request);
Target only_target(const Request& request);
ir::Precision precision_of(const Request& request);
/// The callbacks refer to `progress`.
compile::Options compiler_options(const Request& request, Progress& progress);

/// `--size 640x480` as {640, 480}; empty if it is not given.
std::vector<int> size_of(const Request& request);

}  // namespace bromide::cli
