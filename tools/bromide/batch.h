// `bromide run` on many files, into a folder.
#pragma once

#include "request.h"

namespace bromide::cli {

/// Whether the only `-o` is a folder, or ends in '/'.
bool is_batch(const Request& request);
void run_batch(const Request& request);

}  // namespace bromide::cli
