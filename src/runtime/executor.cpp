#include "runtime/executor.h"

#include <bromide/error.h>

#include "runtime/background.h"
#include "runtime/benchmark.h"
#include "runtime/call_job.h"
#include "runtime/dispatcher.h"

namespace bromide::rt {
namespace {

/// Pinning memory takes about as long as this many plain copies of it.
constexpr int kCallsBeforePinning = 6;

}  // namespace

Executor::Executor(const Bundle& bundle, const BundleTarget& target, Constants& constants,
                   std::weak_ptr<void> owner, Notify notify)
    : bundle_(bundle),
      target_(target),
      constants_(constants),
      owner_(std::move(owner)),
      host_(Context::of(Backend::Cpu)),
      device_(Context::of(target.backend)),
      library_(target, std::move(notify)) {
  for (const Plan& plan : target.plans) can_cut_ = can_cut_ || !plan.cuts.empty();
}

Executor::~Executor() {
  // Kernels in a caller's stream may still be reading the constants.
  if (uses_scratch_) device_.stream_scratch().release();
  device_.finish_quietly();
}

Executor::Lease Executor::lease() {
  if (target_.backend != Backend::Cpu) drain_before_exit();
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(++calls_);  // Returning it must not fail.
    return Lease(new Call(*this));
  }
  Lease call(idle_.back().release());
  idle_.pop_back();
  return call;
}

void Executor::Return::operator()(Call* call) const {
  call->release();
  Executor& executor = call->executor();
  const std::lock_guard lock(executor.mutex_);
  executor.idle_.emplace_back(call);
}

bool Executor::is_claimed(CallArguments arguments) const {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const RawBuffer* buffer = arguments[i].buffer();
    if (buffer != nullptr &&
        rt::is_claimed(*buffer, bundle_.arguments[i].kind == ArgumentInfo::Kind::Output))
      return true;
  }
  return false;
}

/// The arguments have not been checked yet.
void Executor::wait_for_claims(CallArguments arguments) const {
  for (size_t i = 0; i < std::min(arguments.size(), bundle_.arguments.size()); ++i) {
    const RawBuffer* buffer = arguments[i].buffer();
    if (buffer == nullptr || !buffer->defined()) continue;
    rt::wait_for_claims(*buffer, bundle_.arguments[i].kind == ArgumentInfo::Kind::Output);
  }
}

void Executor::run_blocking(Call& call, const Manner& manner) {
  if (call.choose()) {
    call.start_flow().run();
    return call.end_flow();
  }
  call.bring_in();
  if (manner.profiles) {
    std::vector<KernelTime> times = run_timing_each_step(call);
    const std::lock_guard lock(mutex_);
    kernel_times_ = std::move(times);
  } else {
    call.run(device_.queue());
  }
  call.bring_out(true);
}

void Executor::call(CallArguments arguments, const Manner& manner) {
  wait_for_claims(arguments);
  for (std::optional<Starvation> starvation;;) {
    const uint64_t ended = device_.flows_ended;
    Lease call = lease();
    try {
      const WithinCall within;
      call->bind(arguments, manner);
      if (call->has_lanes() && !manner.profiles) break;
      run_blocking(*call, manner);
      return save_binaries();
    } catch (const OutOfMemory&) {
      const bool has_started = call->has_started();
      call.reset();
      if (has_started || Starvation::is_hopeless(device_, ended)) throw;
    }
    if (!starvation) starvation.emplace(device_);
    starvation->tried_at = ended;
    sleep_until([&] { return starvation->may_try_again(); });
  }
  // Its lanes need threads.
  const auto job =
      std::make_shared<CallJob>(*this, Manner{.asynchronous = true, .delivers = manner.delivers});
  job->start(arguments, {});
  job->wait();
}

