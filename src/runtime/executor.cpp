#include "runtime/executor.h"

#include "runtime/background.h"
#include "runtime/benchmark.h"
#include "runtime/call.h"

namespace bromide::rt {

class Executor::Lease {
 public:
  explicit Lease(Executor& executor) : executor_(executor) {
    if (executor.target_.backend != Backend::Cpu) drain_before_exit();
    const std::lock_guard lock(executor.mutex_);
    if (executor.idle_.empty()) {
      call_ = std::make_unique<Call>(executor);
      executor.idle_.reserve(executor.idle_.capacity() + 1);  // Returning it must not fail.
    } else {
      call_ = std::move(executor.idle_.back());
      executor.idle_.pop_back();
    }
  }
  Lease(const Lease&) = delete;
  ~Lease() {
    call_->release();
    const std::lock_guard lock(executor_.mutex_);
    executor_.idle_.push_back(std::move(call_));
  }

  Call& call() { return *call_; }

 private:
  Executor& executor_;
  std::unique_ptr<Call> call_;
};

Executor::Executor(const Bundle& bundle, const BundleTarget& target, Constants& constants,
                   Notify notify)
    : bundle_(bundle),
      target_(target),
      constants_(constants),
      host_(Context::of(Backend::Cpu)),
      device_(Context::of(target.backend)),
      library_(target, std::move(notify)) {}

Executor::~Executor() { device_.finish_quietly(); }

Event Executor::call(CallArguments arguments, Mode mode) {
  Lease lease(*this);
  Call& call = lease.call();
  call.bind(arguments);
  launches_.store(static_cast<int>(call.binding().launches.size()), std::memory_order_relaxed);
  call.bring_in();
  if (mode == Mode::Profiled) {
    std::vector<KernelTime> times = run_timing_each_step(call);
    const std::lock_guard lock(mutex_);
    kernel_times_ = std::move(times);
  } else {
    call.run(device_.queue());
  }
  call.bring_out(mode != Mode::Asynchronous);

  if (library_.has_unsaved_binaries()) {
    device_.finish();
    library_.save_binaries();
  }
  return mode == Mode::Asynchronous && target_.backend != Backend::Cpu ? device_.event() : Event();
}

BenchmarkResult Executor::benchmark(CallArguments arguments, double seconds) {
  call(arguments, Mode::Blocking);
  Lease lease(*this);
  Call& call = lease.call();
  call.bind(arguments);
  call.bring_in();
  BenchmarkResult result = run_benchmark(call, seconds);
  call.run(device_.queue());
  call.bring_out(true);
  return result;
}

Address Executor::constant(int index, Place place) {
  return place == Place::Host ? Address::of_host(constants_.on_host(index))
                              : constants_.on_device(index, device_);
}

std::vector<KernelTime> Executor::kernel_times() {
  const std::lock_guard lock(mutex_);
  return kernel_times_;
}

}  // namespace bromide::rt
