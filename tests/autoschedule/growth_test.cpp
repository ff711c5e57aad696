// Ten times the stages must take at most 25 times as long to schedule.
#include <gtest/gtest.h>

#include <cmath>
#include <ctime>

#include "autoschedule/autoschedule.h"
#include "lower/lowered.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

struct Shape {
  const char* name;
  /// The value of stage `i`, from the stages before it.
  std::string (*value)(int i);
};

std::string at(int stage, const char* where) {
  return concat('f', std::max(stage, 0), '(', where, ')');
}

const Shape kShapes[] = {
    {"stencils",
     [](int i) {
       return concat("max(", at(i - 1, "x - 1, y"), ", ", at(i - 1, "x, y + 1"), ") * 0.9");
     }},
    {"ladder",
     [](int i) {
       return concat(at(i - 1, "x + 1, y"), " * ", at(i - 3, "x, y - 1"), " + ", at(0, "x, y"));
     }},
    {"reductions",
     [](int i) {
       return concat("maximum(", at(i - 1, i % 2 == 0 ? "x + r, y" : "x, y + r"), ')');
     }},
};

// Processor time, which other programs disturb little.
double seconds_to_schedule(const Shape& shape, int stages, const ir::DeviceProfile& device) {
  std::string text = "input a: f32[w, h]; estimate w = 2000, h = 2000; domain r(-8, 17)\n";
  text += concat("output f", stages, "[w, h]\nedge = repeat_edge(a)\nf0(x, y) = edge(x, y)\n");
  for (int i = 1; i <= stages; ++i) text += concat(at(i, "x, y"), " = ", shape.value(i), '\n');
  const ir::Pipeline pipeline = text::parse(text).pipeline;
  const std::clock_t start = std::clock();
  autoschedule::schedule(pipeline, {}, {device});
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

TEST(SchedulingTime, GrowsGentlyWithTheStages) {
  if (SANITIZED) GTEST_SKIP() << "times under a sanitizer say nothing";
  constexpr int kFew = 10;
  for (const Shape& shape : kShapes) {
    for (const ir::DeviceProfile& device : {kCpu, kLargeGpu}) {
      double growth = INFINITY;
      // Only a disturbed measurement gets better when it is repeated.
      for (int attempt = 0; attempt < 3 && growth > 25; ++attempt) {
        const double few = seconds_to_schedule(shape, kFew, device);
        growth = seconds_to_schedule(shape, 10 * kFew, device) / few;
      }
      EXPECT_LE(growth, 25) << shape.name << (device.is_gpu() ? " on a GPU" : " on a CPU");
    }
  }
}

}  // namespace
}  // namespace bromide::testing
