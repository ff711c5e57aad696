// Tidies a term, and cuts it into pieces where a boundary condition treats its steps differently.
//
//   for x in [-2, w): sum(max(x, 0)) += v(x)
//     =>   for x in [0, w): sum(x) += v(x)   and   for x in [-2, 0): sum(0) += v(x)
#pragma once

#include "gradients/workspace.h"

namespace bromide::gradients {

/// Moves conditions into the loops' ranges, and drops the clamps that those make idle. Nothing if
/// the term has no steps.
std::optional<Term> tidied(Workspace& work, Term term);

/// Untidied pieces, in which one comparison in that coordinate is decided. None if it has no
/// comparison of a loop with a fixed limit.
Terms pieces_of(Workspace& work, const Term& term, size_t dimension);

}  // namespace bromide::gradients
