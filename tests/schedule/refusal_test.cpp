// Each illegal schedule is refused with its reason, at the directive that is to blame.
#include <bromide/error.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "frontend/text/parse.h"
#include "lower/lower.h"
#include "support/text.h"

namespace bromide {
namespace {

constexpr const char* kPipeline = R"(
  input a: f32[w, h]
  param k: i32 = 3
  param gain: f32 = 1.0
  output out[w, h]
  domain r(0, w, 0, h)
  edge = repeat_edge(a)
  across(x, y) = edge(x - 1, y) + edge(x + 1, y)
  down(x, y) = across(x, y - 1) + across(x, y + 1)
  total(x) = 0.0
  total(x) += edge(r.x + x, r.y)
  decay(x) = 0.0
  decay(x) = decay(x) / 2 + edge(r.x + x, r.y)
  best() = {0.0, 0}
  best() = {max(best()[0], a(r.x, r.y)), select(best()[0] < a(r.x, r.y), r.x, best()[1])}
  out(x, y) = down(x, y) * gain + total(x) + decay(x) + best()[0] + k)";

struct Case {
  const char* schedule;
  const char* reason;
  /// Counted from the schedule's last line, which is 1. With 0, no single directive is to blame.
  int line = 1;
};

// On a GPU with 256 threads and 32 KiB for a block.
void expect_refused(std::initializer_list<Case> cases) {
  const ir::Pipeline pipeline = text::parse(kPipeline).pipeline;
  for (const auto& [source, reason, line] : cases) {
    SCOPED_TRACE(source);
    const ir::Schedule schedule = text::parse_schedule(source, pipeline, "my.sched");
    try {
      lower::lower(pipeline, schedule, {.device = {.dialect = ir::Dialect::OpenCL}});
      ADD_FAILURE() << "it was accepted";
    } catch (const CompileError& error) {
      const std::string message = error.what();
      EXPECT_NE(message.find(reason), std::string::npos) << message;
      const auto lines = 1 + std::count(source, source + std::string_view(source).size(), '\n');
      EXPECT_TRUE(line == 0 || message.starts_with(concat("my.sched:", lines + 1 - line, ':')))
          << message;
    }
  }
}

TEST(Refusals, NamesAndArguments) {
  expect_refused({
      {"out.vectorise(x)", "there is no such directive. There are: "},
      {"nothing.compute_root()", "has no Func 'nothing'. Check the spelling"},
      {"a.compute_root()", "wrap it with in()"},
      {"total.update(1).unroll(x)", "'total' has 1 updates"},
      {"out.split(x, xo, 8)", "Write split(old, outer, inner, factor[, tail])"},
      {"out.compute_root(x)", "the arguments do not fit"},
      {"out.tile(x, y, xi, 8, 8)", "the arguments do not fit"},
      {"out.gpu_blocks()", "the arguments do not fit"},
      {"copy = out.compute_root()", "makes no Func to call 'copy'"},
      {"down.separate()", "needs a name"},
      {"down = across.in()", "the name 'down' is taken"},
      {"out.gpu_blocks(x, DeviceAPI::Metal)", "DeviceAPI::Metal is not supported"},
      {"down.store_in(MemoryType::VTCM)", "MemoryType::VTCM is not supported"},
      {"out.split(x, xo, xi, 8, TailStrategy::Wrap)", "there is no TailStrategy::Wrap"},
      {"down.align_storage(x, 0)", "needs a constant from 1"},
      {"out.gpu_block_size(k)", "needs a constant from 1"},
      {"down.bound(x, 0.5, 8)", "a bound must be an integer"},
      {"down.bound(c, 0, 8)", "has no dimension 'c'. It has (x, y)"},
      {"down.reorder_storage(x, x)", "'x' is named twice"},
  });
}

TEST(Refusals, Loops) {
  expect_refused({
      {"out.split(x, xo, xi, 8)\nout.unroll(x)", "innermost first, are (xi, xo, y)"},
      {"out.split(x, i, i, 8)", "both parts are called 'i'"},
      {"out.split(x, y, xi, 8)", "already has a loop 'y'"},
      {"out.rename(x, y)", "already has a loop 'y'"},
      {"out.split(x, xo, xi, 0)", "from 1 to 2^30, not 0"},
      {"out.split(x, xo, xi, 2.5)", "must be an integer"},
      {"out.fuse(x, x, both)", "cannot be fused with itself"},
      {"out.reorder(x, y, x)", "'x' is named twice"},
      {"out.vectorize(x)\nout.parallel(y)", "cannot be vectorized", 2},
      {"out.unroll(x, k)", "cannot be unrolled"},
      {"out.unroll(x, 5000)", "not a constant of at most 4096"},
      {"down.vectorize(x, 4)", "'down' is inlined"},
      {"out.tile(x, y, xi, yi, 4096, 4096).unroll(xi).unroll(yi)", "Unroll or vectorize less", 0},
  });
}

TEST(Refusals, Reductions) {
  expect_refused({
      {"total.update(0).split(r.x, o, i, 4, TailStrategy::RoundUp)", "add or repeat terms"},
      {"total.update(0).split(x, o, i, 4, TailStrategy::ShiftInwards)", "apply an update twice"},
      {"decay.update(0).reorder(r.y, r.x)", "changes the order of the reduction's steps"},
      {"decay.update(0).fuse(r.y, r.x, both)", "changes the order of the reduction's steps"},
      {"total.update(0).parallel(r.y)\ntotal.compute_root()", "would race", 2},
      {"total.update(0).vectorize(r.x, 4)", "would race"},
      {"total.update(0).specialize(k == 1).gpu_blocks(r.y)", "would race"},
      {"decay.update(0).atomic()", "not known to be associative"},
      {"best.update(0).atomic()", "cannot be updated atomically together"},
      {"part = total.rfactor(r.x, u)", "only an update has a reduction"},
      {"part = total.update(0).rfactor(x, u)", "no reduction loop 'x'"},
      {"part = total.update(0).rfactor(r.x, x)", "already has a loop 'x'"},
      {"part = total.update(0).rfactor({{r.x, u}, {r.y, u}})", "is used twice"},
      {"total.update(0).specialize(k == 1)\npart = total.update(0).rfactor(r.x, u)",
       "the stage is specialized"},
      {"total.update(0).fuse(r.y, x, both)\npart = total.update(0).rfactor(r.x, u)",
       "a pure Var is fused"},
  });
}

TEST(Refusals, Placement) {
  expect_refused({
      {"down.compute_at(down, x)", "cannot be placed in its own loops"},
      {"out.compute_at(down, x)", "an output is computed whole"},
      {"down.compute_at(out, z)", "reads it outside any such loop"},
      {"down.compute_at(nothing, x)", "reads it outside any such loop"},
      {"across.compute_at(out, y)\ndown.compute_root()", "'down' reads it outside", 2},
      {"down.store_at(out, x)\ndown.compute_at(out, y)", "not around the place", 2},
      {"down.compute_root()\ndown.store_at(out, y)", "is computed at the root"},
      {"down.store_root()", "none to be computed"},
      {"out.parallel(y)\ndown.store_root().compute_at(out, x)", "outside the parallel or vector"},
      {"copy = down.in(across)", "'across' does not read 'down'"},
      {"copy = down.in(nothing)", "has no Func 'nothing'"},
      {"copy = down.clone_in()", "the arguments do not fit"},
  });
}

TEST(Refusals, Gpus) {
  expect_refused({
      {"out.gpu_tile(x, y, xi, yi, 8, 8).gpu_block_size(512)", "the device allows 256", 0},
      {"out.gpu_tile(x, y, xi, yi, 8, 8)\ndown.compute_at(out, x).gpu_blocks(y)",
       "the block loop 'y' of 'down' is inside a GPU kernel", 0},
      {"out.gpu_tile(x, y, xi, yi, 128, 128)\n"
       "down.compute_at(out, x).gpu_threads(x, y).store_in(MemoryType::GPUShared)",
       "'down' takes 65536 bytes of shared memory for each block, and the device allows 32768", 0},
  });
}

TEST(Refusals, Variants) {
  expect_refused({
      {"out.when(k < 3)", "sizes constant values"},
      {"out.when(w == h)", "sizes constant values"},
      {"out.when(3)", "sizes constant values"},
      {"out.when()", "sizes constant values"},
      {"out.otherwise()\nout.when(k == 3)", "no call is left after otherwise()"},
      {"out.when(k == 3)\nout.unroll(z)\nout.otherwise()", "has no loop 'z'", 2},
  });
}

}  // namespace
}  // namespace bromide
