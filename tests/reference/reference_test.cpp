#include <bromide/buffer.h>
#include <gtest/gtest.h>

#include <cmath>

#include "frontend/text/parse.h"
#include "reference/array.h"
#include "reference/compare.h"
#include "support/text.h"

namespace bromide::reference {
namespace {

std::string text_of(const RawBuffer& buffer) {
  const Array array = Array::reading("", buffer);
  std::vector<std::string> values;
  Lane lanes[kBatch];
  for_each_row(array.shape, [&](const std::vector<int>& start, int count) {
    array.load(array.row(start), lanes, count);
    for (int i = 0; i < count; ++i)
      values.push_back(std::isnan(to_double(array.type, lanes[i])) ? "nan"
                                                                   : to_text(array.type, lanes[i]));
  });
  return join(values, " ");
}

// The outputs' elements, or the error.
std::string result_of(const std::string& source, std::vector<RawBuffer> inputs = {},
                      std::vector<RawBuffer> outputs = {}) {
  const ir::Pipeline pipeline = text::parse(source).pipeline;
  try {
    Arguments arguments{std::move(inputs), {}, std::move(outputs)};
    if (arguments.outputs.empty()) arguments.outputs = allocate_outputs(pipeline, arguments);
    evaluate(pipeline, arguments);
    return join(arguments.outputs, " | ", text_of);
  } catch (const RuntimeError& error) {
    return error.what();
  }
}

template <typename T>
Buffer<T> row_of(const std::vector<T>& values) {
  Buffer<T> buffer(static_cast<int>(values.size()));
  std::copy(values.begin(), values.end(), buffer.data());
  return buffer;
}

TEST(Reference, FollowsTheArithmeticOfTheLanguage) {
  // The operands are parameters, which the parser cannot fold.
  struct Case {
    const char *type, *a, *b, *expression, *expected;
  };
  const Case cases[] = {
      {"u8", "200", "100", "a + b", "44"},
      {"i32", "-7", "2", "{a / b, a / -b, -a / -b, a % b, a % -b}", "-4 | 4 | -3 | 1 | 1"},
      {"i32", "5", "0", "{a / b, a % b}", "0 | 0"},
      {"i8", "-128", "-1", "{a / b, a % b, abs(a), absd(a, 100)}", "-128 | 0 | 128 | 228"},
      {"i64", "-9223372036854775807", "-1", "{(a + b) / b, u64(b) / 2, u64(b) > 1}",
       "-9223372036854775808 | 9223372036854775807 | 1"},
      {"i32", "-7", "1", "{a >> b, 8 << -b, a >> 32 * b, a << 40 * b, u8(a) << u8(b)}",
       "-4 | 4 | -1 | 0 | 242"},
      {"u16", "0", "40",
       "{count_leading_zeros(a), count_trailing_zeros(a), count_leading_zeros(b), "
       "count_trailing_zeros(b), popcount(~b)}",
       "16 | 16 | 10 | 3 | 14"},
      {"i32", "300", "-5", "{u8(a), u8_sat(a), u8_sat(b), i8_sat(u32(b)), bool(a)}",
       "44 | 255 | 0 | 127 | 1"},
      {"f32", "3e9", "nan", "{u8(a), i32(a), i32(-a), u32(a), i32(b), u64(a * a * a)}",
       "255 | 2147483647 | -2147483648 | 3000000000 | 0 | 18446744073709551615"},
      {"f32", "2.5", "nan",
       "{round(a), round(a + 1), i32(-a), min(a, b), max(b, a), clamp(b, 0, 1), b == b}",
       "2 | 4 | -2 | 2.5 | 2.5 | 1 | 0"},
      {"f32", "7", "-2", "{a % b, pow(a - a, b), pow(b, a / 2), lerp(a, b, 0.25)}",
       "-1 | 0 | nan | 4.75"},
      {"f32", "16777216", "1", "{a + b + b, reinterpret<u32>(b), f16(a), f16_sat(a)}",
       "16777216 | 1065353216 | inf | 65504"},
      {"f16", "2048", "1", "{a + b + b, bf16(a + 8 * b)}", "2048 | 2048"},
      {"i64", "9007199791611905", "0", "f32(a)", "9.00720033e+15"},
  };
  for (const Case& c : cases) {
    EXPECT_EQ(result_of(concat("param a: ", c.type, " = ", c.a, "\nparam b: ", c.type, " = ", c.b,
                               "\noutput f[]\nf() = ", c.expression)),
              c.expected)
        << c.expression;
  }
}

TEST(Reference, RunsDefinitionsInSourceOrder) {
  const std::pair<const char*, const char*> cases[] = {
      {"e = mirror_image(a)\noutput f[7]\nf(x) = e(x - 2)", "1 3 3 1 2 2 1"},
      {"output f[3]\ndomain r(1, 2)\nf(x) = a(x)\nf(r) = f(r - 1) * 10 + f(r)", "3 31 312"},
      {"output f[]\ndomain r(0, 2, 0, 2)\nf() = 0\nf() = f() * 10 + r.x + 2 * r.y + 1", "1234"},
      {"output f[]\ndomain r(0, 5) where r % 2 == 0\nf() = sum(r)", "6"},
      {"output f[]\ndomain r(0, 900) where r * 2 < 2 * n\nf() = sum(a(r))", "6"},
      {"output f[2]\ndomain r(0, n - 3)\nf(x) = 7\nf(x) += a(r + 100)", "7 7"},
      {"output f[]\nf() = {1, 2}\nf() = {f()[1], f()[0]}", "2 | 1"},
      {"output f[]\ndomain r(0, n)\nf() = argmin(a(r) / 3)", "1 | 0"},
      {"output f[4]\ndomain r(0, 600)\nf(v) = 0\nf(a(r % 3)) += 1", "0 200 200 200"},
      {"output f[3]\ng(x) = x * x\nf(x) = g(a(x) * 1000) + g(a(x))", "9000009 1000001 4000004"},
      {"output f[2]\nf(x) = undef<i32>()\nf(1) = 5", "0 5"},
      {"output f[2 from -1]\noutput g[1]\nf(x) = x\ng(x) = f(x + 8)", "-1 0 | 8"},
      {"output f[3]\ng(x) = a(x)\nf(x) = g(x - x % 2 + x % 2) + g(x)", "6 2 4"},
      {"output f[0]\nf(x) = a(x + 100)", ""},
  };
  for (const auto& [source, expected] : cases) {
    EXPECT_EQ(result_of(concat("input a: i32[n]\n", source), {row_of<int>({3, 1, 2})}), expected)
        << source;
  }
}

TEST(Reference, TakesAnyMinsAndStrides) {
  int16_t in[] = {1, 2, 3, 4, 5, 6}, out[] = {9, 9, 9, 9, 9};
  EXPECT_EQ(result_of("input a: i16[?]\noutput f\nf(x) = a(x + 1)",
                      {RawBuffer(Int(16), in + 5, {{-2, 3, -2}})},
                      {RawBuffer(Int(16), out + 1, {{-3, 2, 2}})}),
            "6 4");
  EXPECT_EQ(join(out, " "), "9 6 9 4 9");
}

TEST(Reference, ALongChainOfStencilsDoesNotExplode) {
  std::string source = "output f60[300, 2]\nf0(x, y) = u64(1)\n";
  for (int i = 0; i < 60; ++i)
    source += concat('f', i + 1, "(x, y) = f", i, "(x - 1, y) + f", i, "(x, y + 1)\n");
  EXPECT_TRUE(result_of(source).ends_with(concat(' ', uint64_t{1} << 60)));
}

TEST(Reference, NamesUnsuitableArguments) {
  const std::pair<const char*, const char*> cases[] = {
      {"input a: i32[n]\noutput f[10]\nf(x) = a(x + 1)",
       "'a' is too small: [1..10] is needed, but it covers [0..2]"},
      {"input a: u8[n]\noutput f[n]\nf(x) = a(x)", "'a' must be u8"},
      {"input a: i32[4]\noutput f[1]\nf(x) = a(x)", "an extent of 4, but has 3"},
      {"input a: i32[n]\nparam k: i32\noutput f[n]\nf(x) = k", "'k' has no default"},
      {"input a: i32[n]\nparam k: i32 = 9\nk.set_range(0, n)\noutput f[n]\nf(x) = k",
       "'k' must be at most 3"},
      {"input a: i32[n]\noutput f[n - 8]\nf(x) = a(x)", "an extent of -5"},
      {"input a: i32[n]\noutput f\nf(x, y) = a(x)", "dimension 1 of output 'f'"},
  };
  for (const auto& [source, expected] : cases) {
    const std::string message = result_of(source, {row_of<int>({3, 1, 2})});
    EXPECT_NE(message.find(expected), std::string::npos) << message;
  }
}

TEST(Compare, ReportsTheFirstDifferenceAndTheCount) {
  Buffer<uint8_t> expected(300, 2), actual(300, 2);
  actual(290, 0) = 1;
  actual(3, 1) = 7;
  EXPECT_EQ(compare("out", expected, actual)->message(),
            "'out' differs from the reference in 2 of 600 elements, first at (290, 0): expected 0, "
            "got 1");
  EXPECT_EQ(compare("out", expected, actual, {.steps = 1})->count, 1);
}

TEST(Compare, MeasuresFloatsRelativelyExceptNearZero) {
  const auto expected = row_of<float>({1, 1, 1e-7F, 1e9F, NAN, INFINITY});
  EXPECT_FALSE(
      compare("", expected, row_of<float>({1.0001F, 1, -1e-5F, 1.0001e9F, NAN, INFINITY})));
  EXPECT_EQ(compare("", expected, row_of<float>({1.0003F, NAN, 1e-3F, 1.001e9F, 0, 3e38F}))->count,
            6);
}

TEST(Compare, OnlyIntegersFromLooseFloatArithmeticMayBeOffByOne) {
  const std::pair<const char*, int> cases[] = {{"u8(a(x))", 0},
                                               {"u8(a(x)) * 3", 0},
                                               {"u8(g(x))", 1},
                                               {"u8(strict_float(a(x) * 3 + 1))", 0},
                                               {"g(x) > 1", 0}};
  for (const auto& [value, steps] : cases) {
    const auto document =
        text::parse(concat("input a: f32[n]\noutput f[n]\ng(x) = a(x) * 3 + 1\nf(x) = ", value));
    EXPECT_EQ(output_tolerances(document.pipeline, ir::Precision::Default)[0].steps, steps)
        << value;
    EXPECT_EQ(output_tolerances(document.pipeline, ir::Precision::Strict)[0].steps, 0) << value;
  }
}

TEST(Compare, AcceptsALongSumThatIsBetterThanTheSourceOrder) {
  // In source order, each 1 is lost beside the first term.
  const auto document =
      text::parse("output f[1]\ndomain r(0, 100001)\nf(x) = sum(select(r == 0, 16777216.0, 1.0))");
  EXPECT_TRUE(check(document.pipeline, {}, {row_of<float>({16777216})}).empty());
  EXPECT_TRUE(check(document.pipeline, {}, {row_of<float>({16877216})}).empty());
  EXPECT_EQ(check(document.pipeline, {}, {row_of<float>({17300000})}).size(), 1U);
}

}  // namespace
}  // namespace bromide::reference
