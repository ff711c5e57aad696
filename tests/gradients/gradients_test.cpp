// Gradients agree with finite differences, are gathers where they can be, and compile.
#include <bromide/error.h>

#include <algorithm>
#include <filesystem>

#include "autoschedule/autoschedule.h"
#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "gradients/backward.h"
#include "gradients/checks.h"
#include "lower/lowered.h"
#include "standin/targets.h"
#include "support/files.h"
#include "support/function_ref.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

#define SKIP_AS_SLOW() \
  if (environment("BROMIDE_SLOW_TESTS").empty()) GTEST_SKIP() << "it needs BROMIDE_SLOW_TESTS=1"

const Sizes kSizes{{"w", 11}, {"h", 6}, {"n", 3}, {"gw", 2}, {"gh", 3}, {"sw", 5}, {"sh", 4}};

struct Case {
  std::string name, source;
  bool gathers = true;  // No added update writes anywhere but at its own point.
};

void PrintTo(const Case& rule, std::ostream* out) { *out << rule.name; }

const std::string kImage =
    "input a: f32[w, h]; input b: f32[w, h]; param p: f32 = 0.7; param k: i32 = 3\n"
    "estimate w = 1536, h = 2560; e = repeat_edge(a); let u = a(x, y); let v = b(x, y)\n";
const std::string kSame = kImage + "output out[w, h]\n";
const std::string kRows = kImage + "output out[h]; domain r(0, w)\n";

