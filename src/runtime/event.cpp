#include <bromide/error.h>
#include <bromide/event.h>

#include "runtime/dispatcher.h"

namespace bromide {
namespace {

using rt::Progress;

/// Follows some events, and then calls back if it has anything to call.
class CallbackJob final : public rt::Job {
 public:
  Event event;
  std::function<void(const Event&)> callback;

 private:
  Progress advance(rt::Turn& turn) override {
    if (!callback) return Progress::Done;
    if (turn.role == rt::Turn::Role::Submitter || std::exchange(called_, true))
      return Progress::Blocked;
    turn.work([this] { callback(event); });
    return Progress::Done;
  }
  void let_go() noexcept override {
    callback = nullptr;
    event = {};
  }
  bool runs_after_failure() const override { return true; }

  bool called_ = false;
};

}  // namespace

void Event::wait() const {
  if (!marker_) return;
  const rt::Waiting waiting;
  marker_->wait();
}

bool Event::done() const { return !marker_ || marker_->reached(); }

Event Event::then(std::function<void(const Event&)> callback) const {
  const auto job = std::make_shared<CallbackJob>();
  job->event = *this;
  job->callback = std::move(callback);
  job->follow(marker_, rt::Job::Need::Result);
  job->submit();
  return Event(job);
}

Event when_all(const std::vector<Event>& events) {
  const auto job = std::make_shared<CallbackJob>();
  for (const Event& event : events) job->follow(event.marker(), rt::Job::Need::Result);
  job->submit();
  return Event(job);
}

Signal::Signal() : job_(std::make_shared<rt::SignalJob>()) {}

Signal::~Signal() {
  if (job_ && !job_->has_reached(rt::Job::Stage::Done))
    fail("a Signal was destroyed before it was completed");
}

Event Signal::event() const { return Event(job_); }

void Signal::complete() const {
  if (job_) job_->complete(nullptr);
}

void Signal::fail(const std::string& message) const {
  auto failure = std::make_shared<rt::Failure>();
  failure->message = message;
  if (job_) job_->complete(std::move(failure));
}

}  // namespace bromide
