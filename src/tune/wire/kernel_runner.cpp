// Launches a hand-written kernel just as its author would.
#include <bromide/error.h>

#include <algorithm>
#include <cstring>

#include "runtime/context.h"
#include "support/text.h"
#include "tune/wire/runners.h"

namespace bromide::tune::wire {
namespace {

constexpr int kSamples = 5;
constexpr double kMostRepeats = 64;

// Every host that Bromide runs on is little-endian.
rt::LaunchArg scalar_of(Type type, const CallArgument& value) {
  rt::LaunchArg arg{static_cast<uint8_t>(type.bytes()), static_cast<uint64_t>(value.integer())};
  const double wide = value.real();
  const auto narrow = static_cast<float>(wide);
  if (type == Float(32)) std::memcpy(&arg.bits, &narrow, sizeof narrow);
  if (type == Float(64)) std::memcpy(&arg.bits, &wide, sizeof wide);
  return arg;
}

class KernelRunner final : public Runner {
 public:
  KernelRunner(const Candidate& candidate, Backend backend, const std::vector<Argument>& signature)
      : context_(rt::Context::of(backend)), signature_(signature), label_(candidate.symbol) {
    int64_t threads = 1;
    for (int axis = 0; axis < 3; ++axis) {
      block_[axis] = static_cast<int>(std::clamp<int64_t>(candidate.block[axis], 0, 1 << 20));
      launch_.grid[axis] = candidate.grid[axis];
      threads *= block_[axis];
    }
    if (threads < 1 || threads > context_.info().max_block_threads)
      throw RuntimeError(
          concat(context_.info().name, " cannot run blocks of ", threads, " threads"));
    const auto kind = static_cast<rt::Code::Kind>(std::clamp<int64_t>(candidate.code_kind, 0, 2));
    module_ = context_.device().load({kind, "", candidate.bytes}, false);
    kernel_ = module_->kernel({.symbol = label_,
                               .label = label_,
                               .place = rt::Place::Device,
                               .threads = static_cast<int>(threads),
                               .uses_shared = candidate.shared_bytes > 0});
    queue_ = context_.device().make_queue(true);
    launch_.kernel = kernel_.get();
    launch_.shared_bytes = candidate.shared_bytes;
    launch_.written_block = block_;
  }

  void call(CallArguments arguments) override {
    args_.clear();
    memories_.clear();
    for (size_t i = 0; i < arguments.size(); ++i) {
      const RawBuffer* buffer = arguments[i].buffer();
      args_.push_back(buffer != nullptr ? upload(*buffer)
                                        : scalar_of(signature_[i].type, arguments[i]));
    }
    launch_.args = args_;
    queue_->finish();
    const int64_t start = rt::now_ns();
    queue_->launch(launch_);
    queue_->finish();
    latest_us_ = static_cast<double>(rt::now_ns() - start) / 1e3;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (signature_[i].role != Argument::Role::Output) continue;
      RawBuffer output = *arguments[i].buffer();
      queue_->copy(
          {rt::Address::of_host(output.mutable_host()), args_[i].buffer, output.size_in_bytes()});
    }
    queue_->finish();
  }

  std::vector<KernelTime> latest_times() const override { return {{label_, 1, latest_us_}}; }

  BenchmarkResult benchmark(CallArguments, double seconds) override {
    const auto repeats = static_cast<int>(
        std::clamp(1e6 * seconds / kSamples / std::max(latest_us_, 1.0), 1.0, kMostRepeats));
    // A graph hides the cost of launching, which would swamp a short kernel.
    std::vector<int> positions(repeats);
    std::vector<rt::Launch> launches(repeats, launch_);
    for (int i = 1; i < repeats; ++i) launches[i].after = {&(positions[i] = i - 1), 1};
    const auto graph =
        context_.device().has_graphs() ? context_.device().record(launches) : nullptr;
    std::vector<double> samples;
    for (int sample = 0; sample < kSamples; ++sample) {
      const std::shared_ptr<rt::Marker> start = queue_->mark(true);
      if (graph) queue_->replay(*graph);
      for (int i = 0; !graph && i < repeats; ++i) queue_->launch(launch_);
      const std::shared_ptr<rt::Marker> end = queue_->mark(true);
      end->wait();
      const double us = 1e6 * end->seconds_since(*start) / repeats;
      samples.push_back(us > 0 ? us : latest_us_);
    }
    std::sort(samples.begin(), samples.end());
    const double median = samples[kSamples / 2];
    return {median, samples[0], int64_t{kSamples} * repeats, {{label_, 1, median}}};
  }

 private:
  rt::LaunchArg upload(const RawBuffer& buffer) {
    const size_t bytes = buffer.size_in_bytes();
    memories_.push_back(context_.pool().take(static_cast<int64_t>(bytes)));
    const rt::Address address{memories_.back().get()};
    queue_->copy({address, rt::Address::of_host(buffer.host()), bytes});
    return {.buffer = address};
  }

  rt::Context& context_;
  const std::vector<Argument>& signature_;
  std::string label_;
  int block_[3] = {};
  std::unique_ptr<rt::Module> module_;
  std::unique_ptr<rt::Kernel> kernel_;
  std::vector<rt::MemoryPool::Block> memories_;
  std::unique_ptr<rt::Queue> queue_;
  std::vector<rt::LaunchArg> args_;
  rt::Launch launch_;
  double latest_us_ = 0;
};

}  // namespace

std::unique_ptr<Runner> kernel_runner(const Candidate& candidate, Backend backend,
                                      const std::vector<Argument>& signature) {
  return std::make_unique<KernelRunner>(candidate, backend, signature);
}

}  // namespace bromide::tune::wire
