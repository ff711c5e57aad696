// What lowering makes of written schedules: the structure that speed depends on, and the answers.
#include <bromide/buffer.h>

#include <ctime>

#include "autoschedule/autoschedule.h"
#include "compile/jit.h"
#include "emit/emit.h"
#include "ir/print.h"
#include "lower/lowered.h"
#include "random/trial.h"
#include "standin/targets.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using ir::StmtKind;

const std::string kStencils = R"(
  input in0: f32[w, h]
  output out[w, h]
  e = repeat_edge(in0)
  a(x, y) = e(x - 1, y) + e(x + 1, y)
  b(x, y) = a(x, y - 1) - a(x, y + 1)
  c(x, y) = b(x - 1, y) + b(x + 1, y)
  out(x, y) = c(x, y - 1) + c(x, y) - c(x, y + 1)
)";
const std::string kSum = R"(
  input in0: f32[w, h]
  output out[w, h]
  domain r(0, h)
  total(x, y) = 0.0
  total(x, y) += in0(x, r) * in0(x, y)
  out(x, y) = total(x, y) / 2
)";
const std::string kPointwise =
    "input in0: f32[w, h]; output out[w, h]; out(x, y) = in0(x, y) * 2\n";

const std::string kTile = "out.gpu_tile(x, y, xo, yo, xi, yi, 16, 8)\n";
const std::string kOneSharedTile = kStencils + kTile + "c.compute_at(out, xo).gpu_threads(x, y)\n";
const std::string kThreeSharedTiles = kOneSharedTile + "b.compute_at(out, xo).gpu_threads(x, y)\n" +
                                      "a.compute_at(out, xo).gpu_threads(x, y)\n";
const std::string kOwnedSum = kSum + kTile + "total.compute_at(out, xo).gpu_threads(x, y)\n" +
                              "total.update(0).reorder(x, y, r).gpu_threads(x, y)\n";
const std::string kVectors = kPointwise + "out.vectorize(x, 4).gpu_tile(x, y, xi, yi, 8, 4)\n";
const std::string kSliding = kStencils + "out.split(x, xo, xi, 16).reorder(xi, y, xo)\n" +
                             "c.store_at(out, xo).compute_at(out, y)\n";

lower::Lowered lowered(const std::string& source, const ir::DeviceProfile& device) {
  const text::Document document = text::parse(source);
  return lower_planar(document.pipeline, document.schedule, device);
}

ir::Kernel only_kernel(const std::string& source, const ir::DeviceProfile& device = kLargeGpu) {
  const std::vector<ir::Kernel> kernels = lowered(source, device).kernels;
  EXPECT_EQ(kernels.size(), 1U);
  return kernels.at(0);
}

int count(const ir::Kernel& kernel, StmtKind kind) {
  int found = 0;
  ir::for_each_stmt(kernel.body, [&](const ir::Stmt& s) { found += s->kind == kind ? 1 : 0; });
  return found;
}

std::string shared_offsets(const ir::Kernel& kernel) {
  return join(kernel.shared, " ", [](const ir::SharedArray& array) {
    return ir::as_int(array.offset_bytes).value_or(-1);
  });
}

// The elements of each array that a thread keeps for itself.
std::string private_sizes(const ir::Kernel& kernel) {
  std::vector<int64_t> sizes;
  ir::for_each_stmt(kernel.body, [&](const ir::Stmt& s) {
    if (s->kind == StmtKind::Allocate) sizes.push_back(ir::as_int(s->exprs[0]).value_or(-1));
  });
  return join(sizes, " ");
}

TEST(Kernels, ATileHasAConstantSizeAndOneBarrier) {
  const ir::Kernel kernel = only_kernel(kOneSharedTile);
  EXPECT_EQ(kernel.threads, 16 * 10);
  EXPECT_EQ(shared_offsets(kernel), "0");
  EXPECT_EQ(count(kernel, StmtKind::Barrier), 1);
  EXPECT_EQ(count(kernel, StmtKind::For), 0);
}

TEST(Kernels, SharedMemoryIsUsedAgainOnceItIsDead) {
  const ir::Kernel kernel = only_kernel(kThreeSharedTiles);
  EXPECT_EQ(shared_offsets(kernel), concat("0 ", 18 * 12 * sizeof(float), " 0"));
  EXPECT_EQ(count(kernel, StmtKind::Barrier), 3);
}

