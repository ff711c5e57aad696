// Recording for bromide/trace.h.
#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "runtime/context.h"

namespace bromide::rt {

inline constinit std::atomic<bool> tracing{false};
inline bool is_tracing() { return tracing.load(std::memory_order_relaxed); }

/// Passes work on to `queue`, between timed markers.
std::unique_ptr<Queue> make_traced(Queue& queue, const DeviceInfo& device, QueueRole role);

/// Its lifetime shows on the thread's track.
class TraceSpan {
 public:
  explicit TraceSpan(std::string_view name) : name_(name), start_ns_(is_tracing() ? now_ns() : 0) {}
  TraceSpan(const TraceSpan&) = delete;
  ~TraceSpan();

 private:
  std::string_view name_;
  int64_t start_ns_;
};

}  // namespace bromide::rt