const Case kCases[] = {
    {"arithmetic",
     kSame + "out(x, y) = -u * v / (p + u) - u % (v + 1) + lerp(u, v, u * p) + u * u"},
    {"kinks", kSame + "out(x, y) = min(u, v) * max(u, 0.5) + abs(u - p) + absd(u, v) +"
                      " clamp(v, 0.2, p) + select(u < v, u, p) + fract(3 * u) + round(4 * v) * u"},
    {"powers", kSame + "out(x, y) = sqrt(u) + exp(v) * log(u) + pow(u, v) + pow(v, 3) + erf(u) +"
                       " hypot(u, v) + strict_float(likely(u) * v)"},
    {"angles",
     kSame + "out(x, y) = sin(u) + cos(v) + tan(u) + asin(v) + acos(u) + atan(v) +"
             " atan2(u, v) + sinh(u) + cosh(v) + tanh(u) + asinh(v) + acosh(u + 1) + atanh(v)"},
    {"branch_that_is_not_finite",
     kSame + "root(x, y) = sqrt(u - 0.5)\n"
             "out(x, y) = select(u > 0.5, root(x, y), 0) + select(v > 0.5, u * log(v - 0.5), 0)"},
    {"noise", kSame + "out(x, y) = e(x + 1, y) * (random_float() + 1)"},
    {"valid_stencil", kImage + "output out[w - 2, h - 1]; out(x, y) = tanh(u + a(x + 2, y) * b(x + "
                               "1, y + 1) - a(x + 1, y + 1))"},
    {"transposed_and_flipped", kImage + "output out[h, w]; out(x, y) = a(y, x) * b(w - 1 - y, x)"},
    {"diagonal_and_sheared", kSame + "out(x, y) = e(x, x) * e(x + y, x - y) + e(2, y)"},
    {"strided_window",
     kSame +
         "domain r(-1, 3, 0, 5); out(x, y) = sum(e(2 * x + r.x, 3 * y - r.y) * b(r.x + 1, r.y))"},
    {"strided_convolution",
     "input a: f32[16, w, h]; input b: f32[16, 3, 3, 16]; output out[16, w / 2, h / 2]\n"
     "estimate w = 224, h = 224; z = constant_exterior(a, 0); domain r(0, 16, 0, 3, 0, 3)\n"
     "out(m, x, y) = sum(b(m, r.y, r.z, r.x) * z(r.x, 2 * x + r.y - 1, 2 * y + r.z - 1))"},
    {"dilated_window",
     kSame + "domain r(0, 3); out(x, y) = sum(e(x + k * r, y) * sin(e(4 * x + 2 * r, y)))"},
    {"cells_of_a_parameter",
     kSame + "domain r(0, k); out(x, y) = sum(pow(e(k * x + r - 1, y), 2))"},
    {"upsampled", kSame + "out(x, y) = lerp(e(x / 4, y / k), e(x / 4 + 1, y / k), f32(x % 4) / 4) "
                          "* v + e(x / 2 - 1 + 2 * (x % 2), y)"},
    {"reshaped",
     kImage + "output out[w * h]; out(i) = pow(a(i % w, i / w), 2) + b(i % 3, i / 3 % 2)"},
    {"resized", kSame + "domain r(0, 4); out(x, y) = sum(e(i32(floor((x + 0.5) * 1.3)) + r, i32(y "
                        "* 0.7)) * sin(x + r))"},
    {"repeat_edge",
     kSame +
         "out(x, y) = e(x - 14, y + 1) * e(x + 2, y - 9) + a(clamp(x + 1, 2, 5), max(y - 1, 0))"},
    {"constant_exterior",
     kSame + "z = constant_exterior(a, p); out(x, y) = z(x - 2, y + 1) * z(x + 1, y)"},
    {"repeat_image", kSame + "z = repeat_image(a); out(x, y) = z(x - 25, y + 1) * z(x + 1, y)",
     false},
    {"mirror_image", kSame + "z = mirror_image(a); out(x, y) = z(x - 25, y + 1) * z(x + 1, y)",
     false},
    {"mirror_interior",
     kSame + "z = mirror_interior(a); out(x, y) = z(x - 25, y + 1) * z(x + 1, y)", false},
    {"open_shapes",
     "input a: f32[?, ?]; output out; e = repeat_edge(a); out(x, y) = e(x - 1, y) * e(x + 1, y + "
     "3)"},
    {"lookup",
     kSame + "out(x, y) = lerp(a(i32(clamp(v * 9, 0, 9)), 0), a(i32(clamp(v * 9, 0, 9)) + 1, 0), "
             "fract(v * 9))",
     false},
    {"warp",
     kSame + "let at = x + 9 * v - 4; let i = i32(floor(at)); out(x, y) = lerp(e(i, y), e(i + 1, "
             "y), at - i)",
     false},
    {"labelled_element",
     kImage + "output out[h]; out(y) = -log(a(clamp(i32(b(0, y) * w), 0, w - 1), y))"},
    {"tuples", kSame + "t(x, y) = {u * v, x, sin(u)}; out(x, y) = {t(x, y)[2] * t(x, y)[1], t(x, "
                       "y)[1], t(x, y)[0]}"},
    {"channels", kImage + "output out[w, h, 3]; out(x, y, c) = mux(c, {u * v, v, e(x + 1, y)})"},
    {"loss", kImage + "output out[]; domain r(0, w, 0, h) where r.x > r.y && b(r.x, r.y) < "
                      "0.8\nout() = sum(pow(a(r.x, r.y) - p, 2))"},
    {"guarded_reads",
     kRows + "domain s(-4, w + 9) where 0 <= s && s < w; out(y) = sum(a(s, y) * b(s, y))"},
    {"product_with_zeros", kRows + "out(y) = p; out(y) *= select(r < y - 2, a(r, y) - a(r, y) + 0, "
                                   "2 * a(r, y)); out(y) /= 0.5 + b(r, y)"},
    {"extremes", kRows + "domain s(-3, 6); out(y) = maximum(a(r, y) * p) * minimum(e(s, y))"},
    {"best_tuple",
     kRows +
         "t(y) = {b(0, y), 0.5}; t(y) = {select(a(r, y) < t(y)[1], b(r, y), t(y)[0]), min(t(y)[1], "
         "a(r, y))}\n"
         "best(y) = argmax(a(r, y)); out(y) = t(y)[0] * t(y)[1] + best(y)[1] * b(best(y)[0], y)"},
    {"mixed_tuple",
     kRows + "t(y) = {0.0, 0.0, 0}; t(y) = {t(y)[0] + a(r, y), max(t(y)[1], b(r, y)), t(y)[2] + "
             "1}; t(y)[0] += b(r, y)\nout(y) = t(y)[0] * t(y)[1] / t(y)[2]"},
    {"histogram", kImage + "output out[4]; domain r(0, w, 0, h); out(i) = p; out(clamp(i32(b(r.x, "
                           "r.y) * 4), 0, 3)) += a(r.x, r.y) * b(r.x, r.y)"},
    {"scattered_maximum",
     kRows + "f(y) = 0.6 * b(0, y); let i = clamp(i32(b(r, 0) * h), 0, h - 1); f(i) = max(f(i), "
             "a(r, 1)); out(y) = f(y)",
     false},
    {"last_write",
     kRows + "out(y) = b(0, y); out(clamp(i32(b(r, 0) * h), 0, h - 1)) = pow(a(r, 1), 2)", false},
    {"overwrites", kSame + "domain r(0, w / 2); out(x, y) = u; out(0, y) = exp(out(1, y)); out(2 * "
                           "r, y) *= out(2 * r + 1, y); out(x, y) = sin(out(x, y)) * v"},
    {"undefined", kSame + "domain r(0, w); f(x, y) = undef(f32); f(r, y) = a(r, y) * p; f(r, y) = "
                          "select(r % 2 == 0, f(r, y) * b(r, y), undef(f32)); out(x, y) = f(x, y)"},
    {"linear_scan",
     kSame + "domain r(1, w - 1); out(x, y) = u; out(r, y) += b(r, y) * out(r - 1, y)", false},
    {"second_order_scan",
     kSame + "domain r(2, w - 2); out(x, y) = u; out(w - 1 - r, y) += p * out(w - r, y) - "
             "sin(out(w + 1 - r, y))",
     false},
    {"running_maximum",
     kSame + "domain r(1, w - 1); out(x, y) = u; out(r, y) = max(out(r, y), out(r - 1, y))", false},
    {"scan_of_a_tuple",
     kSame + "domain r(1, w - 1) where r != 4; out(x, y) = {u, v}; out(r, y) = {out(r - 1, y)[1] * "
             "out(r, y)[0], sin(out(r - 1, y)[0] + p)}",
     false},
    {"summed_area",
     kSame + "domain r(0, w, 0, h); f(x, y) = 0.0; f(r.x, r.y) = a(r.x, r.y) + f(r.x - 1, r.y) + p "
             "* f(r.x, r.y - 1) - f(r.x - 1, r.y - 1); out(x, y) = f(x, y)",
     false},
    {"reversal_in_place",
     kSame + "domain r(0, w); out(x, y) = u; out(r, y) = sin(out(w - 1 - r, y)) + out(0, y)",
     false},
    {"horner", kRows + "out(y) = 0.0; out(y) = out(y) * b(0, y) + a(r, y)", false},
    {"sweeps",
     kSame + "domain r(1, w - 2, 0, k); out(x, y) = u; out(r.x, y) = sin(out(r.x - 1, y) + p * "
             "out(r.x + 1, y))",
     false},
    {"triangular_solve",
     kImage + "output out[h]; domain r(0, h, 0, h) where r.x < r.y; out(y) = b(0, y); out(r.y) -= "
              "a(r.x, r.y) * out(r.x)",
     false},
};

