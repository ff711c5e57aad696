#include "runtime/call_job.h"

#include <bromide/error.h>

#include "runtime/dispatcher.h"

namespace bromide::rt {
namespace {

/// More would only hold memory, as the lanes are full.
constexpr int kMostFlows = 8;

}  // namespace

Starvation::~Starvation() {
  --device_.starving;
  wake_dispatcher();
}

void CallJob::start(CallArguments arguments, const std::vector<Event>& after) {
  if (!call_) call_ = executor_.lease();
  call_->bind(arguments, manner_, true);
  end_call();
  reset();
  phase_ = Phase::Waiting;
  arguments_.clear();
  expect_views(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    const RawBuffer* buffer = arguments[i].buffer();
    const bool writes = executor_.bundle().arguments[i].kind == ArgumentInfo::Kind::Output;
    arguments_.push_back(buffer == nullptr ? arguments[i]
                                           : add_view(*buffer, writes ? Claim::Write : Claim::Read,
                                                      !manner_.in_stream));
  }
  ClaimingJob::start(after);
}

void CallJob::end_call() {
  if (manner_.in_stream && call_) return call_->release();
  call_.reset();
}

bool CallJob::begin(Turn& turn) {
  Context& device = executor_.context(Place::Device);
  const uint64_t ended = device.flows_ended;
  if (starvation_ ? !starvation_->may_try_again() : device.starving > 0) return false;
  if (device.flows >= kMostFlows) return false;
  if (!call_) call_ = executor_.lease();
  const WithinCall within;
  call_->bind(arguments_, manner_, true);
  if (!call_->starts_at_once()) {
    if (turn.role == Turn::Role::Submitter) {
      end_call();
      return false;
    }
    turn.expect_delay();
    if (call_->works_in_place()) call_->bind(arguments_, manner_);
  }
  try {
    phase_ = call_->choose() ? Phase::Flowing : Phase::Queued;
    phase_ == Phase::Flowing ? static_cast<void>(call_->start_flow()) : call_->bring_in();
  } catch (const OutOfMemory&) {
    phase_ = Phase::Waiting;
    end_call();
    if (Starvation::is_hopeless(device, ended)) throw;
    if (!starvation_) starvation_.emplace(device);
    starvation_->tried_at = ended;
    return false;
  }
  starvation_.reset();
  if (phase_ == Phase::Flowing) return true;

  call_->run(device.queue());
  call_->bring_out(false);
  end_call();
  ticket_ = device.ticket();
  device.queue().mark_again(end_);
  drop_claims();
  reach(Stage::Queued);
  return true;
}

Progress CallJob::advance(Turn& turn) {
  if (phase_ == Phase::Waiting && !begin(turn)) return Progress::Blocked;
  if (phase_ == Phase::Queued) {
    if (!end_->reached()) return Progress::Polling;
    executor_.context(Place::Device).note_finished(ticket_);
  } else {
    const Progress progress = call_->flow().advance(turn);
    if (progress != Progress::Done) return progress;
    const WithinCall within;
    call_->end_flow();
  }
  executor_.save_binaries();
  return Progress::Done;
}

void CallJob::let_go() noexcept {
  starvation_.reset();
  end_call();
  ClaimingJob::let_go();
  if (!manner_.in_stream) owner_.reset();
}

}  // namespace bromide::rt
