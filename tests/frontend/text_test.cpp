#include <bromide/error.h>
#include <gtest/gtest.h>

#include <random>

#include "frontend/text/constants.h"
#include "frontend/text/expression_printer.h"
#include "frontend/text/parse.h"
#include "frontend/text/print.h"
#include "reference/evaluate.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::text {
namespace {

void expect_round_trip(const Document& document) {
  const std::string printed = print(document.pipeline, document.schedule);
  const Document again = parse(printed);
  EXPECT_TRUE(again.pipeline == document.pipeline) << printed;
  EXPECT_TRUE(again.schedule == document.schedule) << printed;
}

// The type and the elements of the first output.
std::string evaluated(const std::string& source) {
  const Document document = parse(source);
  expect_round_trip(document);
  reference::Arguments arguments;
  arguments.outputs = reference::allocate_outputs(document.pipeline, arguments);
  reference::evaluate(document.pipeline, arguments);
  std::string text;
  for (const RawBuffer& out : arguments.outputs) {
    text += concat(text.empty() ? "" : " ", out.type());
    const size_t size = out.type().bytes();
    for (size_t i = 0; i < out.number_of_elements(); ++i) {
      text += " " + print_number(element_from(
                        out.type(), {static_cast<const char*>(out.host()) + i * size, size}));
    }
  }
  return text;
}

std::string refusal(const std::string& source) {
  try {
    parse(source, "a.pipe");
  } catch (const CompileError& error) {
    return error.what();
  }
  return "accepted";
}

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

using Case = std::pair<const char*, const char*>;

TEST(Arithmetic, GivesTheDocumentedTypesAndValues) {
  const Case cases[] = {{"u8(200) + u8(100)", "u8 44"},
                        {"u8(200) + i8(0)", "i8 -56"},
                        {"u8(200) + 100", "u8 44"},
                        {"u8(200) + i32(100)", "i32 300"},
                        {"u8(3) * (1 << 4)", "u8 48"},
                        {"u8(3) * 0.5", "f32 1.5"},
                        {"f64(0.1) + 0", "f64 0.1"},
                        {"f16(1.0) + bf16(1.0)", "f32 2.0"},
                        {"-7 / 2", "i32 -4"},
                        {"i32(-7) / -2", "i32 4"},
                        {"i32(7) / -2", "i32 -3"},
                        {"i32(-7) % 2", "i32 1"},
                        {"i32(7) / 0 + 7 % 0", "i32 0"},
                        {"7.0 % -2.0", "f32 -1.0"},
                        {"i8(-128) / i8(-1)", "i8 -128"},
                        {"i32(-2147483648) / -1", "i32 -2147483648"},
                        {"u8(255) << 1", "u8 254"},
                        {"u8(255) << i32(1)", "u32 510"},
                        {"i32(-7) >> 1", "i32 -4"},
                        {"i32(8) << -1", "i32 4"},
                        {"u8(1) << 8", "u8 0"},
                        {"i8(-5) >> 100", "i8 -1"},
                        {"u8(12) & u16(10)", "u16 8"},
                        {"true ^ true", "bool false"},
                        {"~u8(1)", "u8 254"},
                        {"cast<uint8_t>(300)", "u8 44"},
                        {"i32(-2.7)", "i32 -2"},
                        {"u8(300.0)", "u8 255"},
                        {"i32(nan)", "i32 0"},
                        {"{u8_sat(300), u8_sat(-5), u8_sat(3.9)}", "u8 255 u8 0 u8 3"},
                        {"reinterpret(u32, 1.0)", "u32 1065353216"},
                        {"abs(i8(-128))", "u8 128"},
                        {"absd(i8(-100), i8(100))", "u8 200"},
                        {"round(2.5)", "f32 2.0"},
                        {"floor(3)", "f32 3.0"},
                        {"pow(u8(20), 2)", "u8 144"},
                        {"pow(2.0, -2)", "f32 0.25"},
                        {"pow(0.0, 0.0)", "f32 1.0"},
                        {"pow(0.0, -1.0)", "f32 0.0"},
                        {"pow(-1.0, 0.5)", "f32 nan"},
                        {"lerp(u8(0), u8(255), 0.5)", "u8 127"},
                        {"lerp(u8(0), u8(255), u8(128))", "u8 128"},
                        {"lerp(i8(-128), i8(127), u16(65535))", "i8 127"},
                        {"lerp(u16(0), 65535, u8(1))", "u16 257"},
                        {"lerp(u32(0), u32(4294967295), 1.0)", "u32 4294967295"},
                        {"lerp(0, 8.0, u8(255))", "f32 8.0"},
                        {"select(true, 300, u8(1))", "u8 44"},
                        {"select(false, 1, true, 2, 3)", "i32 2"},
                        {"mux(-1, {4, 5})", "i32 5"},
                        {"mux(0, {4, 5})", "i32 4"},
                        {"clamp(5, 7, 3)", "i32 7"},
                        {"clamp(nan, 0, 1)", "f32 1.0"},
                        {"min(nan, 2.0, 3.0)", "f32 2.0"},
                        {"popcount(u8(7)) + count_leading_zeros(u8(1))", "u8 10"},
                        {"u64(18446744073709551615)", "u64 18446744073709551615"},
                        {"1 - (2.0 - 3.0) * -f32(4.0)", "f32 -3.0"}};
  for (const auto& [expression, expected] : cases) {
    EXPECT_EQ(evaluated(concat("output f[]\nf() = ", expression)), expected) << expression;
  }
}

TEST(Definitions, GiveTheDocumentedValues) {
  const Case cases[] = {
      {"e = repeat_edge(a)\nf(x) = e(x - 2)", "u8 1 1 1 2 3 3 3"},
      {"e = repeat_image(a)\nf(x) = e(x - 2)", "u8 2 3 1 2 3 1 2"},
      {"e = mirror_image(a)\nf(x) = e(x - 2)", "u8 2 1 1 2 3 3 2"},
      {"e = mirror_interior(a)\nf(x) = e(x - 2)", "u8 3 2 1 2 3 2 1"},
      {"e = mirror_interior(a, {{1, 1}})\nf(x) = e(x - 2)", "u8 2 2 2 2 2 2 2"},
      {"e = constant_exterior(a, 9)\nf(x) = e(x - 2)", "u8 9 9 1 2 3 9 9"},
      {"domain r(0, 5) where r % 2 == 0\nf(x) = sum(r)", "i32 6 6 6 6 6 6 6"},
      {"domain r(0, 5) where r < x\nf(x) = sum(r)", "i32 0 0 1 3 6 10 10"},
      {"domain r(a)\nf(x) = product(a(r) + u8(x))", "u8 6 24 60 120 210 80 248"},
      {"domain r(0, 2)\ndomain s(0, 3)\nf(x) = sum(r, maximum(s, r * s)) + x", "i32 2 3 4 5 6 7 8"},
      {"domain r(5, 0)\nf(x) = argmin(r + x)[0]", "i32 0 0 0 0 0 0 0"},
      {"domain r(0, 3)\nf(x) = argmin(select(r == 0, 3, 1))[0]", "i32 1 1 1 1 1 1 1"},
      {"domain r(0, 2, 0, 2)\nf(x) = 0\nf(0) = f(0) * 10 + r.x + 2 * r.y", "i32 123 0 0 0 0 0 0"},
      {"domain r(1, 6)\nf(r) *= r", "i32 1 1 2 3 4 5 6"},
      {"domain r(0, 3)\nf(x) = x\nf(y) += 1 over r", "i32 3 4 5 6 7 8 9"},
      {"g() = {1, 2}\ng() = {g()[1], g()[0]}\nf(x) = g()[0]", "i32 2 2 2 2 2 2 2"},
      {"f(x) = x\nf(x) = select(x < 3, 9, undef(i32))", "i32 9 9 9 3 4 5 6"},
      {"let e = random_float()\nf(x) = e - e", "f32 0.0 0.0 0.0 0.0 0.0 0.0 0.0"},
      {"sum(x) = x\n`min`(x) = min(sum(x), 2)\nf(x) = `min`(x)", "i32 0 1 2 2 2 2 2"}};
  for (const auto& [body, expected] : cases) {
    EXPECT_EQ(evaluated(concat("const a: u8[3] = {1, 2, 3}\noutput f[7]\n", body)), expected)
        << body;
  }
}

TEST(Mistakes, AreRefusedWithTheirCause) {
  const Case cases[] = {{"f(x) = u8(1) + 300", "3:14: the constant 300 does not fit u8"},
                        {"f(x) = u8(1) & i8(1)", "equal signedness"},
                        {"f(x) = (i32(2147483646) + 1) * 2", "overflows i32"},
                        {"f(x) = clamp(u8(9), 0, 300)", "does not fit u8"},
                        {"f(x) = select(x > 0, u8(1), 1.0)", "must have one type"},
                        {"f(x) = mux(x, {u8(1), 2})", "must have one type"},
                        {"f(x) = lerp(1.0, 2.0, 1)", "float or unsigned"},
                        {"f(x) = x > 0 ? 1 : 2", "select(c, a, b)"},
                        {"f(x) = imgae(x)", "Did you mean 'image'?"},
                        {"f(x) = image(x, x)", "has 1 dimension, but is given 2"},
                        {"f(x) = image(0.5)", "does not convert to i32"},
                        {"f(x) = y", "uses 'y'"},
                        {"f(x, x) = 0", "repeats the Var"},
                        {"f(w) = 0", "is a size"},
                        {"f(x) = f(x)", "defined before it is used"},
                        {"f(x) = 0\nf(x) = f(x - 1)", "exactly that there"},
                        {"f(x) = 0\nf(x) += 0.5", "is i32, but an update gives f32"},
                        {"g(x, y) = 0\ng(y, x) = 1", "keeps its position"},
                        {"f(x) = 0\ng(x) = f(x)\nf(0) = 1", "another Func uses it"},
                        {"domain r(0, image(0))", "may use only constants"},
                        {"domain r(0, 2)\nf(x) = r", "inline reduction"},
                        {"domain r(0, 2)\ndomain s(0, 2)\nf(x) += r + s", "may have only one"},
                        {"domain r(0, 2)\nf(x) += r\nr.where(r > 0)", "in use already"},
                        {"domain r(0, 2)\nlet e = r\ndomain r(0, 3)\nf(x) += e", "earlier domain"},
                        {"f(x) = undef(i32) + 1", "computes with undef"},
                        {"f(x) = (1 +\n2", "3:8: this '(' is never closed"},
                        {"f(x) = 1e40", "too large for f32"},
                        {"f(x, y) = 0", "is given 1 size, but its Func has 2"},
                        {"g(x) = 0", "never defined"},
                        {"const c: u8[2] = {1}", "has 2 elements"},
                        {"const c: u8[1] = {256}", "does not fit u8"},
                        {"f(x) = 0\nf.bound(z, 0, 1)", "'z' is not a Var of 'f'"},
                        {"inptu a: u8[2]", "Did you mean 'input'?"}};
  for (const auto& [body, expected] : cases) {
    const std::string message = refusal(concat("input image: u8[w]\noutput f[w]\n", body));
    EXPECT_NE(message.find(expected), std::string::npos) << body << "\n" << message;
  }
  EXPECT_NE(refusal("bromide 2\n").find("newer Bromide"), std::string::npos);
}

TEST(Limits, AreRefusedAndSharingStaysSmall) {
  EXPECT_NE(refusal("f() = " + repeated("(", 100000)).find("nested more than"), std::string::npos);
  EXPECT_NE(refusal("f() = " + repeated("-", 100000)).find("in a row"), std::string::npos);
  EXPECT_NE(refusal("f(x) = x" + repeated("+x", 100000)).find("operations deep"),
            std::string::npos);
  std::string doubling = "output f[1]\nlet e0 = x * 1.0\n";
  for (int i = 0; i < 2000; ++i)
    doubling += concat("let e", i + 1, " = sin(e", i, " + e", i, ")\n");
  const Document document = parse(doubling + "f(x) = e2000");
  EXPECT_LT(print(document.pipeline).size(), 2 * doubling.size());
  expect_round_trip(document);
  expect_round_trip(parse("output f[1]\nf(x) = x" + repeated(" - x", 5000)));
}

// In a template, $ stands for an expression and @ for a type.
std::string random_expression(std::mt19937& random, int depth) {
  static const std::vector<std::string> kTypes{"bool", "u8",  "u16", "u32",  "u64", "i8", "i16",
                                               "i32",  "i64", "f16", "bf16", "f32", "f64"};
  static const std::vector<std::string> kLeaves{"x",
                                                "w",
                                                "a(x)",
                                                "@(x)",
                                                "1",
                                                "-1",
                                                "@(3)",
                                                "@(-128)",
                                                "0.1",
                                                "@(0.1)",
                                                "-0.0",
                                                "1e-45",
                                                "@(nan)",
                                                "true",
                                                "-9223372036854775808",
                                                "random_float()"};
  static const std::vector<std::string> kForms{
      "($ + $)",       "($ - $)",       "($ * $)",  "($ % $)",   "($ >= $)",  "($ ^ $)",
      "($ << $)",      "($ >> $)",      "-($)",     "~($)",      "@($)",      "@_sat($)",
      "cast(@, $)",    "abs($)",        "print($)", "min($, $)", "pow($, $)", "select($ < $, $, 2)",
      "lerp($, 0, $)", "clamp($, 0, 9)"};
  const std::vector<std::string>& choices = depth == 0 ? kLeaves : kForms;
  std::string text;
  for (const char c : choices[random() % choices.size()]) {
    if (c == '$') {
      text += random_expression(random, static_cast<int>(random() % depth));
    } else {
      text += c == '@' ? kTypes[random() % kTypes.size()] : std::string(1, c);
    }
  }
  return text;
}

TEST(Printing, ReadsBackRandomExpressions) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 2000; ++i) {
    const std::string source =
        "input a: u8[w]\noutput f[w]\nf(x) += " + random_expression(random, 4);
    if (refusal(source) != "accepted") continue;
    expect_round_trip(parse(source));
    ++accepted;
  }
  EXPECT_GT(accepted, 500);
}