ir::Pipeline parsed(const std::string& source) { return text::parse(source).pipeline; }

ir::Pipeline rule_named(const std::string& name) {
  return parsed(std::ranges::find(kCases, name, &Case::name)->source);
}

bool has_scatter(const ir::Pipeline& forward) {
  for (const ir::Func& func : gradients::backward(forward, {}).pipeline.funcs) {
    for (const ir::Definition& stage : func.stages) {
      if (func.name.starts_with("d_") && stage.args != func.stages[0].args) return true;
    }
  }
  return false;
}

using Rule = ::testing::TestWithParam<Case>;
INSTANTIATE_TEST_SUITE_P(, Rule, ::testing::ValuesIn(kCases),
                         [](const auto& test) { return test.param.name; });

TEST_P(Rule, MatchesDifferences) {
  const ir::Pipeline forward = parsed(GetParam().source);
  EXPECT_TRUE(matches_differences(forward, kSizes));
  EXPECT_EQ(has_scatter(forward), !GetParam().gathers);
}

TEST_P(Rule, HoldsForTheSmallestImages) {
  const ir::Pipeline forward = parsed(GetParam().source);
  for (const Sizes& sizes : {Sizes{{"w", 1}, {"h", 1}}, Sizes{{"w", 3}, {"h", 2}}}) {
    // With an empty output, or a nonlinear scan of no steps, the call is refused.
    const std::set<std::string> refused{"strided_convolution", "running_maximum", "sweeps"};
    if (sizes.at("w") == 1 && refused.contains(GetParam().name)) {
      EXPECT_THROW(matches_differences(forward, sizes), RuntimeError);
    } else if (runs_forward(forward, sizes)) {
      EXPECT_TRUE(matches_differences(forward, sizes));
    }
  }
}

