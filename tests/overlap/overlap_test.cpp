// Strips, placement and `async`, from a pipeline's text to its results.
#include <bromide/runtime.h>

#include "compile/jit.h"
#include "frontend/text/parse.h"
#include "lower/lowered.h"
#include "reference/compare.h"
#include "runtime/context.h"
#include "standin/targets.h"
#include "support/text.h"

namespace bromide {
namespace {

using Compiled = OnEachTarget;
BROMIDE_ON_EACH_TARGET(Compiled);

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

const std::string kBlur = R"(
input image: i32[w, h]
output out[w, h]
edge = repeat_edge(image)
across(x, y) = edge(x - 1, y) + 2 * edge(x, y) + edge(x + 1, y)
out(x, y) = across(x, y - 2) + 3 * across(x, y) + across(x, y + 1)
)";

struct Checked {
  /// Throws if the result is wrong.
  Checked(const std::string& source, const char* target, int width, int height,
          compile::Scheduling scheduling = {}) {
    const text::Document document = text::parse(source);
    const compile::Jit jit(document.pipeline, document.schedule, Target(target),
                           {.scheduling = scheduling, .message = [](auto, const auto&) {}});
    const Buffer<int> in =
        Buffer<int>(width, height).fill([](int x, int y) { return (x * 31 + y * y) % 97; });
    const std::vector<RawBuffer> outputs = jit.allocate_outputs(std::vector<CallArgument>{in});
    std::vector<CallArgument> arguments = {in};
    arguments.insert(arguments.end(), outputs.begin(), outputs.end());
    jit.call(arguments);
    const auto mismatches = reference::check(document.pipeline, {{in}}, outputs);
    if (!mismatches.empty()) throw Error(mismatches[0].message());
    statistics = jit.program_for(arguments).statistics();
  }
  ProgramStatistics statistics;
};

template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

rt::Plan plan_of(const std::string& source, const ir::DeviceProfile& device) {
  const text::Document document = text::parse(source);
  return testing::lower_planar(document.pipeline, document.schedule, device).plan;
}

const rt::Step* allocation(const std::vector<rt::Step>& steps) {
  for (const rt::Step& step : steps) {
    if (step.kind == rt::Step::Kind::Allocate) return &step;
    if (const rt::Step* inner = allocation(step.body)) return inner;
  }
  return nullptr;
}

TEST_P(Compiled, AnImageOfTenTimesTheLimitRunsInStrips) {
  constexpr int kLimit = 48 << 10;
  const int64_t earlier_peak = rt::Context::of(backend()).pool().peak_bytes();
  set_device_memory_limit(backend(), kLimit);
  // Two outputs of different heights, and a root stage with a halo.
  const Checked run(kBlur + R"(
output half[w / 2, h / 2]
half(x, y) = across(2 * x, 2 * y) + across(2 * x, 2 * y + 1)
across.compute_root())",
                    target(), 60, 2051, compile::Scheduling::Fill);
  EXPECT_GE(run.statistics.strips, 10);
  EXPECT_LE(run.statistics.device_bytes, std::max<int64_t>(kLimit, earlier_peak));
  if (is_standin()) {
    EXPECT_GE(Checked("input a: i32[w, h]\noutput t[h, w]\nt(x, y) = a(y, x)", target(), 2051, 60)
                  .statistics.strips,
              10);
    const std::string row_of_threads = R"(input a: i32[w, h]
output b[w, h]
b(x, y) = a(x, y) + x
b.strips(x).split(x, x, lane, 4).unroll(lane).split(y, y, line, 32).reorder(lane, x, line, y)
b.gpu_threads(x, line).gpu_blocks(y).gpu_block_size(64))";
    EXPECT_GE(Checked(row_of_threads, target(), 2051, 60).statistics.strips, 10);
    for (const char* boundary : {"mirror_image", "mirror_interior"}) {
      const std::string mirrored = concat("input a: i32[w, h]\noutput b[w, h]\ne = ", boundary,
                                          "(a)\nb(x, y) = e(x - 1, y - 3) + 2 * e(x, y + 2)");
      EXPECT_GE(Checked(mirrored, target(), 60, 2051).statistics.strips, 10) << boundary;
    }
    const std::string total =
        "input a: i32[w, h]\noutput s[]\ndomain r(0, w, 0, h)\ns() = 0\ns() += a(r.x, r.y)";
    EXPECT_HAS(error_of([&] { Checked(total, target(), 60, 2051); }),
               "the output 's' has no long dimension");
    const std::string wrapped = "input a: i32[w, h]\noutput b[w, h]\nb(x, y) = a(x, y * 77 % h)";
    EXPECT_HAS(error_of([&] { Checked(wrapped, target(), 60, 2051); }), "of which 'a' takes");
  }
  set_device_memory_limit(backend(), 0);
}

