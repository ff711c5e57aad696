#include <bromide/bromide.h>

#include "standin/targets.h"

namespace bromide {
namespace {

using TwoLineProgram = OnEachTarget;
BROMIDE_ON_EACH_TARGET(TwoLineProgram);

TEST_P(TwoLineProgram, GetsAScheduleForItsTargetAndRunsThere) {
  Buffer<float> a(200, 100);
  a.fill([](int i, int j) { return static_cast<float>(i - 3 * j); });
  const Var i("i"), j("j");
  Func out("out");
  out(i, j) = a(i, j) * 2;
  out.estimate(i, 0, 200).estimate(j, 0, 100);

  const bool on_gpu = backend() != Backend::Cpu;
  const Target chosen = Target(on_gpu ? std::string("host-") + target() : "host");
  Pipeline pipeline(out);
  const std::string schedule = pipeline.auto_schedule(chosen);
  EXPECT_EQ(schedule.find("gpu_") != std::string::npos, on_gpu) << schedule;

  // A GPU target carries over from auto_schedule.
  const Buffer<float> result = pipeline.realize({200, 100}, on_gpu ? Target() : chosen);
  EXPECT_EQ(result.device_dirty(), on_gpu);
  if (is_standin()) {
    EXPECT_GT(standin::call_count("cuLaunchKernel") + standin::call_count("cuGraphLaunch"), 0);
  }
  int wrong = 0;
  result.for_each_value([&](float got, float given) { wrong += got != 2 * given; }, a);
  EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace bromide
