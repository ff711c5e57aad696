// Making a thread give up compiling, from another thread.
#pragma once

#include <atomic>

namespace bromide {

/// While one lasts, setting its flag makes this thread's compiling throw CompileError, and ends the
/// programs that it waits for as if they had timed out.
class Cancellable {
 public:
  explicit Cancellable(const std::atomic<bool>& flag);
  ~Cancellable();
  Cancellable(const Cancellable&) = delete;
  Cancellable& operator=(const Cancellable&) = delete;

 private:
  const std::atomic<bool>* outer_;
};

/// How often those who wait should look.
inline constexpr int kCancellationMs = 20;

bool is_cancellable();
bool is_cancelled();

}  // namespace bromide
