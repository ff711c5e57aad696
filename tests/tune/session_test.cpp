// The C++ interface, on hand-written kernels, whose parameters can make them misbehave, and on
// pipelines.
#include <bromide/bromide.h>
#include <bromide/tune.h>

#include "standin/targets.h"
#include "support/files.h"
#include "tune/wire/messages.h"

namespace bromide::tune {
namespace {

constexpr int kWidth = 32, kHeight = 8;
const std::string kServe = "'" BROMIDE_RUN "' --serve";

// FAULT 1 is off by one, 2 leaves an element unwritten, 3 writes astray, 4 hangs and 5 does not
// compile. The others waste more or less time.
constexpr const char* kBody = R"(
  if (FAULT == 2 && x == 3 && y == 5) return;
  if (FAULT == 3) out[(long)x << 36] = 1;
  while (FAULT == 4 && ((volatile SPACE const float*)in)[0] >= 0) {}
#if FAULT == 5
  this is no program;
#endif
  float value = in[y * 32 + x];
  for (int i = 0; i < WASTE; ++i) value = fminf(value, ((volatile SPACE const float*)in)[y * 32 + x]);
  out[y * 32 + x] = value * gain + (FAULT == 1);
})";

Kernel scaling(Backend backend, const std::vector<Space::Point>& points) {
  Kernel kernel{backend};
  kernel.name = "scale";
  kernel.source = backend == Backend::Cuda ? R"(#define SPACE
extern "C" __global__ void scale(const float* in, float gain, float* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;)"
                                           : R"(#define SPACE __global
#define fminf fmin
__kernel void scale(__global const float* in, float gain, __global float* out) {
  const int x = get_global_id(0), y = get_global_id(1);)";
  kernel.source += kBody;
  kernel.space = Space({"ROWS", "WASTE", "FAULT"}, points);
  kernel.launch = [](const Configuration& c) {
    return Kernel::Launch{{kWidth / 16, kHeight / c.at("ROWS"), 1}, {16, c.at("ROWS"), 1}};
  };
  Buffer<float> in(kWidth, kHeight), expected(kWidth, kHeight);
  in.for_each_element(
      [&](int x, int y) { expected(x, y) = 2 * (in(x, y) = static_cast<float>(x + y)); });
  kernel.arguments = {Kernel::Argument::input(in), Kernel::Argument::scalar(2.0F),
                      Kernel::Argument::output(in)};
  kernel.arguments[2].expected = expected;
  return kernel;
}

class Tuning : public OnEachTarget {
 protected:
  Options options() const {
    return {.seconds = 300,
            .target = Target(target()),
            .database = folder_.file("a.db"),
            .remotes = {kServe}};
  }
  int count_records(const std::string& part) const {
    int count = 0;
    Records(options().database).export_lines([&](const std::string& line) {
      count += line.find(part) != line.npos ? 1 : 0;
    });
    return count;
  }

 private:
  TemporaryFolder folder_;
};