TEST(Kernels, WhatEachThreadOwnsStaysInRegisters) {
  const ir::Kernel kernel = only_kernel(kOwnedSum);
  EXPECT_TRUE(kernel.shared.empty());
  EXPECT_EQ(private_sizes(kernel), "1");
  EXPECT_EQ(count(kernel, StmtKind::Barrier), 0);
}

TEST(Kernels, ATileBeyondSharedMemoryGoesToScratch) {
  const lower::Lowered result =
      lowered(kStencils + "out.gpu_tile(x, y, xi, yi, 128, 128); c.compute_at(out, x)", kSmallGpu);
  EXPECT_TRUE(result.kernels.at(0).shared.empty());
  EXPECT_EQ(result.kernels.at(0).threads, 256);
  EXPECT_EQ(result.plan.temporaries, 1);
}

TEST(Kernels, LoadVectorsOnlyWhereTheyAreAligned) {
  const ir::Kernel kernel = only_kernel(kVectors);
  EXPECT_EQ(widest_load(kernel), 4);
  EXPECT_TRUE(ir::any_stmt(kernel.body, [](const ir::Stmt& s) {
    return s->kind == StmtKind::Store && s->exprs[1].type().lanes() == 4;
  }));
  const text::Document document = text::parse(kVectors);
  const auto anywhere = lower::lower(document.pipeline, document.schedule, {.device = kLargeGpu});
  EXPECT_EQ(widest_load(anywhere.kernels.at(0)), 1);
}

TEST(Kernels, AWindowSlidesThroughARing) {
  EXPECT_EQ(private_sizes(only_kernel(kSliding, kCpu)), concat(16 * 4));
  EXPECT_EQ(private_sizes(only_kernel(kSliding + "c.fold_storage(y, 3)", kCpu)), concat(16 * 3));
}

TEST(Kernels, ManyLoopsAreNotLeftToTheDevicesCompilerToUnroll) {
  const auto with_loops = [](int loops) {
    return only_kernel(concat("input in0: f32[w, h]; output out[w, h]; domain r(0, 9)\n",
                              "out(x, y) = sum(in0(r, y) * x)\nout.unroll(y, ", loops, ")\n",
                              kTile));
  };
  EXPECT_FALSE(with_loops(4).compact);
  EXPECT_TRUE(with_loops(40).compact);
}

TEST(Kernels, MirroredCoordinatesAreChosenWithoutABranch) {
  const auto avoids_branch = [](const char* boundary) {
    const ir::Kernel kernel =
        only_kernel(concat("input in0: f32[w, h]; output out[w, h]; e = ", boundary,
                           "(in0); out(x, y) = e(x - 1, y + 1)\n", kTile));
    return emit::emit_kernel(kernel).text.find("choose_i32") != std::string::npos;
  };
  EXPECT_TRUE(avoids_branch("mirror_interior"));
  EXPECT_FALSE(avoids_branch("repeat_edge"));
}

TEST(Kernels, IdleLanesDoNotMakeATileABorder) {
  const ir::Kernel kernel =
      only_kernel(kStencils + "out.split(x, x, lane, 30).gpu_lanes(lane).gpu_blocks(x, y)\n" +
                  "c.compute_inline(); b.compute_at(out, x).gpu_lanes(x).unroll(y).reorder(y, x)");
  std::string conditions;
  ir::for_each_stmt(kernel.body, [&](const ir::Stmt& s) {
    if (s->kind == StmtKind::If && s->body.size() == 2) conditions = ir::to_string(s->exprs[0]);
  });
  EXPECT_NE(conditions.find("<= -30"), std::string::npos) << conditions;
}

// In CPU time, which a busy machine does not stretch. The limit is many times what they take, and
// is there to catch exponential growth.
TEST(Kernels, LongChainsTakeLittleTime) {
  for (const auto& [length, value] : {std::pair(32, "@(x - 1, y) + @(x + 1, y) + @(x, y + 1)"),
                                      {1000, "@(x, y) * @(x, y) + in0(x, y)"}}) {
    std::string source = "input in0: f32[w, h]; f0 = repeat_edge(in0)\n";
    for (int i = 1; i <= length; ++i) {
      source += concat('f', i, "(x, y) = ");
      for (const char letter : std::string_view(value))
        source += letter == '@' ? concat('f', i - 1) : concat(letter);
      source += '\n';
    }
    const ir::Pipeline pipeline =
        text::parse(concat(source, "output f", length, "[w, h]")).pipeline;
    for (const ir::DeviceProfile& device : {kCpu, kLargeGpu}) {
      const std::clock_t start = std::clock();
      const ir::Schedule schedule = autoschedule::schedule(pipeline, {}, {device}).schedule;
      size_t letters = 0;
      for (const ir::Kernel& kernel : lower_planar(pipeline, schedule, device).kernels)
        letters += emit::emit_kernel(kernel).text.size();
      const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
      std::printf("%d Funcs: %.2f s, %zu letters\n", length, seconds, letters);
      EXPECT_LT(letters, 4'000'000U);
      EXPECT_TRUE(SANITIZED || seconds < 30) << seconds << " s for " << length << " Funcs";
    }
  }
}

