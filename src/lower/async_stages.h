// Halide's `async`. The producer and its consumers become kernels of their own, in a loop of the
// host, and the runtime starts each as soon as the memory that it uses allows.
//
//   for y: { produce f; consume f }    =>    on the host, for y: { launch f in lane 1; launch the
//   rest }
#pragma once

#include "lower/program.h"
#include "lower/sliding_window.h"

namespace bromide::lower {

/// The extent of the ring for a sliding Func whose `window` has at most `rows`, if it is async; it
/// notes how far ahead the producer may run. `loops` are those from the sliding one inwards. Throws
/// CompileError for a fold that leaves no room for the window.
int64_t async_ring(Program& program, const ir::Func& func, const Slide& slide,
                   const analysis::Interval& window, int64_t rows, std::span<const ir::Stmt> loops);

/// Whether `s` has both an async producer that is worth a launch, and one of its consumers.
bool hands_over_async_stage(const Program& program, const ir::Stmt& s);

/// 0 unless the Func is async.
int lane_of(const Program& program, const std::string& func);

/// Fills in `ring` and `lead` of a Func's Allocate step.
void add_async_storage(const Program& program, const std::string& func, bool is_in_loop,
                       rt::Step& step);

}  // namespace bromide::lower
