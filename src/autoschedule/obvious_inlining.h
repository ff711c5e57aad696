// Inlines the Funcs that are never worth storing, which leaves the search fewer and truer choices.
#pragma once

#include "autoschedule/draft.h"

namespace bromide::autoschedule {

/// The draft's pipeline without those Funcs. Inlining is the default, so this needs no directive.
ir::Pipeline with_obvious_inlining(const Draft& draft);

}  // namespace bromide::autoschedule
