// A session with a made-up worker on another kind of machine, whose times are known exactly.
#include <bromide/bromide.h>
#include <bromide/tune.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/bundle_file.h"
#include "support/files.h"
#include "support/hash.h"
#include "tune/wire/messages.h"

namespace bromide::tune {
namespace {

constexpr const char* kTwoOutputs = R"(input a: f32[w, h]
output large[w - 1, h]
output small[w / 4, h / 4]
estimate w = 1024, h = 1024
large(x, y) = a(x, y) + a(x + 1, y)
small(x, y) = a(4 * x, 4 * y) * 2
)";

std::string phone() {
  const DeviceInfo cpu{.name = "Made-up core", .identity = "armv7-a", .multiprocessors = 8};
  const DeviceInfo gpu{.backend = Backend::OpenCL,
                       .kind = DeviceInfo::Kind::Gpu,
                       .name = "Made-up GPU",
                       .multiprocessors = 2,
                       .max_block_threads = 512,
                       .warp_size = 32,
                       .max_shared_bytes = 32768};
  return wire::encode(wire::Description{"arm-32-android", cpu, gpu});
}

// A kernel's time follows from its code, and blocks of 32 threads give a wrong `small`.
wire::Outcome pretend(const wire::Candidate& candidate) {
  const rt::Bundle bundle = rt::decode_bundle(candidate.bytes, nullptr, "a candidate");
  EXPECT_EQ(bundle.targets.at(0).target, "arm-32-android-opencl");
  wire::Outcome outcome{wire::Verdict::Timed};
  for (const rt::KernelInfo& kernel : bundle.targets[0].plans[0].kernels) {
    if (kernel.label == "small" && kernel.threads == 32) return {wire::Verdict::Wrong, "off"};
    const double luck = static_cast<double>(hash_bytes(kernel.symbol) % 100) / 1000;
    outcome.kernels.push_back({kernel.label, (kernel.label == "large" ? 100 : 40) *
                                                 (luck + (kernel.threads == 64 ? 1 : 2))});
    outcome.us += outcome.kernels.back().us;
  }
  return outcome;
}

TEST(Phone, KernelsAreTunedSideBySideAndCompilingForItUsesWhatWon) {
  const TemporaryFolder folder;
  const Pipeline pipeline = Pipeline::parse(kTwoOutputs);
  pipeline.parameter("a").set_buffer(Buffer<float>(1024, 1024));
  const Options options{.seconds = 300,
                        .target = Target("opencl"),
                        .database = folder.file("a.db"),
                        .max_trials = 120};
  Session session(pipeline, phone(), options);
  while (const std::optional<Trial> trial = session.ask()) {
    wire::Report report;
    for (const wire::Candidate& candidate : wire::decode<wire::Measure>(trial->request).candidates)
      report.outcomes.push_back(pretend(candidate));
    session.tell(trial->id, wire::encode(report));
  }
  const Result result = session.finish();
  ASSERT_EQ(result.kernels.size(), 2U);
  const auto [small, large] = std::ranges::minmax(result.kernels, {}, &KernelResult::us);
  EXPECT_LT(large.us, 110);
  EXPECT_LT(small.us, 44);
  EXPECT_GT(large.tried, small.tried);

  // Only the kernel that was to blame has a record of being wrong.
  int wrong = 0;
  Records(options.database).export_lines([&](const std::string& line) {
    if (line.find("\"wrong\"") == line.npos) return;
    ++wrong;
    EXPECT_NE(line.find("\"sizes\":[256,256]"), line.npos) << line;
  });
  EXPECT_GT(wrong, 0);

  const auto compiled_with = [](const std::string& database) {
    ::setenv("BROMIDE_DB", database.c_str(), 1);
    const std::string schedule =
        Pipeline::parse(kTwoOutputs).auto_schedule(Target("arm-32-android-opencl"));
    ::unsetenv("BROMIDE_DB");
    return schedule;
  };
  EXPECT_EQ(compiled_with(options.database), result.schedule);
  EXPECT_NE(compiled_with("off"), result.schedule);
}

}  // namespace
}  // namespace bromide::tune
