#pragma once

#include <time.h>

#include <atomic>
#include <cstdint>

namespace bromide::rt {

inline int64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

/// A sum of times that any thread may add to.
class TimeTotal {
 public:
  /// Adds its own lifetime.
  class Scope {
   public:
    explicit Scope(TimeTotal& total) : total_(total) {}
    Scope(const Scope&) = delete;
    ~Scope() { total_.add(now_ns() - start_); }

   private:
    TimeTotal& total_;
    int64_t start_ = now_ns();
  };

  void add(int64_t ns) { ns_.fetch_add(ns, std::memory_order_relaxed); }
  double ms() const { return static_cast<double>(ns_.load(std::memory_order_relaxed)) / 1e6; }

 private:
  std::atomic<int64_t> ns_{0};
};

}  // namespace bromide::rt
