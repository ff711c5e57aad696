// A rewritten pipeline gives the same answers on the reference evaluator, and a rule whose
// conditions do not hold refuses.
#include <bromide/error.h>
#include <gtest/gtest.h>

#include "analysis/calls.h"
#include "frontend/text/parse.h"
#include "random/dice.h"
#include "random/generators.h"
#include "reference/compare.h"
#include "schedule/schedule.h"
#include "schedule/variants.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide {
namespace {

using testing::Dice;

// Seeds that give tame floats, and seeds that give any.
uint64_t smooth_seed(uint64_t number) { return 3 * number; }
uint64_t exact_seed(uint64_t number) { return 3 * number + 1; }

uint64_t seed_count() {
  const std::string wanted = environment("BROMIDE_TEST_SEEDS");
  return wanted.empty() ? 40 : std::stoi(wanted);
}

ir::Pipeline rewritten(const ir::Pipeline& pipeline, const std::string& directives) {
  return schedule::apply(pipeline, text::parse_schedule(directives, pipeline)).pipeline;
}

// Inputs that are read directly have no margin, so reading more than before fails too.
void expect_same_answers(const ir::Pipeline& before, const ir::Pipeline& after, uint64_t seed,
                         const testing::RandomCall& call) {
  const reference::Arguments& arguments = call.arguments;
  EXPECT_NO_THROW({
    reference::evaluate(after, arguments);
    const auto precision = testing::is_exact(seed) ? ir::Precision::Strict : ir::Precision::Default;
    for (const reference::Mismatch& mismatch : reference::check(
             before, {arguments.inputs, arguments.params}, arguments.outputs, precision)) {
      ADD_FAILURE() << mismatch.message() << " with " << call.describe(before);
    }
  });
}

ir::Pipeline check_rule(const std::string& source, const std::string& directives, uint64_t seed) {
  SCOPED_TRACE(concat("seed ", seed, '\n', source, '\n', directives));
  const ir::Pipeline before = text::parse(source).pipeline;
  ir::Pipeline after = before;
  EXPECT_NO_THROW(after = rewritten(before, directives));
  EXPECT_FALSE(after == before);
  expect_same_answers(before, after, seed, testing::random_call(before, seed, 0, 0));
  return after;
}

// Tries the rule on each Func of random pipelines, and checks it wherever it applies.
void check_on_random_pipelines(FunctionRef<std::string(const ir::Func&, Dice&)> directives_for,
                               bool reorders_floats = false) {
  uint64_t applied = 0;
  for (uint64_t seed = 0; applied < seed_count(); ++seed) {
    ASSERT_LT(seed, 20 * seed_count()) << "the rule hardly ever applies";
    const std::string source = testing::random_pipeline(seed);
    const ir::Pipeline pipeline = text::parse(source).pipeline;
    Dice dice(seed, 7);
    for (const ir::Func& func : pipeline.funcs) {
      if (reorders_floats && testing::is_exact(seed) && func.type(func.tuple_size() - 1).is_float())
        continue;
      const std::string directives = directives_for(func, dice);
      try {
        if (directives.empty() || rewritten(pipeline, directives) == pipeline) continue;
      } catch (const CompileError&) {
        continue;
      }
      check_rule(source, directives, seed);
      ++applied;
    }
  }
}

std::string with_image(const std::string& type, const std::string& definitions) {
  return concat("input in0: ", type, "[w, h]\nparam k: i32 = 3\noutput out[w, h]\n",
                "e = repeat_edge(in0)\n", definitions);
}

void expect_refused(const std::string& directives, const char* reason,
                    std::initializer_list<const char*> definitions) {
  for (const char* text : definitions) {
    const ir::Pipeline pipeline = text::parse(with_image("f32", text)).pipeline;
    try {
      rewritten(pipeline, directives);
      ADD_FAILURE() << directives << " was accepted for " << text;
    } catch (const CompileError& error) {
      EXPECT_NE(std::string(error.what()).find(reason), std::string::npos) << error.what();
    }
  }
}

TEST(InlineUpdates, KeepsTheAnswersOfRandomPipelines) {
  check_on_random_pipelines([](const ir::Func& func, Dice&) {
    return func.has_updates() ? concat('`', func.name, "`.inline_updates()") : "";
  });
}

TEST(InlineUpdates, MakesSlicesSweepsAndShortScansPure) {
  for (const char* updates : {
           "f(x, 1) = f(x, 0) + f(x, 2); f(2, y) = f(1, y)",
           "f(x, 1) = f(x, 0) + f(x, 2); f(x, 0) = f(x, 1) * 3",
           "domain r(1, 4); f(r, y) = f(r - 1, y) / 2 + f(r, y)",
           "domain r(0, 4); f(4 - r, y) = f(r, y) + 1",
           "domain r(-2, 1000); f(r + 3, y) += e(r, y + 1)",
           "domain r(0, 700, 0, 3); f(r.x, r.y) = f(r.x, r.y + 1) + e(r.y, r.x)",
           "domain r(0, 3, 0, 3) where r.x != r.y; f(x, y) = f(x, y) * 3 + e(x + r.x, y + r.y)",
           "domain r(0, 0); f(x, y) += e(x + r, y)",
           "f(k, y) = u8(7); f(2, y) += f(k + 1, y)",
       }) {
    const std::string source =
        with_image("u8", concat("f(x, y) = e(x, y)\n", updates, "\nout(x, y) = f(x - 1, y - 1)"));
    for (uint64_t i = 0; i < 4; ++i) {
      const ir::Pipeline after = check_rule(source, "f.inline_updates()", exact_seed(i));
      EXPECT_FALSE(after.find_func("f")->has_updates());
    }
  }
}

TEST(InlineUpdates, Refuses) {
  expect_refused("out.inline_updates()", "do not expand",
                 {"domain r(0, k); out(x, y) = 0.0; out(x, y) += e(x + r, y)",
                  "domain r(0, 513); out(x, y) = 0.0; out(x, y) += e(x + r, y)",
                  "domain r(1, 600); out(x, y) = e(x, y); out(r, y) += out(r - 1, y)",
                  "domain r(0, 4); out(x, y) = 0.0; out(clamp(i32(e(r, y)), 0, 3), y) += 1",
                  "domain r(0, 4) where e(r, 0) > 0; out(x, y) = 0.0; out(x, y) += e(x + r, y)",
                  "out(x, y) = undef(f32); out(x, y) += 1"});
}

TEST(FoldTable, KeepsTheAnswersOfRandomTables) {
  for (uint64_t i = 0; i < seed_count(); ++i) {
    Dice dice(i, 11);
    const std::string type = dice.pick({"u8", "i16", "i32", "u64", "f16", "f32", "f64", "bool"});
    const std::string value =
        dice.pick({"x * x * 37 - y", "select(x > y, x / 3, y % 5)", "g(x + y) + g(x)",
                   "weights(x % 3) * y", "sqrt(abs(x) * 64.0) + y", "popcount(x * 77) << y"});
    const int first = dice.pick({-7, 0, 5});
    const ir::Pipeline after = check_rule(
        with_image("u8",
                   concat("const weights: i32[3] = {5, -2, 9}\ng(x) = x * x\n", "f(x, y) = ", type,
                          '(', value, ")\nout(x, y) = f(", first, " + i32(e(x, y)) % 16, y % 3)")),
        concat("f.bound(x, ", first, ", 16).bound(y, 0, 3).fold_table()"), exact_seed(i));
    EXPECT_EQ(after.constants.back().extents, (std::vector{16, 3}));
  }
}

TEST(FoldTable, Refuses) {
  expect_refused("f.bound(x, 0, 8).fold_table()", "no constant table",
                 {"f(x) = x * k; out(x, y) = f(x % 8)", "f(x) = e(x, 0); out(x, y) = f(x % 8)",
                  "g(x) = x + w; f(x) = g(x); out(x, y) = f(x % 8)",
                  "f(x) = x; f(3) = 0; out(x, y) = f(x % 8)"});
  expect_refused("f.fold_table()", "bound()", {"f(x) = x; out(x, y) = f(x % 8)"});
  expect_refused("f.bound(x, 0, 4097).fold_table()", "bound()", {"f(x) = x; out(x, y) = f(x % 8)"});
  expect_refused("f.bound(x, 0, 8).fold_table()", "reads beyond",
                 {"const c: i32[2] = {1, 2}; f(x) = c(x); out(x, y) = f(x % 2)"});
}

TEST(FactorStencil, KeepsTheAnswersOfRandomOuterProducts) {
  for (uint64_t i = 0; i < seed_count(); ++i) {
    Dice dice(i, 0);
    const std::string type = dice.pick({"u8", "u16", "i16", "i32", "u32", "f32", "f32"});
    const auto weights = [&] {
      std::vector<int> row(dice.between(3, 5));
      for (int& weight : row) weight = dice.pick({1, 1, 2, 3, 4, 6, -1, -2});
      return row;
    };
    const std::vector<int> across = weights(), down = weights();
    const char* column = dice.pick({"x", "2 * x", "x / 2", "k - x"});
    const char* row = dice.pick({"y", "2 * y", "y + k", "0 - y"});
    std::vector<std::string> terms;
    for (size_t u = 0; u < across.size(); ++u) {
      for (size_t v = 0; v < down.size(); ++v) {
        const int weight = across[u] * down[v];
        terms.push_back(concat(weight < 0 ? " - " : " + ", std::abs(weight), " * ", type, "(e(",
                               column, " + ", u, ", ", row, " - ", v, "))"));
      }
    }
    dice.shuffle(terms);
    const ir::Pipeline after =
        check_rule(with_image(type == "f32" ? "f32" : "u8",
                              concat("out(x, y) = (", type, "(0)", join(terms, ""), ") / 3")),
                   "rows = out.factor_stencil()", smooth_seed(i));
    const ir::Func& out = *after.find_func("out");
    EXPECT_EQ(analysis::calls_to(out.stages[0].values, "rows").size(), down.size());
    EXPECT_FALSE(analysis::callees(out).contains("e"));
  }
}

TEST(FactorStencil, Refuses) {
  const auto box = [](const char* around, const char* corner) {
    return concat("out(x, y) = ", around, "(e(x, y) + e(x + 1, y) + e(x + 2, y) + e(x, y + 1) + ",
                  "e(x + 1, y + 1) + e(x + 2, y + 1) + e(x, y + 2) + e(x + 1, y + 2)", corner, ')');
  };
  check_rule(with_image("f32", box("", " + e(x + 2, y + 2)")), "rows = out.factor_stencil()", 0);
  expect_refused(
      "rows = out.factor_stencil()", "no sum whose constant weights separate",
      {box("", "").c_str(), box("", " + 1.001 * e(x + 2, y + 2)").c_str(),
       box("", " + k * e(x + 2, y + 2)").c_str(), box("", " + in0(x + 2, y + 2)").c_str(),
       box("strict_float", " + e(x + 2, y + 2)").c_str(),
       "out(x, y) = e(x, y) + e(x + 1, y) + e(x + 2, y) + e(x + 3, y)"});
}

TEST(FactorStencil, KeepsTheAnswersOfRandomWindows) {
  for (uint64_t i = 0; i < 2 * seed_count(); ++i) {
    Dice dice(i, 0);
    const std::string type = dice.pick({"u8", "i16", "u32", "f32", "f32"});
    const auto side = [&] { return dice.pick({"-2, 5", "0, 3", "1, k", "0, 1", "0, k - 3"}); };
    const std::string at = concat(
        '(', dice.pick({"x + r.x", "x / 2 - r.x", "r.x", "x + 2 * r.x"}), ", ",
        dice.pick({"y + r.y", "2 * y + r.y", "y - r.y + k", "r.y - 3 * y", "(y + r.y) / 2"}), ')');
    const std::string value = dice.chance(50) ? concat(type, "(e", at, ')')
                                              : concat(type, "(e", at, ") * ", type, "(e", at, ')');
    std::string weighted =
        concat(type, dice.pick({"(r.x + 3) * ", "(2) * ", "(e(r.x, 0)) * "}), value, " * ", type,
               dice.pick({"(r.y + 3)", "(e(x, y + r.y))", "(e(x, y))"}));
    if (type == "f32") {
      weighted += dice.pick({" * bell(r.x, r.y)", " / (r.x + 9) / (r.y + 9)",
                             " / exp((f32(r.x) * f32(r.x) + f32(r.y) * f32(r.y)) * 0.1)"});
    }
    const std::string update = dice.pick<std::string>(
        {"+= " + weighted, "+= " + weighted, concat("= max(f(x, y), ", value, ')')});
    const ir::Pipeline after = check_rule(
        with_image(type == "f32" ? "f32" : "u8",
                   concat("bell(x, y) = exp(-f32(x * x + y * y) / (2 * k + 9))\ndomain r(", side(),
                          ", ", side(), ")\nf(x, y) = ", type, "(1)\nf(x, y) ", update,
                          "\nout(x, y) = f(x, y)")),
        "rows = f.factor_stencil()", smooth_seed(i));
    EXPECT_EQ(after.find_func("f")->stages[1].domain.vars.size(), 1U);
  }
}

TEST(FactorStencil, TakesACubeOfTuplesApartAxisByAxis) {
  const ir::Pipeline after =
      check_rule(with_image("u8",
                            "g(x, y, z) = e(x + z, y - z); domain r(-1, 3, 0, 4, 0, 2)\n"
                            "let v = g(x + r.x, y + r.y, z + r.z); f(x, y, z) = {u8(0), u8(255)}\n"
                            "f(x, y, z) = {f(x, y, z)[0] + v, min(f(x, y, z)[1], v)}\n"
                            "out(x, y) = f(x, y, 0)[0] ^ f(x, y, 1)[1]"),
                 "slices = f.factor_stencil(); rows = slices.factor_stencil()", exact_seed(0));
  for (const char* pass : {"rows", "slices", "f"})
    EXPECT_EQ(after.find_func(pass)->stages[1].domain.vars.size(), 1U) << pass;
}

TEST(FactorStencil, RefusesWindowsThatDoNotSeparate) {
  const auto window = [](const char* update, const char* where = "") {
    return concat("domain r(-2, 5, -2, 5)", where, "; let v = e(x + r.x, y + r.y)\n",
                  "out(x, y) = 0.0; out(x, y) ", update);
  };
  check_rule(with_image("f32", window("+= v")), "rows = out.factor_stencil()", 0);
  expect_refused("rows = out.factor_stencil()", "no reduction over a window",
                 {window("+= v", " where r.x < r.y").c_str(), window("+= v * e(r.x, r.y)").c_str(),
                  window("+= abs(v - e(x, y))").c_str(), window("+= v * (r.x + r.y)").c_str(),
                  window("+= v * exp(f32(r.x * r.x - r.y * r.y))").c_str(),
                  window("+= strict_float(v * 3)").c_str(), window("= out(x, y) / 2 + v").c_str(),
                  window("= max(out(x, y), v * r.x * r.y)").c_str()});
}

TEST(HoistInterpolation, KeepsTheAnswersOfRandomNests) {
  struct Axis {
    std::string cell, weight;
    size_t dimension;
  };
  for (uint64_t i = 0; i < seed_count(); ++i) {
    Dice dice(i, 0);
    const int step = dice.pick({2, 3, 8});
    std::vector<Axis> axes = {{concat("x / ", step), concat("f32(x % ", step, ") / ", step), 0},
                              {"(y + k) / 4", "f32((y + k) % 4) / 4", 1}};
    if (dice.chance(60)) axes.push_back({"clamp(i32(e(x, y) * 4), 0, 3)", "abs(e(x, y))", 2});
    dice.shuffle(axes);
    std::string nest = "grid(@0, @1, @2)";
    const auto at = [](std::string text, size_t dimension, const std::string& coordinate) {
      for (size_t found; (found = text.find(concat('@', dimension))) != std::string::npos;)
        text.replace(found, 2, coordinate);
      return text;
    };
    for (const auto& [cell, weight, dimension] : axes) {
      nest = concat("lerp(", at(nest, dimension, cell), ", ", at(nest, dimension, cell + " + 1"),
                    ", ", weight, ')');
    }
    const ir::Pipeline after = check_rule(
        with_image("f32", "grid(x, y, z) = e(x + z, y - z) + 2\nout(x, y) = " + at(nest, 2, "1")),
        concat("row = out.hoist_interpolation(", dice.pick({'x', 'y'}), ')'), smooth_seed(i));
    EXPECT_EQ(analysis::calls_to(after.find_func("out")->stages[0].values, "row").size(),
              size_t{1} << (axes.size() - 1));
  }
}

TEST(HoistInterpolation, Refuses) {
  const auto nest = [](const char* around, const char* last_corner, const char* weight) {
    return concat("out(x, y) = ", around, "(lerp(lerp(e(x, y), e(x + 1, y), 0.25), ",
                  "lerp(e(x, y + 1), ", last_corner, ", 0.25), ", weight, "))");
  };
  const char* directive = "row = out.hoist_interpolation(y)";
  check_rule(with_image("f32", nest("", "e(x + 1, y + 1)", "0.5")), directive, 0);
  expect_refused(
      directive, "no nest of lerps",
      {nest("", "e(x + 1, y + 1)", "e(0, y)").c_str(),
       nest("", "e(x + 1, y + 1)", "f32(x + y)").c_str(),
       nest("", "e(x + 1, y + 2)", "0.5").c_str(), nest("", "in0(x + 1, y + 1)", "0.5").c_str(),
       nest("strict_float", "e(x + 1, y + 1)", "0.5").c_str(),
       "out(x, y) = lerp(e(x, y), e(x, y + 1), 0.5)"});
}

TEST(Winograd, KeepsTheAnswersAndReadsNoFurther) {
  for (const int tile : {2, 4}) {
    check_rule(
        "input a: f32[3, 12, 7]; input b: f32[2, 3, 3, 3]; output out[2, 5, 5]\n"
        "domain r(0, 3, -1, 3, 0, 3); out(m, x, y) = f32(m)\n"
        "out(m, x, y) += b(m, r.x, r.y + 1, r.z) * a(r.x, x + 6 + r.y, y + r.z)",
        concat("out.bound(x, 0, 5).bound(y, 0, 5); sums = out.winograd(", tile, ')'),
        smooth_seed(tile));
  }
}

TEST(Winograd, Refuses) {
  const auto sum = [](const char* term) {
    return concat("domain r(0, 2, 0, 3, 0, 3); out(x, y) = 0.0; out(x, y) += ", term);
  };
  const std::string plain = sum("f32(r.x + r.y) * e(x + r.y, y + r.z)");
  expect_refused("sums = out.winograd(2)", "bound()", {plain.c_str()});
  expect_refused("sums = out.winograd(3)", "2 or 4", {plain.c_str()});
  expect_refused("sums = out.winograd(2)", "a stride of 1",
                 {sum("f32(r.x + r.y) * e(2 * x + r.y, y + r.z)").c_str(),
                  sum("f32(r.x + x) * e(x + r.y, y + r.z)").c_str(),
                  sum("f32(r.x) * (e(x + r.y, y + r.z) + x)").c_str(), "out(x, y) = e(x, y)"});
}

TEST(Separate, KeepsTheAnswersOfRandomPipelines) {
  check_on_random_pipelines([](const ir::Func& func, Dice&) {
    return func.has_updates() ? concat("inner = `", func.name, "`.separate()") : "";
  });
}

TEST(Separate, MovesOnlyTheDefinitionsBeforeAnUpdate) {
  const std::string source =
      with_image("i32",
                 "domain r(1, 5); f(x, y) = e(x, y) % 9; f(r, y) += f(r - 1, y)\n"
                 "f(x, r) += f(x, r - 1); out(x, y) = f(x, y)");
  const ir::Pipeline after = check_rule(source, "first = f.update(1).separate()", exact_seed(1));
  EXPECT_EQ(after.find_func("first")->stages.size(), 2U);
  EXPECT_EQ(after.find_func("f")->stages.size(), 2U);
}

TEST(Join, KeepsTheAnswersOfRandomSiblings) {
  for (uint64_t i = 0; i < seed_count(); ++i) {
    Dice dice(i, 3);
    const auto update = [&](const std::string& self, const std::string& x) {
      const std::string term = concat(dice.pick({"e", "twice"}), '(', x, " + r.x, y - r.y)");
      return concat(self, " = ", dice.pick({"max", "min", "absd"}), '(', self, ", ", term, ")\n");
    };
    const std::string source = with_image(
        "u8", concat("domain r(0, k, 0, ", dice.between(0, 3),
                     ") where r.x != y\ntwice(x, y) = e(x, y) * 2\n", "f(x, y) = e(x, y)\n",
                     update("f(x, y)", "x"), "user(x, y) = f(x + 1, y)\n", "g(u, y) = u8(u)\n",
                     update("g(u, y)", "u"), "out(x, y) = user(x, y) ^ g(x, y - 2)"));
    const ir::Pipeline after =
        check_rule(source, dice.pick({"both = f.join(g)", "both = g.join(f)"}), exact_seed(i));
    EXPECT_EQ(after.find_func("both")->tuple_size(), 2);
  }
}

TEST(Join, Refuses) {
  expect_refused(
      "both = f.join(g)", "neither may read the other",
      {"f(x, y) = e(x, y); between(x, y) = f(x, y); g(x, y) = between(x, y); out(x, y) = g(x, y)",
       "domain r(0, 3); domain s(0, 4); f(x) = 0.0; f(x) += e(x, r); g(x) = 0.0; g(x) += e(x, s)\n"
       "out(x, y) = f(x) + g(x)"});
}

TEST(MergeReduction, UndoesRfactorOnRandomPipelines) {
  check_on_random_pipelines(
      [](const ir::Func& func, Dice&) {
        if (func.stages.size() != 2 || func.stages[1].domain.vars.size() != 1) return std::string();
        const std::string update = concat('`', func.name, "`.update(0)");
        return concat(update, ".split(", func.stages[1].domain.vars[0].name,
                      ", ro, ri, 2); part = ", update, ".rfactor(ro, kept); ", update,
                      ".merge_reduction()");
      },
      true);
}

TEST(MergeReduction, Refuses) {
  expect_refused(
      "out.update(0).merge_reduction()", "only gathers the partial results",
      {"domain r(0, 3); domain s(0, 3); f(x, y, z) = 1.0; f(x, y, z) += e(x + r, y + z)\n"
       "out(x, y) = 0.0; out(x, y) += f(x, y, s)",
       "domain r(0, 3); domain s(0, 3); f(x, y, z) = 0.0; f(x, y, z) += e(x + r, y + z)\n"
       "out(x, y) = 0.0; out(x, y) = max(out(x, y), f(x, y, s))"});
}

TEST(ParallelScan, RefusesWhatIsNotARecurrenceThatItKnows) {
  expect_refused(
      "out.update(0).parallel_scan()", "Leave it serial",
      {"domain r(1, 9); out(x, y) = e(x, y); out(r, y) = out(r - 1, y) * out(r - 1, y)",
       "domain r(5, 9); out(x, y) = e(x, y); out(r, y) += out(r - 5, y)",
       "domain r(1, 9); out(x, y) = e(x, y); out(r, y) += out(r + 1, y)",
       "domain r(1, 9); out(x, y) = e(x, y); out(r, y) = max(out(r - 1, y) + 1, e(r, y))",
       "domain r(1, 9, 1, 9); out(x, y) = e(x, y); out(r.x, r.y) += out(r.x - 1, r.y - 1)"});
}

TEST(Separate, Refuses) {
  expect_refused("inner = out.separate()", "starts from what its buffer holds",
                 {"out(x, y) = undef(f32); out(x, y) += 1"});
}

TEST(Rfactor, KeepsTheAnswersOfRandomPipelines) {
  check_on_random_pipelines(
      [](const ir::Func& func, Dice& dice) -> std::string {
        const size_t stage = func.stages.size() - 1;
        const std::vector<ir::DomainVar>& vars = func.stages[stage].domain.vars;
        if (vars.empty()) return "";
        const std::string update = concat('`', func.name, "`.update(", stage - 1, ')');
        std::string kept = dice.pick(vars).name, before;
        if (vars.size() == 2 && dice.chance(25)) {
          before = concat(update, ".fuse(", vars[0].name, ", ", vars[1].name, ", fused)\n");
          kept = "fused";
        }
        if (dice.chance(60)) {
          before += concat(update, ".split(", kept, ", outer, inner, ", dice.between(2, 5), ")\n");
          kept = dice.pick({"outer", "inner"});
        }
        return concat(before, "part = ", update, ".rfactor(", kept, ", u)");
      },
      true);
}

TEST(Rfactor, Refuses) {
  expect_refused("part = out.update(0).rfactor(r.x, u)", "not known to be associative",
                 {"domain r(0, 4); out(x, y) = 0.0; out(x, y) = out(x, y) / 2 + e(x + r, y)",
                  "domain r(0, 4); out(x, y) = 0.0; out(x, y) = e(x + r, y) - out(x, y)",
                  "domain r(0, 4); out(x, y) = 1.0; out(x, y) += out(x, y) * e(x + r, y)",
                  "domain r(1, 4); out(x, y) = e(x, y); out(r, y) += out(r - 1, y)",
                  "out(x, y) = 0.0; domain r(0, 4) where out(x, y) < 1; out(x, y) += e(r, y)"});
  expect_refused("part = best.update(0).rfactor(r.x, u)", "depends on the order of its terms",
                 {"domain r(0, 4, 0, 4); best() = {0.0, 0}\n"
                  "let next = e(r.x, r.y)\n"
                  "best() = {max(best()[0], next), select(best()[0] < next, r.x, best()[1])}\n"
                  "out(x, y) = best()[1]"});
}

TEST(Wrappers, KeepTheAnswersOfRandomPipelines) {
  check_on_random_pipelines([](const ir::Func& func, Dice& dice) {
    std::string directives;
    for (const std::string& callee : analysis::callees(func)) {
      if (callee == func.name) continue;
      const std::string name = concat("`wrapper of ", callee, "` = `", callee, "`.");
      const char* method = dice.pick({"in(", "clone_in("});
      directives +=
          dice.chance(25) ? concat(name, "in()\n") : concat(name, method, '`', func.name, "`)\n");
    }
    return directives;
  });
}

TEST(Wrappers, ForNamedConsumersWinWhicheverCameFirst) {
  const std::string source = with_image(
      "u8", "f(x, y) = e(x, y + 1); g(x, y) = e(x + 1, y); out(x, y) = f(x, y) + g(x, y)");
  for (const char* directives : {"all = e.in(); own = e.in(g)", "own = e.in(g); all = e.in()"}) {
    const ir::Pipeline after = check_rule(source, directives, exact_seed(0));
    for (const auto& [reader, read] : {std::pair("f", "all"), {"g", "own"}, {"own", "e"}})
      EXPECT_EQ(join(analysis::callees(*after.find_func(reader)), " "), read) << directives;
  }
}

TEST(Variants, KeepTheAnswersOfTheCallsThatTheyTake) {
  for (uint64_t seed = 0; seed < seed_count(); ++seed) {
    const std::string source = testing::random_pipeline(seed);
    SCOPED_TRACE(source);
    const ir::Pipeline pipeline = text::parse(source).pipeline;
    const testing::RandomCall call = testing::random_call(pipeline, seed, 0, 0);
    const std::string directives =
        concat("out0.compute_root(); out0.when(k == ", *ir::as_int(call.arguments.params[0]),
               " && w == ", call.arguments.inputs[0].shape()[0].extent,
               "); out0.memoize(); out0.otherwise(); out0.async()");
    const auto variants =
        schedule::split_variants(pipeline, text::parse_schedule(directives, pipeline));
    const auto methods = [](const schedule::Variant& variant) {
      return join(variant.directives, " ", [](const ir::Directive& d) { return d.method; });
    };
    ASSERT_EQ(join(variants, ", ", methods), "compute_root memoize, compute_root async");
    EXPECT_EQ(variants[0].parameters.size(), 2U);
    EXPECT_TRUE(variants[1].parameters.empty());
    expect_same_answers(pipeline, schedule::with_parameters(pipeline, variants[0].parameters), seed,
                        call);
  }
}

}  // namespace
}  // namespace bromide
