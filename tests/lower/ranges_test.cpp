// The far end of a parameter's range or type must not become the size of a loop or an array.
#include <bromide/buffer.h>
#include <bromide/error.h>
#include <gtest/gtest.h>

#include "compile/jit.h"
#include "lower/lowered.h"
#include "reference/compare.h"
#include "standin/targets.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

const std::string kBox = R"(
  input image: i32[w, h]
  output out[w, h]
  domain r(0, i32(taps), 0, i32(taps))
  edge = repeat_edge(image)
  twice(x, y) = edge(x, y) * 2
  out(x, y) = 0
  out(x, y) += twice(x + r.x, y + r.y)
)";
const std::string kBlocks =
    "out.gpu_tile(x, y, xi, yi, 8, 8)\n"
    "out.update(0).gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\n";
const std::string kSharedTile = kBlocks + "twice.compute_at(out, xo).gpu_threads(x, y)";

std::string with_taps_up_to(int most) {
  return concat("param taps: i32 = 3\ntaps.set_range(0, ", most, ")\n", kBox);
}

void call(const std::string& source, const char* target, const Buffer<int>& out) {
  Buffer<int> image(out.width(), out.height());
  std::iota(image.data(), image.data() + image.number_of_elements(), 1);
  const text::Document document = text::parse(source);
  compile::Jit(document.pipeline, document.schedule, Target(target))
      .call(std::vector<CallArgument>{image, CallArgument(), out});
}

using WideRanges = OnEachTarget;
BROMIDE_ON_EACH_TARGET(WideRanges);

TEST_P(WideRanges, ChangeNoResult) {
  const std::string ranged = with_taps_up_to(1'000'000'000);
  std::vector<std::string> sources = {ranged + kSharedTile};
  if (is_standin()) {
    sources.insert(sources.end(), {"param taps: u16 = 3\n" + kBox + kSharedTile,
                                   ranged + kBlocks + "twice.compute_at(out, xi).unroll(x)",
                                   ranged + "out.update(0).atomic().reorder(r.x, r.y, x, "
                                            "y).gpu_blocks(x, y).gpu_threads(r.x, r.y)"});
  }
  if (backend() == Backend::Cpu) {
    sources.push_back(ranged + "out.update(0).split(y, yo, yi, 4)\n" +
                      "twice.store_at(out, yo).compute_at(out, yi)");
  }
  for (const std::string& source : sources) {
    const Buffer<int> expected(21, 13), out(21, 13);
    call(source, "reference", expected);
    call(source, target(), out);
    const auto mismatch = reference::compare("out", expected, out);
    EXPECT_FALSE(mismatch) << mismatch->message() << source;
  }
}

TEST_P(WideRanges, ABlockWithTooManyPointsIsRefused) {
  if (backend() == Backend::Cpu) GTEST_SKIP() << "the CPU has no blocks";
  const Buffer<int> out(1, 1);
  EXPECT_THROW(call("param taps: i32 = 65536\n" + kBox +
                        "out.update(0).atomic().gpu_blocks(x, y).gpu_threads(r.x, r.y)",
                    target(), out),
               RuntimeError);
}

TEST(Ranges, OnlyANarrowOneFixesTheSizeOfATile) {
  const auto kernels_with = [](int most) {
    const text::Document document = text::parse(with_taps_up_to(most) + kSharedTile);
    return lower_planar(document.pipeline, document.schedule, kLargeGpu).kernels;
  };
  EXPECT_EQ(kernels_with(9).back().threads, 16 * 16);
  // The call's own size then decides whether the tile is in shared memory.
  EXPECT_FALSE(kernels_with(1000).at(1).shared.empty());
}

}  // namespace
}  // namespace bromide::testing