TEST(Text, IsReadAsEditorsSaveIt) {
  const ir::Pipeline plain = parse("output f[2]\nf(x) = x + 1\n").pipeline;
  EXPECT_TRUE(parse("\xEF\xBB\xBFoutput\tf[2] # note\r\n\r\nf(x) = (x +\r\n 1);").pipeline ==
              plain);
  std::string utf16 = "\xFF\xFE";
  for (const char c : std::string("output f[2]\rf(x) = x + 1")) utf16 += {c, '\0'};
  EXPECT_TRUE(parse(utf16).pipeline == plain);
}

TEST(Version1, StillOpensWhole) {
  const Document document = load("tests/frontend/samples/version1.pipe");
  const ir::Pipeline& pipeline = document.pipeline;
  EXPECT_EQ(pipeline.name, "sample");
  EXPECT_EQ(join(pipeline.funcs, " ", [](const ir::Func& f) { return f.name; }),
            "edge taps_sum blur out stats");
  EXPECT_EQ(*pipeline.find_constant("table")->bytes, "\1\2\3\4");
  EXPECT_EQ(pipeline.find_input("any text")->alignment, 32);
  EXPECT_EQ(pipeline.find_func("out")->dims[1].bound_extent->name, "h");
  EXPECT_EQ(pipeline.find_func("stats")->stages[2].domain.vars.size(), 5U);
  EXPECT_EQ(document.schedule.size(), 2U);
  expect_round_trip(document);

  const ir::Schedule schedule = load_schedule("tests/frontend/samples/version1.sched", pipeline);
  EXPECT_EQ(join(schedule, " ", [](const ir::Directive& d) { return d.method; }),
            "in compute_at store_in rfactor specialize parallel reorder");
  EXPECT_EQ(schedule[3].args[0].items[0].items[0].text, "r.x");
  EXPECT_EQ(schedule[6].args[0], ir::DirectiveArg::name("w"));
  EXPECT_TRUE(parse_schedule(print_schedule(schedule, pipeline), pipeline) == schedule);
}

TEST(Save, PutsLargeConstantsBesideTheFile) {
  const TemporaryFolder folder;
  const Document document = parse("const big: bf16[50, 40 from 3] = {" +
                                  repeated("1.5, -2, ", 1000) + "}\noutput f[1]\nf(x) = big(x, 3)");
  save(folder.file("a.pipe"), document.pipeline);
  EXPECT_EQ(list_folder(folder.path()), (std::vector<std::string>{"a.0-big.npy", "a.pipe"}));
  EXPECT_TRUE(load(folder.file("a.pipe")).pipeline == document.pipeline);
  write_file_atomically(folder.file("b.pipe"), "const c: u8[1] = \"../c.npy\"");
  EXPECT_THROW(load(folder.file("b.pipe")), CompileError);
}

}  // namespace
}  // namespace bromide::text
