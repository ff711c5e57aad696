#include <bromide/error.h>
#include <gtest/gtest.h>

#include "frontend/text/print.h"
#include "lower/lowered.h"
#include "plugins/registry.h"
#include "plugins/run.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

constexpr const char* kPipeline = R"(
  input a: f32[w]; output out[w]; estimate w = 640
  `the <edge>`(x) = a(clamp(x, 0, w - 1))
  shifted(x) = `the <edge>`(x + 1)
  warped(x) = shifted(i32(a(x)))
  out(x) = warped(x) * 2
)";

autoschedule::Result ask(const plugins::Choice& choice, const std::string& pinned = "") {
  const text::Document document = text::parse(kPipeline + pinned);
  autoschedule::Result result =
      plugins::schedule(choice, document.pipeline, document.schedule, "host-cuda", {kLargeGpu});
  lower_planar(document.pipeline, result.schedule, kLargeGpu);
  return result;
}

std::string refusal(const plugins::Choice& choice, const std::string& pinned = "") {
  try {
    ask(choice, pinned);
  } catch (const CompileError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Plugins, AreFoundByPathAndThenByName) {
  EXPECT_HAS(refusal({"scripted"}), "there is no autoscheduler 'scripted'. Choose bromide, root");
  const autoschedule::Result result =
      ask({SCRIPTED_PLUGIN, {{"write", "out.gpu_tile(x, xi, 8)"}}}, "warped.compute_inline()");
  ASSERT_EQ(result.schedule.size(), 2U);
  EXPECT_EQ(result.schedule[0].method, "compute_inline");
  EXPECT_EQ(result.schedule[1].method, "gpu_tile");
  ASSERT_EQ(result.notes.size(), 2U);
  EXPECT_EQ(result.notes[0], "1 cuda default: out(x) of 640 reads warped");
  const text::Document seen = text::parse(result.notes[1]);
  EXPECT_TRUE(seen.pipeline == text::parse(kPipeline).pipeline);
  EXPECT_EQ(seen.schedule.size(), 1U);

  EXPECT_EQ(plugins::load(SCRIPTED_PLUGIN), "scripted");
  EXPECT_TRUE(ask({"Scripted"}).schedule.empty());
}

TEST(Plugins, HalidesNamesMeanOurOwn) {
  EXPECT_NO_THROW(plugins::load("/missing/libautoschedule_adams2019.so"));
  EXPECT_TRUE(ask({"Anderson2021", {{"beam_size", "1"}}}).schedule == ask({}).schedule);
}

TEST(Plugins, MistakesAreExplained) {
  const auto writing = [](const char* text) {
    return plugins::Choice{SCRIPTED_PLUGIN, {{"write", text}}};
  };
  EXPECT_HAS(refusal({"./missing.so"}), "'./missing.so' cannot be loaded");
  EXPECT_HAS(refusal({SCRIPTED_PLUGIN, {{"fail", "no weights."}}}), "failed: no weights.");
  EXPECT_HAS(refusal(writing("out.split(")), "scripted.so>:1:");
  EXPECT_HAS(refusal(writing("\nout.parallel(y)")), "scripted.so>:2:");
  EXPECT_HAS(refusal(writing("warped.compute_root()"), "warped.compute_inline()"),
             "'warped' is pinned");
  EXPECT_HAS(refusal({"root", {{"threads", "many"}}}), "takes a positive number");
}

TEST(Root, StoresAllThatItMay) {
  const ir::Pipeline pipeline = text::parse(kPipeline).pipeline;
  const auto printed = [&](const std::string& pinned) {
    return text::print_schedule(ask({"root", {{"threads", "64"}}}, pinned).schedule, pipeline);
  };
  const std::string loops = ".split(x, x, lane, 64).gpu_threads(lane).gpu_blocks(x)\n";
  // The first two Funcs are read at coordinates that may be anything.
  EXPECT_EQ(printed(""), concat("bromide 1\nwarped.compute_root()", loops, "out", loops));
  EXPECT_EQ(printed("warped.compute_inline()"),
            concat("bromide 1\nwarped.compute_inline()\nout", loops));
}

TEST(Root, GivesEachStageAKernelOnTheDevice) {
  const ir::Pipeline pipeline = text::load("examples/hist.pipe").pipeline;
  size_t stages = 0;
  for (const ir::Func& func : pipeline.funcs) stages += func.stages.size();
  for (const ir::DeviceProfile& device : {kCpu, kLargeGpu, kSmallGpu}) {
    const ir::Schedule schedule = plugins::schedule({"root"}, pipeline, {}, "", {device}).schedule;
    const std::vector<ir::Kernel> kernels = lower_planar(pipeline, schedule, device).kernels;
    if (device.is_gpu()) {
      EXPECT_EQ(kernels.size(), stages);
    }
    for (const ir::Kernel& kernel : kernels)
      EXPECT_EQ(kernel.dialect, device.dialect) << kernel.label;
  }
}

}  // namespace
}  // namespace bromide::testing