// Integer images become floats. Equalising a histogram is flat wherever it is continuous.
ir::Pipeline workload(const std::string& name) {
  std::string source = read_file(concat("examples/", name, ".pipe"));
  const auto replace = [&](const std::string& from, const std::string& to) {
    for (size_t at = 0; (at = source.find(from, at)) != std::string::npos; at += to.size())
      source.replace(at, from.size(), to);
  };
  replace("u16", "f32");
  replace("= u8(", "= f32(");
  replace("/ 65535", "/ 1");
  replace("65535 *", "1 *");
  replace("= 0.125", "= 0.13");  // At 1/8, the number of bins jumps.
  if (name == "conv_layer") {
    for (const char* size : {"128", "100"}) replace(size, "4");
    for (const char* size : {"102", "82"}) replace(size, "6");
    replace("80", "4");
  }
  return parsed(source);
}

using Workload = ::testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, Workload,
                         ::testing::Values("blur", "unsharp", "harris", "max_filter",
                                           "bilateral_grid", "bgu", "nl_means", "iir_blur",
                                           "stencil_chain", "conv_layer", "slice", "softmax",
                                           "separable_conv"),
                         [](const auto& test) { return test.param; });

TEST_P(Workload, MatchesDifferences) {
  Sizes sizes = kSizes;
  sizes["h"] = 9;
  if (GetParam() == "slice") sizes["w"] = 70;
  EXPECT_TRUE(matches_differences(workload(GetParam()), sizes));
}

TEST(Pyramids, LocalLaplacianMatchesDifferences) {
  SKIP_AS_SLOW();
  EXPECT_TRUE(matches_differences(workload("local_laplacian"), kSizes));
}

TEST(Networks, LayersMatchDifferences) {
  const std::string folder = "/usr/share/libonnx-testdata/data/pytorch-converted";
  if (!HAS_ONNX || !file_exists(folder)) GTEST_SKIP() << "ONNX or its test data is not installed";
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::string path = entry.path() / "model.onnx";
    // Embeddings take integers, and the dilated poolings have a million elements.
    if (path.find("Embedding") != std::string::npos ||
        path.find("padding_dilation") != std::string::npos)
      continue;
    EXPECT_TRUE(matches_differences(text::load(path).pipeline, {})) << path;
  }
}

struct Plan {
  std::string schedule;
  double microseconds = 0;

  bool has(const std::string& directive) const {
    return schedule.find(directive) != std::string::npos;
  }
};

Plan on_large_gpu(const ir::Pipeline& pipeline) {
  const autoschedule::Result result = autoschedule::schedule(pipeline, {}, {kLargeGpu});
  lower_planar(pipeline, result.schedule, kLargeGpu);
  Plan plan{text::print_schedule(result.schedule, pipeline)};
  for (const autoschedule::KernelForecast& kernel : result.kernels)
    plan.microseconds += kernel.microseconds;
  return plan;
}

