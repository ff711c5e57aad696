// Binding a call whole, or as strips of its outputs. The compiler's bounds inference gives each
// strip the windows of the inputs that it needs, halos included.
#pragma once

#include "runtime/bound_call.h"
#include "runtime/executor.h"

namespace bromide::rt {

struct Binders {
  Executor& executor;
  CheckedArguments& arguments;
  BindingScratch& scratch;
};

/// Leaves it without parts if a buffer is larger than one allocation can be.
void bind_whole(Binders binders, BoundCall& call);

/// BROMIDE_STRIPS, which overrules the judgement of what pays; 0 if it is not set.
int strips_asked_for();
/// How many strips would hide the copies of `whole` best, if nothing were computed twice.
int strips_for_speed(const Executor& executor, const Binding& whole);

// These leave `strips` without parts if no cut serves.

void cut_for_speed(Binders binders, const Binding& whole, BoundCall& strips);
void cut_to_fit(Binders binders, int64_t room, BoundCall& strips);

std::string explain_misfit(Executor& executor, const BoundCall& whole, int64_t room,
                           const std::string& refusal);

}  // namespace bromide::rt