TEST_P(Compiled, StagesRunWhereTheyArePlaced) {
  const std::string source =
      kBlur + "across.compute_on(DeviceAPI::Host)\nout.compute_on(DeviceAPI::Default_GPU)";
  EXPECT_EQ(Checked(source, target(), 37, 21).statistics.launches, 2);
  const rt::Plan plan = plan_of(source, testing::kLargeGpu);
  EXPECT_TRUE(plan.kernels.at(0).place == rt::Place::Host &&
              plan.kernels.at(1).place == rt::Place::Device);
}

TEST(Placement, ConvertsLoopsOrSaysWhyNot) {
  const std::string tiled =
      kBlur + "out.gpu_tile(x, y, xi, yi, 8, 8)\nacross.compute_at(out, x).gpu_threads(x, y)\n";
  EXPECT_EQ(
      plan_of(tiled + "out.compute_on(DeviceAPI::Host)", testing::kLargeGpu).kernels.at(0).place,
      rt::Place::Host);
  EXPECT_EQ(plan_of(kBlur + "out.parallel(y).compute_on(DeviceAPI::CUDA)", testing::kLargeGpu)
                .kernels.at(0)
                .place,
            rt::Place::Device);
  EXPECT_HAS(error_of([] {
               plan_of(kBlur + "out.unroll(x, 2).compute_on(DeviceAPI::CUDA)", testing::kLargeGpu);
             }),
             "none is parallel");
  EXPECT_HAS(error_of([] { plan_of(kBlur + "across.strips(y)", testing::kCpu); }),
             "only outputs are cut");
  EXPECT_EQ(plan_of(kBlur + "out.strips(x)", testing::kCpu).cuts, (std::vector<int>{-1, 0}));
}

TEST(Async, ProducersRunAheadAsFarAsTheirStorageAllows) {
  const std::string sliding = kBlur + "across.store_root().compute_at(out, y).async()";
  const rt::Plan folded = plan_of(sliding + ".fold_storage(y, 7)", testing::kCpu);
  ASSERT_EQ(folded.kernels.size(), 2U);
  EXPECT_TRUE(folded.kernels[0].lane == 1 && folded.kernels[1].lane == 0);
  EXPECT_EQ(allocation(folded.steps)->lead, 3);
  EXPECT_EQ(Checked(sliding + ".fold_storage(y, 7)", "cpu", 3000, 200).statistics.launches, 400);
  EXPECT_GE(allocation(plan_of(sliding, testing::kCpu).steps)->lead, 2);
  EXPECT_HAS(error_of([&] { plan_of(sliding + ".fold_storage(y, 3)", testing::kCpu); }),
             "wait for the other for ever");
  EXPECT_HAS(error_of([&] { plan_of(sliding + ".ring_buffer(0)", testing::kCpu); }),
             "waiting for ever");
  EXPECT_EQ(plan_of(kBlur + "across.compute_at(out, x).async()", testing::kCpu).kernels.size(), 1U);
}

TEST_P(Compiled, ARingFeedsAConsumerOnEitherDevice) {
  const std::string source = kBlur + R"(out.split(y, band, y, 16).gpu_tile(x, y, xi, yi, 16, 4)
across.compute_at(out, band).hoist_storage_root().ring_buffer(3).async())";
  EXPECT_EQ(allocation(plan_of(source, testing::kLargeGpu).steps)->ring, 3);
  EXPECT_EQ(Checked(source, target(), 70, 150).statistics.launches, 20);
}

}  // namespace
}  // namespace bromide
