#pragma once

#include "runtime/devices/cpu/thread_pool.h"
#include "runtime/strided.h"

namespace bromide::rt {

/// A copy within the host that the CPU's threads share. Long runs bypass the cache, which suits a
/// target that this CPU is not about to read. It must not move between `start` and its end.
class ParallelCopy : public PostedTasks {
 public:
  explicit ParallelCopy(const CopyLoops& loops) : loops_(loops) {}
  /// `name` is for traces.
  void start(char* to, const char* from, const char* name);

 private:
  static void copy_parts(void* const* args, int64_t begin, int64_t end, void* scratch);

  CopyLoops loops_;
  char* to_ = nullptr;
  const char* from_ = nullptr;
  const char* name_ = nullptr;
  /// Each part takes a share of this loop, or of the run if it is -1.
  int level_ = 0;
  int64_t parts_ = 0;
  void* self_ = nullptr;
};

}  // namespace bromide::rt
