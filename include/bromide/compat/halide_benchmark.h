// Timing a piece of code. To time work on a GPU, end it with the output's `device_sync()`.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>

namespace Halide::Tools {

using BenchmarkClock = std::chrono::steady_clock;

inline BenchmarkClock::time_point benchmark_now() { return BenchmarkClock::now(); }
inline double benchmark_duration_seconds(BenchmarkClock::time_point start,
                                         BenchmarkClock::time_point end) {
  return std::chrono::duration<double>(end - start).count();
}

/// Seconds for one call, from the fastest of `samples` batches of `iterations` calls.
inline double benchmark(uint64_t samples, uint64_t iterations, const std::function<void()>& work) {
  double best = std::numeric_limits<double>::infinity();
  for (uint64_t sample = 0; sample < samples; ++sample) {
    const auto start = benchmark_now();
    for (uint64_t i = 0; i < iterations; ++i) work();
    best = std::min(best, benchmark_duration_seconds(start, benchmark_now()));
  }
  return best / static_cast<double>(iterations);
}

struct BenchmarkConfig {
  double min_time = 0.1, max_time = 0.4;  // seconds in all
  /// Sampling ends early once a batch comes this close to the best.
  double accuracy = 0.03;
};

struct BenchmarkResult {
  double wall_time = 0;  // seconds for one call
  uint64_t samples = 0, iterations = 0;
  double accuracy = 0;
  operator double() const { return wall_time; }
};

/// Chooses the batches by itself.
inline BenchmarkResult benchmark(const std::function<void()>& work,
                                 const BenchmarkConfig& config = {}) {
  constexpr uint64_t kFewestSamples = 3;
  work();
  const double once = std::max(benchmark(1, 1, work), 1e-8);
  const auto batch = static_cast<uint64_t>(std::max(1.0, config.min_time / 10 / once));
  BenchmarkResult result;
  result.wall_time = std::numeric_limits<double>::infinity();
  for (const auto start = benchmark_now();;) {
    const double time = benchmark(1, batch, work);
    result.accuracy = std::max(time, result.wall_time) / std::min(time, result.wall_time) - 1;
    result.wall_time = std::min(result.wall_time, time);
    result.iterations += batch;
    const double spent = benchmark_duration_seconds(start, benchmark_now());
    const bool settled = spent >= config.min_time && result.accuracy <= config.accuracy;
    if (++result.samples >= kFewestSamples && (settled || spent >= config.max_time)) return result;
  }
}

}  // namespace Halide::Tools
