#include "emit/chaining.h"

#include "support/text.h"

namespace bromide::emit {
namespace {

// Less is one wait for memory anyway, and more would push the kernel's other data out of the cache.
constexpr int64_t kFewestBytesToFetch = 16 << 10, kMostBytesToFetch = 12 << 20;

// A compiler may move loads through `const __restrict__` pointers across any asm statement, but
// not across a return that it cannot rule out.
constexpr const char* kHelpers = R"(#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
extern "C" __global__ void bromide_chained() {}
#endif
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
HELPER bool await_earlier_kernels() {
  u32 processor;
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents; mov.u32 %0, %%smid;"
               : "=r"(processor) :: "memory");
  return processor != ~0u;
}
HELPER void fetch_into_cache(const void* start, u32 bytes) {
  const u32 block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  const u32 blocks = min(gridDim.x * gridDim.y * gridDim.z, 128u);
  const u32 share = (bytes / blocks + 128) & ~127u;
  if (threadIdx.x != 0 || block >= blocks || block * share >= bytes) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
               :: "l"((const u8*)start + block * share), "r"(min(share, bytes - block * share)));
}
#else
HELPER bool await_earlier_kernels() { return true; }
HELPER void fetch_into_cache(const void*, u32) {}
#endif
)";

}  // namespace

std::vector<std::string> chaining_lines(const Chaining& chaining,
                                        const std::vector<std::string>& names) {
  std::vector<std::string> lines;
  for (size_t i = 0; i < chaining.constant_bytes.size(); ++i) {
    const int64_t bytes = chaining.constant_bytes[i];
    if (bytes >= kFewestBytesToFetch && bytes <= kMostBytesToFetch)
      lines.push_back(concat("fetch_into_cache(", names[i], ", ", bytes / 16 * 16, ");"));
  }
  lines.emplace_back("if (!await_earlier_kernels()) return;");
  return lines;
}

std::string chaining_helpers() { return kHelpers; }

}  // namespace bromide::emit
