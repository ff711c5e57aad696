// The completion of asynchronous work.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace bromide {

namespace rt {
class Marker;
class SignalJob;
}  // namespace rt

/// Copies refer to the same work. Dropping an Event neither cancels the work nor waits for it.
class Event {
 public:
  /// An event that is already complete.
  Event() = default;
  explicit Event(std::shared_ptr<rt::Marker> marker) : marker_(std::move(marker)) {}

  /// Both throw the error of the work if it failed, or of the work that it depended on.
  void wait() const;
  bool done() const;

  /// Calls `callback` with this event, on one of Bromide's threads, once the work has succeeded or
  /// failed. It may make calls and wait. The result ends after it, and fails if either did.
  Event then(std::function<void(const Event&)> callback) const;

  const std::shared_ptr<rt::Marker>& marker() const { return marker_; }

 private:
  std::shared_ptr<rt::Marker> marker_;
};

/// Ends when all have, and fails if one has.
Event when_all(const std::vector<Event>& events);

/// An event that the application completes, so that calls can follow its own work. Only the first
/// completion counts. Destroying it before then fails the event.
class Signal {
 public:
  Signal();
  Signal(Signal&& other) noexcept = default;
  Signal& operator=(Signal other) noexcept {
    job_.swap(other.job_);
    return *this;
  }
  ~Signal();

  Event event() const;
  void complete() const;
  void fail(const std::string& message) const;

 private:
  std::shared_ptr<rt::SignalJob> job_;
};

}  // namespace bromide