Event Executor::call_async(CallArguments arguments, const CallOptions& options, bool profiles) {
  if (options.queue) return call_in_queue(arguments, options);
  if (profiles) {
    for (const Event& event : options.after) event.wait();
    call(arguments, {.profiles = true});
    return {};
  }
  const Manner manner{.asynchronous = true};
  Lease call = lease();
  call->bind(arguments, manner, true);
  const auto comes_first = [this](const Event& event) {
    return !event.marker() || event.marker()->precedes_queue_of(device_);
  };
  if (std::all_of(options.after.begin(), options.after.end(), comes_first) && call->is_resident() &&
      !is_claimed(arguments) && call->starts_at_once()) {
    const WithinCall within;
    if (!call->choose()) {
      call->bring_in();
      call->run(device_.queue());
      call->bring_out(false);
      save_binaries();
      return Event(device_.end_of_queue());
    }
  }
  call.reset();
  const auto job = std::make_shared<CallJob>(*this, manner);
  job->start(arguments, options.after);
  return Event(job);
}

/// The main queue and the caller's wait for each other, since the arena and the mirrors go by the
/// order of the main one.
Event Executor::call_in_queue(CallArguments arguments, const CallOptions& options) {
  const std::unique_ptr<Queue> theirs = device_.device().borrow_queue(*options.queue);
  if (theirs->capture()) {
    throw RuntimeError("call_async cannot be captured in a graph; use Program::enqueue");
  }
  Queue& ours = device_.queue();
  for (const Event& event : options.after) {
    if (event.marker() && !event.marker()->precedes_queue_of(device_)) event.wait();
  }
  wait_for_claims(arguments);
  Lease call = lease();
  call->bind(arguments, {.asynchronous = true}, true);
  if (call->is_resident() && !call->works_in_place()) {
    const WithinCall within;
    if (!call->choose()) {
      const bool repacks = call->repacks_on_device();
      if (repacks) ours.wait_for(*theirs->mark());
      call->bring_in();
      theirs->wait_for(*ours.mark());
      try {
        call->run(*theirs);
      } catch (const Error&) {
        theirs->finish();
        throw;
      }
      ours.wait_for(*theirs->mark());
      call->bring_out(false);
      if (repacks) theirs->wait_for(*ours.mark());
      save_binaries();
      return Event(device_.end_of_queue());
    }
  }
  // The host has a part in it, which cannot be queued.
  call.reset();
  theirs->finish();
  this->call(arguments, {});
  device_.finish();
  return {};
}

void Executor::prepare(CallArguments arguments) {
  // The second call records the graphs.
  const int calls = device_.device().has_graphs() ? 2 : 1;
  size_t bytes = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const RawBuffer* buffer = arguments[i].buffer()) bytes += buffer->size_in_bytes();
  }
  if (bytes >= static_cast<size_t>(Staging::kChunkBytes) && !device_.info().shares_host_memory &&
      target_.backend != Backend::Cpu) {
    device_.staging().open();
    for (int i = 0; i < calls && can_cut_; ++i) call(arguments, {.delivers = true});
  }
  for (int i = 0; i < calls; ++i) call(arguments, {});
  device_.finish();
}

BenchmarkResult Executor::benchmark(CallArguments arguments, double seconds) {
  call(arguments, {});
  const Lease call = lease();
  const WithinCall within;
  const Manner manner{.profiles = true};
  call->bind(arguments, manner);
  const bool has_lanes = call->has_lanes();
  if (call->choose()) {
    // Its data cannot stay on the device, so the copies count.
    call->release();
    return time_calls([&] { this->call(arguments, {}); }, seconds);
  }
  call->bring_in();
  BenchmarkResult result = run_benchmark(*call, seconds);
  call->run(device_.queue());
  call->bring_out(true);
  if (!has_lanes) return result;
  call->release();
  BenchmarkResult overlapped = time_calls([&] { this->call(arguments, {}); }, seconds / 2);
  overlapped.kernels = std::move(result.kernels);
  return overlapped;
}

Address Executor::constant(int index, Place place) {
  return place == Place::Host ? Address::of_host(constants_.on_host(index))
                              : constants_.on_device(index, device_);
}

bool Executor::pinning_pays(const Manner& manner) {
  return manner.in_stream || mixed_calls_ >= kCallsBeforePinning ||
         ++mixed_calls_ > kCallsBeforePinning;
}

void Executor::save_binaries() {
  if (!library_.has_unsaved_binaries()) return;
  hand_over_polling();
  device_.finish();
  library_.save_binaries();
}

std::vector<KernelTime> Executor::kernel_times() {
  const std::lock_guard lock(mutex_);
  return kernel_times_;
}

}  // namespace bromide::rt
