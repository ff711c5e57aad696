// Whatever the rewrites and families would do to a Func, a user's directive on it wins.
#include <gtest/gtest.h>

#include <algorithm>

#include "analysis/calls.h"
#include "autoschedule/autoschedule.h"
#include "frontend/text/print.h"
#include "lower/lowered.h"
#include "schedule/schedule.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

bool is_needed(const ir::Pipeline& pipeline, const std::string& name) {
  std::set<std::string> needed;
  for (const ir::Output& output : pipeline.outputs) needed.insert(output.func);
  for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
    if (needed.contains(func->name)) needed.merge(analysis::callees(*func));
  }
  return needed.contains(name);
}

using Fill = ::testing::TestWithParam<std::string>;
// A stencil, an interpolation, bins, a scan, a contraction and a reduction.
INSTANTIATE_TEST_SUITE_P(, Fill,
                         ::testing::Values("blur", "slice", "hist", "iir_blur", "conv_layer",
                                           "softmax"),
                         [](const auto& test) { return test.param; });

TEST_P(Fill, StoresEachFuncThatIsPinnedToTheRootAsWritten) {
  const ir::Pipeline pipeline = text::load(concat("examples/", GetParam(), ".pipe")).pipeline;
  for (const ir::Func& func : pipeline.funcs) {
    const ir::Schedule pinned{{.func = func.name, .method = "compute_root"}};
    const ir::Schedule all = autoschedule::schedule(pipeline, pinned, {kLargeGpu}).schedule;
    SCOPED_TRACE(text::print_schedule(all, pipeline));
    ASSERT_TRUE(all.at(0) == pinned[0]);
    for (size_t i = 1; i < all.size(); ++i) {
      // A wrapper is a new reader, and changes nothing in what it reads.
      if (all[i].method == "in") continue;
      EXPECT_NE(all[i].func, func.name);
    }
    EXPECT_TRUE(is_needed(schedule::apply(pipeline, all).pipeline, func.name));
    // It was given no GPU loops.
    const std::vector<ir::Kernel> kernels = lower_planar(pipeline, all, kLargeGpu).kernels;
    EXPECT_TRUE(std::ranges::any_of(kernels, [&](const ir::Kernel& kernel) {
      return kernel.dialect == ir::Dialect::Cpu &&
             kernel.label.find(func.name) != std::string::npos;
    }));
  }
}

}  // namespace
}  // namespace bromide::testing
