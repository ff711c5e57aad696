// Each family takes the pipelines of its kind, and gives the right answer at sizes that its tiles
// do not divide.
#include <bromide/buffer.h>

#include <algorithm>

#include "analysis/reduction.h"
#include "autoschedule/autoschedule.h"
#include "compile/jit.h"
#include "frontend/text/print.h"
#include "lower/lowered.h"
#include "reference/compare.h"
#include "standin/targets.h"
#include "support/hash.h"

namespace bromide::testing {
namespace {

struct Case {
  std::string name, source;
  std::vector<std::vector<int>> inputs;  // extents; the elements are f32
  std::string directive;                 // that shows the family
  size_t most_kernels = 1;
};

const std::string kImage = "input a: f32[w, h]; output out[w, h]; estimate w = 1536, h = 2560\n";

const Case kCases[] = {
    {"product",
     "input a: f32[k, m]; input b: f32[n, k]; output out[n, m]\n"
     "estimate k = 24, m = 4096, n = 4096; domain r(0, k)\n"
     "term(q, i, j) = a(q, j) * b(i, q); out(i, j) = max(sum(term(r, i, j)), 3)",
     {{37, 45}, {131, 37}},
     "gpu_product"},
    {"shortest_paths",
     "input a: f32[k, m]; input b: f32[n, k]; output out[n, m]\n"
     "estimate k = 512, m = 2048, n = 2048; domain r(0, k); out(i, j) = minimum(a(r, j) + b(i, r))",
     {{37, 45}, {131, 37}},
     "fetch_ahead"},
    {"grouped_convolution_of_pooled_points",
     "input a: f32[32, w, h]; input b: f32[32, 16, 3]; output out[32, w / 2 - 2, h]\n"
     "estimate w = 256, h = 64; domain s(0, 2); domain r(0, 16, 0, 3)\n"
     "pool(c, x, y) = maximum(a(c, 2 * x + s, y))\n"
     "out(m, x, y) = sum(b(m, r.x, r.y) * pool(m / 16 * 16 + r.x, x + r.y, y))",
     {{32, 23, 5}, {32, 16, 3}},
     "gpu_product",
     2},
    {"short_product_of_a_stencil",
     "input a: f32[32, w, h]; input b: f32[64, 32]; output out[64, w - 2, h]\n"
     "estimate w = 512, h = 512; domain r(0, 32)\n"
     "blur(c, x, y) = a(c, x, y) + 2 * a(c, x + 1, y) + a(c, x + 2, y)\n"
     "out(m, x, y) = sum(b(m, r) * blur(r, x, y))",
     {{32, 13, 5}, {64, 32}},
     "in"},
    {"convolution_of_many_channels",
     "input a: f32[64, 9, 11, n]; input b: f32[64, 64, 3, 3]; output out[64, 7, 9, n]\n"
     "estimate n = 1000; domain r(0, 64, 0, 3, 0, 3)\n"
     "out(m, x, y, i) = max(sum(b(m, r.x, r.y, r.z) * a(r.x, x + r.y, y + r.z, i)), 140)",
     {{64, 9, 11, 2}, {64, 64, 3, 3}},
     "winograd",
     4},
    {"product_whose_operand_also_starts_it",
     "input a: f32[96, 96]; input b: f32[96, 96]; output out[96, 96]; domain r(0, 96)\n"
     "out(i, j) = a(i, j); out(i, j) += a(r, j) * b(i, r)",
     {{96, 96}, {96, 96}},
     "separate",
     2},
    {"product_of_few_points",
     "input a: f32[k, m]; input b: f32[k, n]; output out[n, m]\n"
     "estimate k = 8192, m = 32, n = 32; domain r(0, k)\n"
     "out(i, j) = 0.0; out(i, j) += a(r, j) * b(r, i)",
     {{301, 19}, {301, 35}},
     "rfactor",
     3},
    {"padded_convolution",
     "input a: f32[14, 14, 12]; input b: f32[3, 3, 12, 16]; output out[14, 14, 16]\n"
     "padded = constant_exterior(a, 0); domain r(0, 3, 0, 3, 0, 12)\n"
     "out(x, y, m) = sum(b(r.x, r.y, r.z, m) * padded(x + r.x - 1, y + r.y - 1, r.z))",
     {{14, 14, 12}, {3, 3, 12, 16}},
     "in"},
    {"recursive_filter",
     kImage + "domain r(3, w - 3); f(x, y) = a(x, y)\n"
              "f(r, y) = 0.2 * a(r, y) + 1.1 * f(r - 1, y) - 0.3 * f(r - 3, y)\n"
              "f(w - 1 - r, y) = lerp(f(w - 1 - r, y), f(w - r, y), a(w - 1 - r, y))\n"
              "out(x, y) = 2 * f(x, y)",
     {{203, 9}},
     "parallel_scan",
     2},
    {"integral_image",
     kImage + "domain r(1, w - 1); domain s(1, h - 1); out(x, y) = u32(a(x, y) * 255)\n"
              "out(r, y) += out(r - 1, y); out(x, s) = max(out(x, s), out(x, s - 1))",
     {{133, 101}},
     "parallel_scan",
     4},
    {"line_beyond_shared_memory",
     kImage + "domain s(1, h - 1); f(x, y) = i32(a(x, y) * 9); f(x, s) += f(x, s - 1)\n"
              "out(x, y) = f(x, y)",
     {{3, 20011}},
     "parallel_scan",
     2},
    {"one_long_line",
     "input a: f32[n]; output out[n]; estimate n = 4000000; domain r(1, n - 1)\n"
     "out(x) = i32(a(x) * 9); out(r) += out(r - 1)",
     {{33331}},
     "parallel_scan",
     4},
    {"softmax",
     kImage + "domain r(0, w); peak(y) = maximum(a(r, y)); raised(x, y) = exp(a(x, y) - peak(y))\n"
              "total(y) = sum(raised(r, y)); out(x, y) = raised(x, y) / total(y)",
     {{1601, 7}},
     "rfactor",
     2},
    {"statistics",
     kImage + "domain r(0, w, 0, h); top() = maximum(a(r.x, r.y)); total() = sum(a(r.x, r.y))\n"
              "out(x, y) = a(x, y) * total() / top()",
     {{333, 77}},
     "join",
     4},
    {"row_histograms",
     kImage + "domain r(0, w); domain s(0, h); bin(x, y) = clamp(i32(a(x, y) * 256), 0, 255)\n"
              "rows(v, y) = 0; rows(bin(r, y), y) += 1; count(v) = sum(rows(v, s))\n"
              "out(x, y) = count(bin(x, y))",
     {{133, 21}},
     "merge_reduction",
     4},
    {"tone_curve",
     kImage +
         "curve(v) = pow(v / 255.0, 2.2); out(x, y) = curve(clamp(i32(a(x, y) * 255), 0, 255))",
     {{37, 19}},
     "fold_table"},
    {"long_chain",
     "input a: f32[w, h]; output out[w, h]; estimate w = 4000, h = 4000\n"
     "e = repeat_edge(a); domain r(-2, 5, -2, 5); let k = (r.x + 3) * (r.y + 4)\n"
     "f(x, y) = sum(e(x + r.x, y + r.y) * k); g(x, y) = sum(f(x + r.x, y + r.y) * k)\n"
     "m(x, y) = sum(g(x + r.x, y + r.y) * k); out(x, y) = sum(m(x + r.x, y + r.y) * k)",
     {{133, 61}},
     "march"},
    {"box_filter",
     kImage + "e = repeat_edge(a); domain r(-5, 11); down(x, y) = sum(e(x, y + r))\n"
              "out(x, y) = maximum(down(x + r, y))",
     {{133, 61}},
     "share_terms"},
    {"square_windows",
     kImage + "e = repeat_edge(a); domain r(-6, 13, -6, 13)\n"
              "low(x, y) = minimum(e(x + r.x, y + r.y))\n"
              "out(x, y) = sum(exp(-f32(r.x * r.x + r.y * r.y) / 18) * low(x + r.x, y + r.y))",
     {{133, 61}},
     "factor_stencil",
     2},
    {"disc",
     kImage + "e = repeat_edge(a); domain r(-6, 13, -6, 13) where r.x * r.x + r.y * r.y <= 36\n"
              "out(x, y) = sum(e(x + r.x, y + r.y))",
     {{37, 19}},
     "inline_updates"},
    {"filter_of_any_size",
     kImage + "input b: f32[m, n]; estimate m = 3, n = 5; e = repeat_edge(a); domain r(b)\n"
              "out(x, y) = sum(b(r.x, r.y) * e(x + r.x - m / 2, y + r.y - n / 2))",
     {{37, 19}, {3, 5}},
     "when",
     2},
    {"nonlinear_sweeps",
     kImage + "domain r(1, w - 1); domain s(1, h - 1); out(x, y) = 9.0\n"
              "out(r, y) = min(a(r, y) * 9, out(r - 1, y) + 0.25)\n"
              "out(x, s) = min(out(x, s), out(x, s - 1) + 0.25)",
     {{133, 61}},
     "reorder_storage",
     5},
    {"few_float_bins",
     "input a: f32[w, h]; output out[8]; estimate w = 1536, h = 2560; domain r(0, w, 0, h)\n"
     "total(v) = 0.0; total(clamp(i32(a(r.x, r.y) * 8), 0, 7)) += a(r.x, r.y); out(v) = total(v)",
     {{333, 77}},
     "reorder_storage",
     4},
    {"totals_of_interleaved_pixels",
     "input a: f32[2, w, h]; output out[2, w, h]; estimate w = 1536, h = 2560\n"
     "domain r(0, w, 0, h); total(c) = sum(a(c, r.x, r.y)); out(c, x, y) = a(c, x, y) / total(c)",
     {{2, 133, 61}},
     "reorder_storage",
     4},
    {"dynamic_program",
     kImage + "cost(x, y) = a(clamp(x, 0, w - 1), y); domain r(0, w, 1, h - 1)\n"
              "cost(r.x, r.y) += min(cost(r.x - 1, r.y - 1), cost(r.x + 1, r.y - 1))\n"
              "out(x, y) = cost(x, y)",
     {{1133, 21}},
     "allow_race_conditions",
     3},
    {"resampling_at_named_coordinates",
     "input a: f32[w, h]; output out[w / 2, h / 2]; estimate w = 1536, h = 2560\n"
     "e = repeat_edge(a); domain r(0, 100); centre(x) = x * 1.75; first(x) = "
     "i32(floor(centre(x)))\n"
     "down(x, y) = sum(e(x, first(y) + r)); out(x, y) = sum(down(first(x) + r, y))",
     {{37, 19}},
     "vectorize",
     2},
    {"relaxation",
     kImage +
         "u(x, y, t) = 0.0; domain r(0, w, 0, h, 1, 5)\n"
         "u(r.x, r.y, r.z) = u(r.x - 1, r.y, r.z - 1) + u(r.x, r.y + 1, r.z - 1) + a(r.x, r.y)\n"
         "out(x, y) = u(x, y, 5)",
     {{133, 21}},
     "allow_race_conditions",
     3},
    {"splats_along_rows",
     kImage + "domain r(0, w, 0, h); out(x, y) = 0.0\n"
              "out(clamp(r.x + i32(a(r.x, r.y) * 9), 0, w - 1), r.y) += a(r.x, r.y)",
     {{133, 21}},
     "atomic",
     2},
    {"gaussian_of_a_volume",
     "input a: f32[w, h, d]; output out[w, h, d]; estimate w = 256, h = 256, d = 256\n"
     "e = repeat_edge(a); domain r(-2, 5, -2, 5, -2, 5)\n"
     "let bell = exp(-f32(r.x * r.x + r.y * r.y + r.z * r.z) / 8)\n"
     "out(x, y, z) = sum(bell * e(x + r.x, y + r.y, z + r.z))",
     {{37, 9, 7}},
     "factor_stencil",
     2},
    {"cost_volume",
     kImage + "e = repeat_edge(a); domain k(-3, 7); domain s(0, 7, 0, 13)\n"
              "gap(x, y, i, j) = sqrt(abs(e(x, y) - e(x + i, y + j)))\n"
              "down(x, y, i, j) = sum(gap(x, y + k, i, j))\n"
              "cost(x, y, i, j) = sum(down(x + k, y, i, j))\n"
              "out(x, y) = 0.0; out(x, y) = 0.5 * out(x, y) + cost(x, y, s.x, s.y)",
     {{37, 19}},
     "store_in",
     2},
};

TEST(Families, TakeThePipelinesOfTheirKinds) {
  ir::DeviceProfile device = kLargeGpu;
  device.max_shared_bytes = 227 << 10;
  for (const Case& test : kCases) {
    const ir::Pipeline pipeline = text::parse(test.source).pipeline;
    const ir::Schedule schedule = autoschedule::schedule(pipeline, {}, {device}).schedule;
    SCOPED_TRACE(test.name + '\n' + text::print_schedule(schedule, pipeline));
    EXPECT_TRUE(std::any_of(schedule.begin(), schedule.end(), [&](const ir::Directive& directive) {
      return directive.method == test.directive;
    }));
    EXPECT_LE(lower_planar(pipeline, schedule, device).kernels.size(), test.most_kernels);
  }
}

TEST(Families, TakeAsAFrontOnlyPointsThatCannotMeet) {
  const std::pair<const char*, size_t> updates[] = {
      {"f(r.x, r.y, r.z) += f(r.x + 1, r.y - 1, r.z - 1)", 2},
      {"f(r.x, r.y, r.z) += f(r.x + 1, r.y - 1, r.z) + f(r.x, r.y, r.z - 1)", 1},
      {"f(r.y - r.x, r.y, r.z) += f(i32(a(r.x, r.y)), r.y + 1, r.z)", 1},
      {"f(r.x, r.y, r.z) += f(r.x - 1, r.y, r.z) + f(r.x, r.y - 1, r.z)", 0},
      {"f(r.x, r.y, r.z) += f(0, r.y, r.z)", 0},
      {"f(r.x, r.y, r.z) += f(r.x + 1, i32(a(r.x, r.y)), r.z)", 0},
      {"f(r.x / 2, r.y, r.z) += f(r.x, r.y - 1, r.z)", 0},
      {"f(r.x, r.x + r.y, r.z) += f(r.x - 1, r.x + r.y - 1, r.z)", 0}};
  for (const auto& [update, width] : updates) {
    const ir::Pipeline pipeline =
        text::parse(kImage + "domain r(0, w, 0, h, 0, 9); f(x, y, z) = 1.0\n" + update +
                    "\nout(x, y) = f(x, y, 8)")
            .pipeline;
    EXPECT_EQ(analysis::front_width(*pipeline.find_func("f"), 1), width) << update;
  }
}

TEST(Families, KeepOutOfLanesWhatIsReadAtClampedCoordinates) {
  const auto holds_input_in_lanes = [](const std::string& seen) {
    const std::string source =
        kImage + "e = repeat_edge(a); domain r(-2, 5, -2, 5); let k = (r.x + 3) * (r.y + 4)\n" +
        "first(x, y) = sum(e(x + r.x, y + r.y) * k)\n" + seen +
        "\nout(x, y) = sum(seen(x + r.x, y + r.y) * k)";
    const ir::Schedule schedule =
        autoschedule::schedule(text::parse(source).pipeline, {}, {kLargeGpu}).schedule;
    return std::any_of(schedule.begin(), schedule.end(), [](const ir::Directive& directive) {
      return directive.method == "gpu_lanes" && directive.func == "e";
    });
  };
  EXPECT_TRUE(holds_input_in_lanes("seen(x, y) = first(x, y)"));
  EXPECT_FALSE(holds_input_in_lanes("seen = repeat_edge(first, {{0, w}, {0, h}})"));
}

// An inline sum's Vars come in the order of their first use, which says nothing about memory.
TEST(Families, DoNotTransposeAFuncToFollowAProduct) {
  const ir::Pipeline pipeline =
      text::parse(
          "input q: f32[64, 1024]; input k: f32[64, 1024]; output out[1024]\n"
          "domain d(0, 64); score(j, i) = sum(q(d, i) * k(d, j)) / 8\n"
          "domain r(0, 1024); out(i) = maximum(score(r, i))")
          .pipeline;
  for (const ir::Directive& directive : autoschedule::schedule(pipeline, {}, {kLargeGpu}).schedule)
    EXPECT_FALSE(directive.func == "score" && directive.method == "reorder_storage");
}

RawBuffer noise(const std::vector<int>& extents, uint64_t seed) {
  Buffer<float> buffer(extents);
  float* next = buffer.data();
  for (size_t i = 0; i < buffer.number_of_elements(); ++i)
    next[i] = static_cast<float>(hash_combine(seed, i) % 4096) / 4096;
  return buffer;
}

TEST(Families, PredictTheTimeOfBinsByTheirTerms) {
  const auto predicted = [](const std::string& height) {
    const std::string source =
        "input a: u8[w, h]; output out[256]; estimate w = 4096, h = " + height +
        "\ndomain r(0, w, 0, h); out(v) = 0; out(i32(a(r.x, r.y))) += 1";
    double total = 0;
    for (const auto& kernel :
         autoschedule::schedule(text::parse(source).pipeline, {}, {kLargeGpu}).kernels)
      total += kernel.microseconds;
    return total;
  };
  EXPECT_NEAR(predicted("40000") / predicted("20000"), 2, 0.2);
}

using FamilyAnswers = OnEachTarget;
INSTANTIATE_TEST_SUITE_P(, FamilyAnswers, ::testing::Values("cpu", "opencl", "standin", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(FamilyAnswers, MatchTheReference) {
  if (GetParam() == "opencl" && device_info(backend()).kind != DeviceInfo::Kind::Gpu)
    GTEST_SKIP() << "PoCL takes too long to compile these";
  for (const Case& test : kCases) {
    const compile::Jit jit(text::parse(test.source).pipeline, {}, Target(target()));
    std::vector<RawBuffer> inputs;
    for (const std::vector<int>& extents : test.inputs)
      inputs.push_back(noise(extents, inputs.size()));
    std::vector<CallArgument> arguments(inputs.begin(), inputs.end());
    arguments.emplace_back();
    const std::vector<RawBuffer> outputs = jit.allocate_outputs(arguments);
    arguments.back() = outputs[0];
    jit.call(arguments);
    for (const reference::Mismatch& mismatch : reference::check(jit.pipeline(), {inputs}, outputs))
      ADD_FAILURE() << test.name << ": " << mismatch.message();
  }
}

}  // namespace
}  // namespace bromide::testing
