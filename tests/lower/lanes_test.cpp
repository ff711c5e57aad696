// Funcs that live in the registers of a warp's lanes.
#include "lower/lowered.h"
#include "random/trial.h"
#include "standin/targets.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

constexpr const char* kCases[] = {"blocked", "broadcast", "fused",  "march",
                                  "reduce",  "scaled",    "striped"};

std::string path_of(const char* name) { return concat("tests/lower/lanes/", name, ".pipe"); }

int shuffles_in(const ir::Kernel& kernel) {
  int count = 0;
  ir::for_each_node(ir::all_exprs(kernel.body),
                    [&](const ir::Expr& e) { count += e.op() == ir::Op::Shuffle ? 1 : 0; });
  return count;
}

TEST(Lanes, ExchangeValuesByShufflesOnCudaAndThroughSharedMemoryElsewhere) {
  for (const char* name : kCases) {
    const text::Document document = text::load(path_of(name));
    const ir::Kernel cuda =
        lower_planar(document.pipeline, document.schedule, kLargeGpu).kernels[0];
    EXPECT_GT(shuffles_in(cuda), 0) << name;
    EXPECT_TRUE(cuda.shared.empty()) << name;
    const ir::Kernel other =
        lower_planar(document.pipeline, document.schedule, kSmallGpu).kernels[0];
    EXPECT_EQ(shuffles_in(other), 0) << name;
    EXPECT_FALSE(other.shared.empty()) << name;
  }
}

using LaneAnswers = OnEachTarget;
INSTANTIATE_TEST_SUITE_P(, LaneAnswers, ::testing::Values("standin", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(LaneAnswers, MatchTheReference) {
  for (const char* name : kCases)
    EXPECT_EQ(run_trial({.target = Target(target()), .pipe = path_of(name)}, 1).failure, "")
        << name;
}

}  // namespace
}  // namespace bromide::testing
