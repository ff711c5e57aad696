// CUDA kernels that are launched while those that they follow wind down, and wait for them
// themselves. It needs sm_90. Letting them start any earlier crowds their blocks onto the
// multiprocessors that happen to be free, which costs more than it saves.
#pragma once

namespace bromide::emit {

/// A compiler may move loads through `const __restrict__` pointers across any asm statement, but
/// not across a return that it cannot rule out.
inline constexpr const char* kChainedStart = "if (!await_earlier_kernels()) return;";

/// The empty kernel tells the runtime that all the unit's kernels are chained.
inline constexpr const char* kChainingHelpers =
    R"(#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
extern "C" __global__ void bromide_chained() {}
#endif
HELPER bool await_earlier_kernels() {
  u32 processor = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; mov.u32 %0, %%smid;" : "=r"(processor) :: "memory");
#endif
  return processor != ~0u;
}
)";

}  // namespace bromide::emit