// By the cost model, which a serial loop or a sum with too few threads would show in.
TEST(Schedules, TakeAFewTimesAsLongAsTheForwardOnes) {
  for (const char* name : {"slice", "bilateral_grid", "separable_conv", "softmax"}) {
    const ir::Pipeline forward = workload(name);
    const Plan backward = on_large_gpu(gradients::backward(forward, {}).pipeline);
    EXPECT_LT(backward.microseconds, 12 * on_large_gpu(forward).microseconds) << name;
    EXPECT_FALSE(backward.has("atomic") || backward.has("gpu_single_thread")) << name;
  }
}

Plan backward_plan(const std::string& rule, const std::vector<std::string>& of) {
  return on_large_gpu(gradients::backward(rule_named(rule), of).pipeline);
}

TEST(Schedules, UseTheFamilyThatSuitsTheGradient) {
  EXPECT_TRUE(backward_plan("strided_convolution", {"a"}).has("gpu_product"));
  EXPECT_TRUE(backward_plan("strided_convolution", {"b"}).has("gpu_product"));

  EXPECT_TRUE(backward_plan("linear_scan", {"a"}).has("parallel_scan"));
  EXPECT_TRUE(backward_plan("warp", {}).has("atomic"));
  EXPECT_FALSE(backward_plan("repeat_image", {"a"}).has("atomic"));
}

// BROMIDE_GRADIENT_SEEDS=N runs more of them.
uint64_t seeds(uint64_t usual) {
  const char* count = std::getenv("BROMIDE_GRADIENT_SEEDS");
  return count != nullptr ? std::stoull(count) : usual;
}

void check_seed(uint64_t seed, FunctionRef<::testing::AssertionResult(const ir::Pipeline&)> check) {
  const std::string source = random_differentiable_pipeline(seed);
  try {
    EXPECT_TRUE(check(parsed(source))) << "seed " << seed << '\n' << source;
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what() << "\nseed " << seed << '\n' << source;
  }
}

TEST(RandomPipelines, MatchDifferences) {
  for (uint64_t seed = 0; seed < seeds(40); ++seed)
    check_seed(seed, [&](const ir::Pipeline& forward) {
      return matches_differences(forward, kSizes, seed);
    });
}

TEST(RandomPipelines, GetLegalGpuSchedules) {
  for (uint64_t seed = 0; seed < seeds(1); ++seed) {
    check_seed(seed, [&](const ir::Pipeline& forward) {
      return ::testing::AssertionResult(
          on_large_gpu(gradients::backward(forward, {}).pipeline).has("gpu_blocks"));
    });
  }
}

using Compiled = OnEachTarget;
BROMIDE_ON_EACH_TARGET(Compiled);

TEST_P(Compiled, RandomPipelinesMatchTheReference) {
  SKIP_AS_SLOW();
  const uint64_t first = 1000 * static_cast<uint64_t>(backend());
  for (uint64_t seed = first; seed < first + seeds(4); ++seed)
    check_seed(seed, [&](const ir::Pipeline& forward) {
      return matches_reference(widened(forward), kSizes, target(), seed);
    });
}

TEST_P(Compiled, ScatterMatchesTheReference) {
  EXPECT_TRUE(matches_reference(rule_named("warp"), kSizes, target()));
}

TEST_P(Compiled, SliceMatchesTheReference) {
  if (backend() == Backend::OpenCL) GTEST_SKIP() << "PoCL takes too long to compile it";
  EXPECT_TRUE(
      matches_reference(workload("slice"), {{"w", 70}, {"h", 45}, {"gw", 3}, {"gh", 2}}, target()));
}

TEST_P(Compiled, EveryRuleMatchesTheReference) {
  SKIP_AS_SLOW();
  for (const Case& rule : kCases)
    EXPECT_TRUE(matches_reference(parsed(rule.source), kSizes, target())) << rule.name;
}

}  // namespace
}  // namespace bromide::testing
