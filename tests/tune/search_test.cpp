#include <bromide/error.h>
#include <bromide/tune_search.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>

namespace bromide::tune {
namespace {

Space tiles() {
  Space space;
  space.add("x", {1, 2, 4, 8, 16, 32, 64, 128}).add("y", {1, 2, 4, 8, 16, 32});
  space.add("rows", {1, 2, 3, 4, 6, 8}).add("unroll", {1, 2, 4, 8}).add("staged", {0, 1});
  return space.require([](const Configuration& c) { return c.at("x") * c.at("y") <= 1024; });
}

// A bowl whose bottom is 1, with a cliff and a region that fails.
double time_of(const Configuration& c) {
  const auto off = [&](const char* name, double best) {
    return std::fabs(std::log2(static_cast<double>(c.at(name)) / best));
  };
  if (c.at("rows") * c.at("unroll") > 32) return INFINITY;
  return (1 + 0.2 * off("x", 32) + 0.1 * off("y", 4) + 0.15 * off("rows", 6) +
          0.05 * off("unroll", 2)) *
         (c.at("staged") == 1 ? 1 : 3);
}

double best_after(Search& search, int trials) {
  for (int trial = 0; trial < trials; ++trial) {
    const size_t point = *search.ask();
    search.tell(point, time_of(search.configuration(point)));
  }
  return *search.time(*search.best());
}

TEST(Space, HasTheCombinationsThatMeetItsConstraints) {
  Space space;
  space.add("a", {3, 1}).add("b", {1, 2}).require([](const Configuration& c) {
    return c.at("a") > c.at("b");
  });
  EXPECT_EQ(space.points(), (std::vector<Space::Point>{{3, 1}, {3, 2}}));
  const Search search(space);
  EXPECT_EQ(search.find({{"a", 3}, {"b", 2}}), 1U);
  EXPECT_EQ(search.find({{"a", 1}, {"b", 2}}), std::nullopt);
  EXPECT_EQ(search.configuration(0), (Configuration{{"a", 3}, {"b", 1}}));
}

TEST(Space, RefusesWhatCannotBeSearched) {
  EXPECT_THROW(Space().add("a", {}), Error);
  EXPECT_THROW(Space().add("a", {1, 1}), Error);
  EXPECT_THROW(Space().add("a", {1}).add("a", {2}), Error);
  EXPECT_THROW(Space({"a"}, {{1, 2}}), Error);
  EXPECT_THROW(Search(Space().add("a", {1}).require([](auto&) { return false; })), Error);
  Space huge;
  for (int i = 0; i < 40; ++i) huge.add(std::to_string(i), {1, 2, 3, 4});
  EXPECT_THROW(huge.points(), Error);
  Search search(tiles());
  EXPECT_THROW(search.tell(search.size(), 1), Error);
  EXPECT_THROW(search.tell(0, NAN), Error);
  EXPECT_THROW(search.set_prior("short", {1}), Error);
}

using Strategies = ::testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, Strategies,
                         ::testing::Values("default", "annealing", "genetic", "random"),
                         [](const auto& test) { return test.param; });

TEST_P(Strategies, GiveOutEachPointOnceWithSeveralOutAndSomeFailing) {
  Search search(Space().add("a", {1, 2, 3, 4, 5}).add("b", {1, 2, 3, 4}).add("c", {0, 1}),
                strategy_named(GetParam()), 1);
  const size_t returned = *search.ask();
  search.give_back(returned);
  std::set<size_t> seen;
  std::vector<size_t> out;
  while (const std::optional<size_t> point = search.ask()) {
    ASSERT_TRUE(seen.insert(*point).second);
    out.push_back(*point);
    if (out.size() < 3) continue;
    for (const size_t told : out)
      told % 3 == 0 ? search.tell_failed(told) : search.tell(told, 1.0 + told);
    out.clear();
  }
  for (const size_t told : out) search.tell(told, 1.0 + told + (told == 0 ? 9 : 0));
  EXPECT_EQ(seen.size(), search.size());
  EXPECT_EQ(search.best(), 1U);
}

TEST_P(Strategies, RepeatThemselvesForOneSeed) {
  Search one(tiles(), strategy_named(GetParam()), 5), other(tiles(), strategy_named(GetParam()), 5);
  EXPECT_EQ(best_after(one, 30), best_after(other, 30));
  EXPECT_EQ(one.ask(), other.ask());
}

TEST(Search, TheGuidedStrategiesBeatRandomSearch) {
  std::map<Strategy, double> mean;
  for (const Strategy strategy :
       {Strategy::Default, Strategy::Annealing, Strategy::Genetic, Strategy::Random}) {
    for (uint64_t seed = 0; seed < 8; ++seed) {
      Search search(tiles(), strategy, seed);
      mean[strategy] += best_after(search, 60) / 8;
    }
  }
  EXPECT_LT(mean[Strategy::Default], 1.03);
  EXPECT_LT(mean[Strategy::Annealing], mean[Strategy::Random]);
  EXPECT_LT(mean[Strategy::Genetic], mean[Strategy::Random]);
}

TEST(Search, StartsFromAPriorAndOutgrowsIt) {
  Search search(tiles());
  std::vector<double> elsewhere;
  for (size_t point = 0; point < search.size(); ++point) {
    Configuration shifted = search.configuration(point);
    shifted["x"] *= 2;
    elsewhere.push_back(7 * time_of(shifted));
  }
  search.set_prior("another device", elsewhere);
  EXPECT_DOUBLE_EQ(best_after(search, 1), 1.2);
  EXPECT_DOUBLE_EQ(best_after(search, 19), 1);
}

}  // namespace
}  // namespace bromide::tune
