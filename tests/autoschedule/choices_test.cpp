// Every alternative of every decision must be legal, and must be taken when it is asked for.
#include <gtest/gtest.h>

#include "autoschedule/autoschedule.h"
#include "lower/lowered.h"
#include "support/hash.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using namespace autoschedule;

struct Script : Advisor {
  static std::string key(const Question& q) {
    return concat(q.kind, ' ', q.structure, ' ', join(q.sizes, "x"));
  }
  const Answer* answer(const Question& question) const override {
    const auto found = answers.find(key(question));
    return found != answers.end() ? &found->second : nullptr;
  }
  bool wants_alternatives(const Question&) const override { return lists; }

  std::map<std::string, Answer> answers;
  bool lists = false;
};

ir::Pipeline example(const std::string& name) {
  return text::load(concat("examples/", name, ".pipe")).pipeline;
}

Result advised(const ir::Pipeline& pipeline, const ir::DeviceProfile& device, const Advisor& by) {
  return autoschedule::schedule(pipeline, {}, {.device = device, .advisor = &by});
}

using Alternatives = ::testing::TestWithParam<std::string>;
INSTANTIATE_TEST_SUITE_P(, Alternatives,
                         ::testing::Values("unsharp", "hist", "iir_blur", "softmax",
                                           "bilateral_grid", "conv_layer"),
                         [](const auto& test) { return test.param; });

TEST_P(Alternatives, AreHonouredAndLegal) {
  const ir::Pipeline pipeline = example(GetParam());
  const std::string wanted = environment("BROMIDE_TEST_SEEDS");
  for (const ir::DeviceProfile& device : {kCpu, kLargeGpu, kSmallGpu}) {
    Script lister;
    lister.lists = true;
    const Result listed = advised(pipeline, device, lister);
    EXPECT_TRUE(listed.schedule == autoschedule::schedule(pipeline, {}, {device}).schedule);
    for (uint64_t seed = 0; seed < (wanted.empty() ? 2 : std::stoul(wanted)); ++seed) {
      Script script;
      uint64_t roll = seed;
      for (Decision decision : listed.decisions) {
        roll = hash_combine(roll, 1);
        if (decision.question.scope != Scope::Pipeline || (seed % 2 == 1 && roll % 3 == 0))
          decision.chosen = decision.alternatives[roll / 3 % decision.alternatives.size()];
        script.answers[Script::key(decision.question)] = decision.answer();
      }
      const Result result = advised(pipeline, device, script);
      EXPECT_NO_THROW(lower_planar(pipeline, result.schedule, device)) << "seed " << seed;
      for (const Decision& decision : result.decisions) {
        if (seed % 2 == 1) break;  // other kernels may have other alternatives
        ASSERT_NE(script.answer(decision.question), nullptr) << decision.question.kind;
        EXPECT_EQ(decision.answer(), *script.answer(decision.question)) << decision.question.kind;
      }
    }
  }
}

TEST(Decisions, AnAnswerThatIsNotOfferedLeavesItToTheModel) {
  const ir::Pipeline pipeline = example("hist");
  const Result plain = autoschedule::schedule(pipeline, {}, {kLargeGpu});
  Script script;
  for (const Decision& decision : plain.decisions) {
    for (const std::string& knob : decision.question.knobs)
      script.answers[Script::key(decision.question)][knob] = -77;
  }
  EXPECT_TRUE(advised(pipeline, kLargeGpu, script).schedule == plain.schedule);
}

TEST(Decisions, AreRecognisedWhateverTheNamesWeightsAndSizes) {
  const auto structure = [](const std::string& text) {
    return autoschedule::schedule(text::parse(text).pipeline, {}, {kLargeGpu})
        .decisions.back()
        .question.structure;
  };
  const uint64_t first =
      structure("input a: f32[w, h]\noutput f[w - 1, h]\nf(x, y) = a(x, y) * 0.3 + a(x + 1, y)\n");
  EXPECT_EQ(first, structure("input b: f32[n, m]\noutput g[n - 1, m]\nestimate n = 300, m = 200\n"
                             "g(i, j) = b(i, j) * 0.7 + b(i + 1, j)\n"));
  EXPECT_NE(first, structure("input a: f32[w, h]\noutput f[w, h - 1]\n"
                             "f(x, y) = a(x, y) * 0.3 + a(x, y + 1)\n"));
}

TEST(Decisions, ACorrectionRanksTheBestFewAgain) {
  struct Contrary : Advisor {
    bool corrects(const Question& question) const override { return question.kind == "tile"; }
    double corrected(const Question&, const Alternative& alternative) const override {
      return alternative.measures.empty() ? 0 : 1 / alternative.microseconds;
    }
  };
  const ir::Pipeline pipeline = example("blur");
  EXPECT_GT(advised(pipeline, kLargeGpu, Contrary()).kernels[0].microseconds,
            autoschedule::schedule(pipeline, {}, {kLargeGpu}).kernels[0].microseconds);
}

}  // namespace
}  // namespace bromide::testing
