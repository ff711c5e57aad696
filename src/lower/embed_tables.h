// The tables that a schedule makes are not among a bundle's constants, so each kernel that reads
// one gets it in its own source, as an Allocate whose further exprs are the elements' bits.
#pragma once

#include "lower/program.h"

namespace bromide::lower {

/// Those are the constants from position `first` on.
void embed_tables(Program& program, size_t first);

}  // namespace bromide::lower