class Answers : public OnEachTarget {
 protected:
  // Under strict precision, at two random sizes and layouts.
  void expect_right(const std::string& source) const {
    const TemporaryFolder folder;
    write_file_atomically(folder.file("case.pipe"), source, Durability::Unsynced);
    EXPECT_EQ(run_trial({.target = Target(target()), .pipe = folder.file("case.pipe")}, 1).failure,
              "")
        << source;
  }

  std::function<void(int width, int height)> doubler(const std::string& directives) const {
    const text::Document document = text::parse(kPointwise + directives);
    return [jit = std::make_shared<compile::Jit>(document.pipeline, document.schedule,
                                                 Target(target()))](int width, int height) {
      Buffer<float> in(width, height), out(width, height);
      std::iota(in.data(), in.data() + width * height, 1.0F);
      jit->call(std::vector<CallArgument>{in, out});
      for (int i = 0; i < width * height; ++i) ASSERT_EQ(out(i % width, i / width), 2 * (i + 1));
    };
  }
};
BROMIDE_ON_EACH_TARGET(Answers);

TEST_P(Answers, OfTheKernelsAbove) {
  for (const std::string& source : {kThreeSharedTiles, kOwnedSum, kVectors}) expect_right(source);
  if (is_standin()) {  // a serial loop between the blocks
    expect_right(kSum + "out.split(y, yo, yi, 3).gpu_tile(x, xi, 8).gpu_blocks(yo)");
  }
  if (backend() == Backend::Cpu) expect_right(kSliding + "c.fold_storage(y, 3)");
}

TEST_P(Answers, TailsWorkWhereTheirConditionsHoldAndSaySoElsewhere) {
  struct Case {
    const char* tail;
    std::vector<int> widths;
    int refused_width = 0;
    const char* reason = "";
  };
  for (const Case& each : {Case{"GuardWithIf", {0, 1, 8, 13}},
                           {"ShiftInwards", {0, 8, 13}, 7, "needs at least that"},
                           {"RoundUp", {0, 8, 16}, 13, "needs a multiple of that"}}) {
    const auto run = doubler(concat("out.gpu_tile(x, xi, 8, TailStrategy::", each.tail, ')'));
    for (const int width : each.widths) run(width, 2);
    try {
      run(each.refused_width, 2);
      EXPECT_EQ(each.refused_width, 0) << each.tail;
    } catch (const RuntimeError& error) {
      EXPECT_TRUE(*each.reason != 0 &&
                  std::string(error.what()).find(each.reason) != std::string::npos)
          << error.what();
    }
  }
}

TEST_P(Answers, AGridMayBeTallerThanCudaAllows) { doubler("out.gpu_blocks(x, y)")(1, 65535 + 3); }

TEST_P(Answers, NamesStayText) {
  expect_right(R"(
    input `*/ #error "in" /*`: u8[`int`, `__global`]
    param `threadIdx.x`: u8
    param `a\\`: u8
    param `a_`: u8
    output `out\n#error out ??/`[`int`, `__global`]
    `shared_memory` = repeat_edge(`*/ #error "in" /*`)
    `\x03 naïve\\`(`for`, `task`) = shared_memory(`for`, task) + `threadIdx.x` * `a\\` - a_
    `out\n#error out ??/`(`1`, `}`) = `\x03 naïve\\`(`1` + 1, `}`) ^ `\x03 naïve\\`(`1`, `}`)
    `out\n#error out ??/`.gpu_tile(`1`, `}`, `;`, `%s`, `'`, `//`, 8, 4)
    `\x03 naïve\\`.compute_at(`out\n#error out ??/`, `;`).gpu_threads(`for`, task))");
}

}  // namespace
}  // namespace bromide::testing
