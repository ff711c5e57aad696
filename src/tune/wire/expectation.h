// What one output must hold after a run.
#pragma once

#include <bromide/raw_buffer.h>

#include <optional>
#include <string>

namespace bromide::tune::wire {

class Expectation {
 public:
  /// `expected` is dense, and so must be the buffers that are compared with it.
  Expectation(RawBuffer expected, double tolerance, int64_t steps);

  /// A buffer in which no element would pass.
  RawBuffer poison() const;
  /// How the first wrong element differs, if there is one.
  std::optional<std::string> difference(const RawBuffer& actual) const;

 private:
  size_t first_wrong(const char* actual, size_t begin, size_t end) const;

  RawBuffer expected_;
  double tolerance_, typical_ = 0;
  uint64_t steps_;
};

}  // namespace bromide::tune::wire
