// A second version of a kernel whose blocks store arrays of a size that only the call decides.
#pragma once

#include "lower/program.h"

namespace bromide::lower {

struct SharedVersion {
  ir::Stmt launch;  // with storage of its own, in which those arrays are Shared
  ir::Expr bytes;   // that they take
};

std::optional<SharedVersion> version_in_shared_memory(Program& program, const ir::Stmt& launch);

}  // namespace bromide::lower
