// Sharing memory between buffers that are never needed at the same time, and the order that this
// and the flow of data impose on launches.
#pragma once

#include <vector>

#include "runtime/binding.h"

namespace bromide::rt {

/// Gives a block and an offset to each residence of kind Arena, and sizes `binding.blocks`. Throws
/// OutOfMemory for one that exceeds its place's limit.
void place_in_arenas(Binding& binding, ByPlace<int64_t> block_limit, BindingScratch& scratch);

bool share_memory(const Residence& a, const Residence& b);

/// For each launch of a command, the fewest earlier ones that it must follow.
class Dependencies {
 public:
  void compute(const Binding& binding, const Command& command);
  /// Counted from the command's first launch.
  std::span<const int> of(int launch) const {
    return {edges_.data() + starts_[launch], edges_.data() + starts_[launch + 1]};
  }
  bool operator==(const Dependencies& other) const {
    return edges_ == other.edges_ && starts_ == other.starts_;
  }

 private:
  std::vector<int> edges_, starts_;
  std::vector<uint64_t> ancestors_;  // a row of bits for each launch
};

}  // namespace bromide::rt
