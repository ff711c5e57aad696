#include <bromide/error.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "frontend/text/parse.h"
#include "random/generators.h"
#include "random/products.h"
#include "schedule/schedule.h"
#include "schedule/variants.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

bool is_accepted(const std::string& source) {
  try {
    const text::Document document = text::parse(source);
    for (const auto& variant : schedule::split_variants(document.pipeline, document.schedule))
      schedule::apply(schedule::with_parameters(document.pipeline, variant.parameters),
                      variant.directives);
    return true;
  } catch (const CompileError&) {
    return false;
  }
}

// A new directive belongs in schedules.cpp or rewrites.cpp, beside this file.
TEST(RandomSchedules, DrawEveryDirective) {
  std::set<std::string> missing = every_directive();
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const std::string source = random_product(seed, 90, 227 << 10).source;
    EXPECT_TRUE(is_accepted(source)) << source;
    for (const ir::Directive& directive : text::parse(source).schedule)
      missing.erase(directive.method);
  }
  for (uint64_t seed = 0; seed < 2000 && !missing.empty(); ++seed) {
    const std::string algorithm = random_pipeline(seed);
    const RandomSchedule drawn = random_schedule(text::parse(algorithm).pipeline, seed, 0, true);
    const auto is_drawn = [&](const std::string& name) { return drawn.methods.contains(name); };
    if (std::ranges::any_of(missing, is_drawn) &&
        is_accepted(concat(algorithm, '\n', drawn.directives)))
      std::erase_if(missing, is_drawn);
  }
  EXPECT_EQ(join(missing, " "), "");
}

}  // namespace
}  // namespace bromide::testing
