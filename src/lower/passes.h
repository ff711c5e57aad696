// The passes of lowering, in order. Each is in the file of its name; lower.cpp runs them.
#pragma once

#include "lower/program.h"

namespace bromide::lower {

/// Replaces Sizes and promised or assumed shapes by what is known of them, and checks the promises.
void resolve_shapes(Program& program);

/// Substitutes pure Funcs without a compute level into their consumers.
void inline_funcs(Program& program);

/// Finds the region that the whole call needs of each Func, and checks the buffers against it.
void infer_regions(Program& program);

/// Builds each Func's loops and puts them where it is computed, over the tile needed there.
void build_loops(Program& program);

/// Gives each realization a Storage, and makes all coordinates count from its corner.
///   realize f(xo * 8, 10): f(xo * 8 + i)    =>    realize f#3: f#3(i)
void localize_storage(Program& program);

/// Allows the cheaper forms of float division where no rounding to an integer depends on them.
void relax_floats(Program& program);

/// Lets the chunks of a recurrence run at once: each is summarised from nothing, the summaries are
/// joined in turn, and each is walked again from what it really starts with.
void share_scans(Program& program);

/// Moves vector loops inside serial loops and realizations, which get an element for each lane.
///   vectorized x: { s = 0; for r: s += a(x, r) }  =>  vectorized x: s(x) = 0
///                                                      for r: vectorized x: s(x) += a(x, r)
void sink_vector_loops(Program& program);

/// Splits the host's part from the kernels. A GPU kernel becomes block-uniform loops around phases,
/// each a nest of thread loops.
void form_kernels(Program& program);

/// Given shuffles, keeps what a `gpu_lanes` loop computes in those lanes' registers. A Shuffle of a
/// Call then reads the other lane's element at the coordinates that the reader works out.
///   realize f[128]: lane t: f(4 * t + 5)    =>    realize f[4]: lane t: shuffle(f(1), t + 1)
void spread_over_lanes(Program& program);

/// Decides on registers, shared memory or scratch memory for what kernels store. Where only the
/// call can tell whether shared memory is enough, the kernel gets a version for either case.
void choose_memory(Program& program);

/// Gives each tile a version for the interior, without guards or boundary conditions. The version
/// for the border computes at clamped addresses and guards only its stores, so it stays straight.
void split_borders(Program& program);

/// Turns coordinates into addresses: Calls into Loads, Provides into Stores.
void flatten_storage(Program& program);

/// Expands unrolled loops, and on GPUs vector loops too.
void unroll_loops(Program& program);

/// In an unrolled update, passes values on in registers and loads everything before it stores, so
/// that the loads overlap.
///   f[i] += f[i - 1]; f[i + 1] += f[i]    =>    a = f[i] + f[i - 1]; b = f[i + 1] + a; f[i] = a;
///   ...
void forward_stores(Program& program);

/// Makes all lanes of a group run each shuffle together, and on the same register.
///   if t < 30: g[t] = shuffle(f[1], t + 1)    =>    v = shuffle(f[1], t + 1); if t < 30: g[t] = v
void converge_shuffles(Program& program);

/// Makes a variable of each element of a private array that only constants index.
void scalarize_arrays(Program& program);

/// Regroups the sums, minima and maxima of an unrolled tile so that they have parts in common.
///   f[0] = a + b + c; f[1] = b + c + d    =>    t = b + c; f[0] = a + t; f[1] = t + d
void share_terms(Program& program);

/// On GPUs, gives each narrow integer variable a whole register. Its upper bits are arbitrary, and
/// are cut off only where they would matter.
///   u16 v = a + b; f[0] = v * 3    =>    u32 v = a + b; f[0] = u16(v * 3)
void widen_registers(Program& program);

/// On the CPU, fetches narrow elements from scattered places in a loop of their own. No instruction
/// gathers them, and one such load would keep the C compiler from vectorising its whole loop.
void isolate_gathers(Program& program);

/// On GPUs, merges neighbouring loads and stores into aligned vectors.
///   a[4 * t + 1] + a[4 * t + 2]    =>    v = a[4 * t x4]; v[1] + v[2]
void combine_accesses(Program& program);

/// On a phone's GPU, joins four steps of a sum whose factors are the lanes of one vector.
///   s += v[0] * a; s += v[1] * b; s += v[2] * c; s += v[3] * d    =>    s += dot(v, {a, b, c, d})
void form_dots(Program& program);

/// Packs shared arrays by lifetime, and separates the phases that depend on each other by barriers.
void share_memory(Program& program);

/// Replaces thread loops by the thread's position. A phase larger than the block loops over it.
void map_threads(Program& program);

/// Starts the loads of the next iteration's shared tiles before this iteration's work on them.
///   for k: { s = a[k]; use(s) }    =>    v = a[0]; for k: { s = v; v = a[k + 1]; use(s) }
void fetch_ahead(Program& program);

/// On CUDA from capability 80, copies vectors from global to shared memory without registers. A
/// load under way holds a line of the first-level cache, of which large shared arrays leave few.
///   s[i x4] = a[j x4]; barrier    =>    start_copy(s[i], a[j]); await_copies; barrier
void copy_directly(Program& program);

/// Turns the plain loops of a `gpu_product` into a grid of tiles, whose operands pass through a
/// ring in shared memory on their way to plain or tensor cores. Its parts are in product/.
///   for i, j: { s = 0; for k: s += a[i, k] * b[k, j]; c[i, j] = s }
///   =>  for step: { copy the tiles of a later step; sums += tile of a * tile of b }; store sums
void tile_products(Program& program);

/// Writes the host's part as a plan, and cuts out the kernels with their parameters.
Lowered build_plan(Program& program);

}  // namespace bromide::lower