INSTANTIATE_TEST_SUITE_P(, Tuning, ::testing::Values("opencl", "standin", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(Tuning, AWrittenKernelSurvivesCandidatesThatCrashHangAndLie) {
  std::vector<Space::Point> points{{1, 20000, 0}, {2, 0, 0}};
  for (int fault = 1; fault <= 5; ++fault) points.push_back({4, 0, fault});
  Options patient = options();
  patient.trial_seconds = GetParam() == "opencl" ? 10 : 4;  // PoCL compiles during a trial
  const Result result = run(scaling(backend(), points), patient);
  EXPECT_TRUE(result.is_confirmed);
  EXPECT_EQ(result.configuration, (Configuration{{"ROWS", 2}, {"WASTE", 0}, {"FAULT", 0}}));
  EXPECT_LT(2 * result.tuned_us, result.untuned_us);
  EXPECT_EQ(count_records("\"wrong\""), 2);
  for (const char* fate : {"\"crashed\"", "\"hung\"", "\"failed\""})
    EXPECT_EQ(count_records(fate), 1) << fate;

  // Nothing is left to try, and what won is in use.
  const Result again = run(scaling(backend(), points), patient);
  EXPECT_EQ(again.status.resumed, 7);
  EXPECT_EQ(again.status.crashed + again.status.hung + again.status.wrong, 0);
  EXPECT_EQ(again.tuned_us, again.before_us);
  EXPECT_EQ(again.configuration, result.configuration);
}

TEST_P(Tuning, AKernelThatIsWrongFromTheStartIsAnError) {
  EXPECT_THROW(run(scaling(backend(), {{1, 0, 1}, {1, 0, 0}}), options()), RuntimeError);
  Kernel odd = scaling(backend(), {{1, 0, 0}});
  odd.space.add("A 1\n#include <x>", {1});
  EXPECT_THROW(Task{odd}, CompileError);
}

TEST_P(Tuning, ASessionCanBeDrivenByHand) {
  Worker worker(kServe);
  Session session(scaling(backend(), {{1, 20000, 0}, {2, 0, 0}}), worker.describe(options().target),
                  options());
  int asked = 0;
  while (const std::optional<Trial> trial = session.ask()) {
    // Some trials are lost, one reply is garbled, and all come twice.
    if (++asked % 3 == 1) {
      session.give_back(trial->id);
      continue;
    }
    const std::string reply = asked == 2 ? "garbled" : worker.measure(session.setup(), *trial);
    session.tell(trial->id, reply);
    session.tell(trial->id, reply);
  }
  const Result result = session.finish();
  EXPECT_TRUE(result.is_confirmed);
  EXPECT_EQ(result.status.crashed, 1);
  EXPECT_EQ(result.configuration.at("ROWS"), 2);
  EXPECT_EQ(count_records("\"crashed\""), 0);
}

TEST_P(Tuning, APipelineBuiltInCppIsTunedAndStaysRight) {
  Buffer<float> in(66, 34);
  in.for_each_element([&](int x, int y) { in(x, y) = static_cast<float>(x * y % 7); });
  Var x, y;
  Func across, blur;
  across(x, y) = in(x, y) + in(x + 1, y) + in(x + 2, y);
  blur(x, y) = across(x, y) + across(x, y + 2);
  Options brief = options();
  brief.max_trials = 5;
  const Result result = run({blur, {64, 32}}, brief);
  EXPECT_TRUE(result.is_confirmed);
  EXPECT_EQ(result.status.wrong + result.status.failed + result.status.crashed, 0);
  EXPECT_LE(result.tuned_us, result.before_us);
  EXPECT_NE(result.schedule.find("gpu_blocks"), std::string::npos);

  ::setenv("BROMIDE_DB", brief.database.c_str(), 1);
  const Buffer<float> out = blur.realize({64, 32}, brief.target);
  ::unsetenv("BROMIDE_DB");
  EXPECT_EQ(out(5, 3), 1 + 4 + 0 + 4 + 2 + 0);
}

TEST(Protocol, HasTheSameBytesOnEveryHost) {
  EXPECT_EQ(wire::encode(wire::Describe{1, -1}),
            std::string("\1\0\0\0\0\0\0\0", 8) + std::string(8, '\xFF'));
  const std::string bytes =
      wire::encode(wire::Report{{{wire::Verdict::Slow, "why", 2.5, {{"f", 1}}}}});
  EXPECT_EQ(bytes.size(), 9 * 8 + 4U);
  EXPECT_EQ(wire::decode<wire::Report>(bytes).outcomes.at(0).kernels.at(0).label, "f");
  for (size_t length = 0; length < bytes.size(); ++length)
    EXPECT_THROW(wire::decode<wire::Report>(bytes.substr(0, length)), RuntimeError);
  EXPECT_THROW(wire::decode<wire::Report>(std::string(64, '\xFF')), RuntimeError);
}

}  // namespace
}  // namespace bromide::tune
