// The completion of asynchronous work.
#pragma once

#include <memory>
#include <utility>

namespace bromide {

namespace rt {
class Marker;
}

/// Copies refer to the same work. Dropping an Event neither cancels the work nor waits for it.
class Event {
 public:
  /// An event that is already complete.
  Event() = default;
  explicit Event(std::shared_ptr<rt::Marker> marker) : marker_(std::move(marker)) {}

  /// Both throw RuntimeError if the work failed.
  void wait() const;
  bool done() const;

 private:
  std::shared_ptr<rt::Marker> marker_;
};

}  // namespace bromide
