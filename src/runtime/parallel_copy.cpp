#include "runtime/parallel_copy.h"

#include <algorithm>
#include <cstring>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "runtime/trace.h"

namespace bromide::rt {
namespace {

constexpr int64_t kPartBytes = 64 << 10, kLongRun = 1024;

/// The C library does this only for copies larger than the cache, which a thread's share is not.
void stream_run(char* to, const char* from, size_t bytes) {
  size_t at = 0;
#ifdef __SSE2__
  constexpr size_t kCacheLine = 64;
  at = -reinterpret_cast<uintptr_t>(to) % kCacheLine;
  std::memcpy(to, from, at);
  for (const size_t end = at + (bytes - at) / kCacheLine * kCacheLine; at < end;
       at += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
  }
  _mm_sfence();
#endif
  std::memcpy(to + at, from + at, bytes - at);
}

void stream_nest(const CopyLoops& loops, int depth, char* to, const char* from) {
  if (depth == 0) return stream_run(to, from, static_cast<size_t>(loops.run_bytes));
  const CopyLoops::Loop& loop = loops.loops[depth - 1];
  for (int64_t i = 0; i < loop.count; ++i)
    stream_nest(loops, depth - 1, to + i * loop.to_step, from + i * loop.from_step);
}

}  // namespace

void ParallelCopy::start(char* to, const char* from, const char* name) {
  to_ = to;
  from_ = from;
  name_ = name;
  parts_ = std::max<int64_t>(loops_.bytes() / kPartBytes, 1);
  // The outermost with enough for even shares, or else the longest.
  level_ = -1;
  int64_t longest = loops_.run_bytes;
  for (int level = 0; level < loops_.depth; ++level) {
    if (loops_.loops[level].count < std::min(longest, 4 * parts_)) continue;
    level_ = level;
    longest = loops_.loops[level].count;
  }
  parts_ = std::min(parts_, longest);
  self_ = this;
  post(copy_parts, &self_, parts_);
}

void ParallelCopy::copy_parts(void* const* args, int64_t begin, int64_t end, void* /*scratch*/) {
  const auto& copy = *static_cast<const ParallelCopy*>(args[0]);
  const TraceSpan span(copy.name_);
  CopyLoops share = copy.loops_;
  CopyLoops::Loop run{share.run_bytes, 1, 1};
  CopyLoops::Loop& loop = copy.level_ < 0 ? run : share.loops[copy.level_];
  const int64_t first = loop.count * begin / copy.parts_;
  loop.count = loop.count * end / copy.parts_ - first;
  share.run_bytes = run.count;
  char* to = copy.to_ + first * loop.to_step;
  const char* from = copy.from_ + first * loop.from_step;
  if (share.run_bytes >= kLongRun) return stream_nest(share, share.depth, to, from);
  copy_on_host(share, to, from);
}

}  // namespace bromide::rt
