// What every automatic schedule must be, whichever tile sizes the cost models favour.
#include "autoschedule/autoschedule.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "frontend/text/print.h"
#include "lower/lowered.h"
#include "random/generators.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

ir::Pipeline example(const std::string& name) {
  return text::load(concat("examples/", name, ".pipe")).pipeline;
}

std::vector<std::string> example_names() {
  std::vector<std::string> names;
  for (const std::string& file : list_folder("examples")) {
    if (file.ends_with(".pipe")) names.push_back(file.substr(0, file.rfind('.')));
  }
  return names;
}

bool uses(const ir::Schedule& schedule, std::string_view method) {
  return std::any_of(schedule.begin(), schedule.end(),
                     [&](const ir::Directive& directive) { return directive.method == method; });
}

using Examples = ::testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, Examples, ::testing::ValuesIn(example_names()),
                         [](const auto& test) { return test.param; });

// Lowering refuses what exceeds a device's limits. Equal directives lower alike.
TEST_P(Examples, GetAScheduleThatReadsBackAndFitsEachDevice) {
  const ir::Pipeline pipeline = example(GetParam());
  for (const ir::DeviceProfile& device : {kCpu, kLargeGpu, kSmallGpu}) {
    const ir::Schedule schedule = autoschedule::schedule(pipeline, {}, {device}).schedule;
    const std::string printed = text::print_schedule(schedule, pipeline);
    SCOPED_TRACE(printed);
    const ir::Schedule replayed = text::parse_schedule(printed, pipeline);
    EXPECT_TRUE(replayed == schedule);
    const std::vector<ir::Kernel> kernels = lower_planar(pipeline, replayed, device).kernels;
    EXPECT_FALSE(kernels.empty());
    for (const ir::Kernel& kernel : kernels) {
      EXPECT_EQ(kernel.dialect, device.dialect) << kernel.label;
      EXPECT_LE(kernel.threads, device.max_block_threads) << kernel.label;
    }
  }
}

TEST(Autoschedule, GivesRandomPipelinesLegalSchedules) {
  const std::string wanted = environment("BROMIDE_TEST_SEEDS");
  for (uint64_t seed = 0; seed < (wanted.empty() ? 30 : std::stoul(wanted)); ++seed) {
    ir::Pipeline pipeline = text::parse(random_pipeline(seed)).pipeline;
    give_large_estimates(pipeline, seed);
    const ir::DeviceProfile device = std::array{kLargeGpu, kCpu, kLargeGpu, kSmallGpu}[seed % 4];
    EXPECT_NO_THROW(
        lower_planar(pipeline, autoschedule::schedule(pipeline, {}, {device}).schedule, device))
        << "seed " << seed;
  }
}

TEST(Autoschedule, FusesStencilsIntoOneKernelWithVectorLoads) {
  for (const char* name : {"blur", "unsharp", "harris"}) {
    const ir::Pipeline pipeline = example(name);
    const ir::Schedule schedule = autoschedule::schedule(pipeline, {}, {kLargeGpu}).schedule;
    SCOPED_TRACE(text::print_schedule(schedule, pipeline));
    const std::vector<ir::Kernel> kernels = lower_planar(pipeline, schedule, kLargeGpu).kernels;
    ASSERT_EQ(kernels.size(), 1U) << name;
    EXPECT_GT(widest_load(kernels[0]), 1) << name;
    EXPECT_TRUE(autoschedule::schedule(pipeline, {}, {kLargeGpu}).schedule == schedule) << name;
  }
}

TEST(Autoschedule, LeavesPinnedFuncsAlone) {
  const ir::Pipeline pipeline = example("harris");
  for (const char* directives :
       {"a.compute_root().gpu_tile(x, y, xi, yi, 5, 3)", "luma.compute_inline(); c.compute_root()",
        "out.gpu_tile(x, y, xi, yi, 8, 8); response.compute_at(out, x)"}) {
    const ir::Schedule pinned = text::parse_schedule(directives, pipeline);
    for (const ir::DeviceProfile& device : {kCpu, kLargeGpu}) {
      const ir::Schedule all = autoschedule::schedule(pipeline, pinned, {device}).schedule;
      SCOPED_TRACE(text::print_schedule(all, pipeline));
      ASSERT_GE(all.size(), pinned.size());
      EXPECT_TRUE(std::equal(pinned.begin(), pinned.end(), all.begin()));
      for (size_t i = pinned.size(); i < all.size(); ++i) {
        for (const ir::Directive& fixed : pinned) EXPECT_NE(all[i].func, fixed.func);
      }
      EXPECT_NO_THROW(lower_planar(pipeline, all, device));
    }
  }
}

TEST(Autoschedule, ReordersFloatsOnlyWhereThePrecisionAllows) {
  const std::string image = "input a: f32[w, h]; estimate w = 4000, h = 3000\n";
  const std::pair<ir::Pipeline, const char*> cases[] = {
      {example("harris"), "factor_stencil"},
      {example("slice"), "hoist_interpolation"},
      {text::parse(image + "output s[]; domain r(0, w, 0, h); s() = sum(a(r.x, r.y))").pipeline,
       "rfactor"},
      {text::parse(image + "output s[16]; domain r(0, w, 0, h); s(v) = 0.0\n" +
                   "s(clamp(i32(a(r.x, r.y)), 0, 15)) += a(r.x, r.y)")
           .pipeline,
       "atomic"},
  };
  for (const auto& [pipeline, usual] : cases) {
    const ir::Schedule relaxed = autoschedule::schedule(pipeline, {}, {kLargeGpu}).schedule;
    EXPECT_TRUE(uses(relaxed, usual) || uses(relaxed, "rfactor")) << usual;
    for (const ir::DeviceProfile& device : {kCpu, kLargeGpu}) {
      const ir::Schedule strict =
          autoschedule::schedule(pipeline, {}, {device, ir::Precision::Strict}).schedule;
      for (const char* method : {"factor_stencil", "hoist_interpolation", "rfactor", "atomic"})
        EXPECT_FALSE(uses(strict, method)) << text::print_schedule(strict, pipeline);
    }
  }
}

}  // namespace
}  // namespace bromide::testing
