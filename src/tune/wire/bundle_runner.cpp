#include "runtime/bundle_file.h"
#include "runtime/jit.h"
#include "tune/wire/runners.h"

namespace bromide::tune::wire {
namespace {

class BundleRunner final : public Runner {
 public:
  BundleRunner(std::shared_ptr<const rt::Bundle> bundle, Backend backend) {
    for (const rt::BundleTarget& target : bundle->targets) {
      for (const rt::Plan& plan : target.plans) temporaries_ += plan.temporaries;
    }
    program_ = rt::make_program(std::move(bundle), {.backend = backend, .profile = true});
  }

  void call(CallArguments arguments) override { program_.call(arguments); }
  std::vector<KernelTime> latest_times() const override { return program_.statistics().kernels; }
  BenchmarkResult benchmark(CallArguments arguments, double seconds) override {
    return program_.benchmark(arguments, seconds);
  }
  bool has_intermediates() const override { return temporaries_ > 0; }

 private:
  int temporaries_ = 0;
  Program program_;
};

}  // namespace

std::unique_ptr<Runner> bundle_runner(const Candidate& candidate, Backend backend,
                                      std::optional<std::vector<rt::ConstantData>>& constants) {
  const auto bytes = std::make_shared<const std::string>(candidate.bytes);
  auto bundle = std::make_shared<rt::Bundle>(rt::decode_bundle(*bytes, bytes, "a candidate"));
  if (!constants) constants = bundle->constants;
  if (bundle->constants.size() != constants->size())
    throw RuntimeError("a candidate has other constants than the reference");
  bundle->constants = *constants;
  return std::make_unique<BundleRunner>(std::move(bundle), backend);
}

}  // namespace bromide::tune::wire
