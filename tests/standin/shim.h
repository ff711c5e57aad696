// What NVRTC gives CUDA C without any #include, for the CPU. __CUDA_ARCH__ stays undefined.
#pragma once

using size_t = decltype(sizeof 0);

#include "abi.h"

#define STANDIN_EXPORT extern "C" __attribute__((visibility("default")))
#define STANDIN_UNCHECKED __attribute__((no_sanitize("thread", "alignment")))

#define __global__
#define __device__
#define __host__
#define __constant__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

extern "C" {
standin::Block standin_state;
}
STANDIN_EXPORT standin::Block* standin_block() { return &standin_state; }

asm(".globl shared_memory\n.hidden shared_memory\n.set shared_memory, standin_state + 1024");
static_assert(__builtin_offsetof(standin::Block, shared) == 1024);

#define threadIdx (standin_state.thread)
#define blockIdx (standin_state.block)
#define blockDim (standin_state.block_size)
#define gridDim (standin_state.grid_size)
constexpr int warpSize = standin::kWarpSize;

// ---- Calling kernels ----

namespace standin {

template <typename Function>
struct Signature;

template <typename... Args>
struct Signature<void(Args...)> {
  static constexpr int kCount = sizeof...(Args);
  static constexpr unsigned kBytes[] = {sizeof(Args)..., 0};

  // Braces evaluate their elements in order, unlike a call's parentheses.
  Signature(void (*kernel)(Args...), Args... args) { kernel(args...); }
  template <void (*kernel)(Args...)>
  STANDIN_UNCHECKED static void call(void** parameters) {
    Signature{kernel, *static_cast<Args*>(*parameters++)...};
  }
};

}  // namespace standin

#define STANDIN_KERNEL(name, threads)                            \
  STANDIN_EXPORT const standin::Kernel standin_kernel_##name = { \
      standin::Signature<decltype(name)>::call<name>, threads,   \
      standin::Signature<decltype(name)>::kCount, standin::Signature<decltype(name)>::kBytes};

// ---- The calls that the sanitizers insert ----

#define STANDIN_HOOK(name, bytes, is_write)             \
  STANDIN_UNCHECKED void __tsan_##name(void* address) { \
    standin_state.access(address, bytes, is_write);     \
  }
#define STANDIN_HOOKS(bytes)                        \
  STANDIN_HOOK(read##bytes, bytes, false)           \
  STANDIN_HOOK(write##bytes, bytes, true)           \
  STANDIN_HOOK(unaligned_read##bytes, bytes, false) \
  STANDIN_HOOK(unaligned_write##bytes, bytes, true)

extern "C" {
STANDIN_HOOKS(1)
STANDIN_HOOKS(2)
STANDIN_HOOKS(4)
STANDIN_HOOKS(8)
STANDIN_HOOKS(16)
STANDIN_UNCHECKED void __tsan_read_range(void* address, long bytes) {
  standin_state.access(address, bytes, false);
}
STANDIN_UNCHECKED void __tsan_write_range(void* address, long bytes) {
  standin_state.access(address, bytes, true);
}
STANDIN_UNCHECKED void __tsan_init() {}
STANDIN_UNCHECKED void __tsan_func_entry(void*) {}
STANDIN_UNCHECKED void __tsan_func_exit(void*) {}
STANDIN_UNCHECKED void __ubsan_handle_type_mismatch_v1(void*, void*) {
  standin_state.fault(716, "a misaligned access");
}
}

// ---- Barriers and warps ----

#define __syncthreads() ((void)standin_state.barrier(__COUNTER__, false))
#define __syncthreads_count(vote) standin_state.barrier(__COUNTER__, vote)
#define __syncthreads_or(vote) (standin_state.barrier(__COUNTER__, vote) != 0)
#define __syncthreads_and(vote) (standin_state.barrier(__COUNTER__, !(vote)) == 0)
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __trap() { standin_state.fault(719, "a trap"); }

namespace standin {

template <typename To, typename From>
inline To bits_as(From value) {
  To result{};
  __builtin_memcpy(&result, &value, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return result;
}

inline int lane() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % kWarpSize;
}

/// A source outside the lane's own segment gives its own value; an absent one gives garbage.
template <typename T>
inline T shuffle(unsigned mask, T value, int source, int width) {
  Word values[kWarpSize];
  const unsigned present = standin_state.exchange(mask, bits_as<Word>(value), values, false);
  if (source < 0 || source / width != lane() / width) return value;
  return bits_as<T>((present >> source & 1) != 0 ? values[source] : 0x7FF5A5A57FA5A5A5);
}

}  // namespace standin

inline void __syncwarp(unsigned mask = ~0U) {
  standin::Word values[warpSize];
  standin_state.exchange(mask, 0, values, true);
}
template <typename T>
inline T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  return standin::shuffle(mask, value, standin::lane() / width * width + (lane & (width - 1)),
                          width);
}
template <typename T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
  return standin::shuffle(mask, value, standin::lane() - int(by % warpSize), width);
}
template <typename T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
  return standin::shuffle(mask, value, standin::lane() + int(by % warpSize), width);
}
template <typename T>
inline T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const int source = standin::lane() ^ (bits % warpSize);
  return standin::shuffle(mask, value, source, source < standin::lane() ? warpSize : width);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  standin::Word values[warpSize];
  unsigned votes = standin_state.exchange(mask, vote != 0, values, false);
  for (int lane = 0; lane < warpSize; ++lane) {
    if ((votes >> lane & 1) != 0 && values[lane] == 0) votes &= ~(1U << lane);
  }
  return votes;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

// ---- Atomics: threads take turns, so plain updates are indivisible ----

namespace standin {

template <typename T>
struct Same {
  using Type = T;
};

/// Counts as a read, which cannot race with another atomic.
template <typename T>
STANDIN_UNCHECKED inline T load_for_update(T* address) {
  if (reinterpret_cast<unsigned long>(address) % sizeof(T) != 0) {
    standin_state.fault(716, "a misaligned atomic");
  }
  standin_state.access(address, sizeof(T), false);
  return *address;
}

}  // namespace standin

#define STANDIN_ATOMIC(name, result)                                                   \
  template <typename T>                                                                \
  STANDIN_UNCHECKED inline T name(T* address, typename standin::Same<T>::Type value) { \
    static_assert(sizeof(T) >= 4, "CUDA has no atomic this narrow");                   \
    const T old = standin::load_for_update(address);                                   \
    *address = result;                                                                 \
    return old;                                                                        \
  }
STANDIN_ATOMIC(atomicAdd, old + value)
STANDIN_ATOMIC(atomicSub, old - value)
STANDIN_ATOMIC(atomicExch, value)
STANDIN_ATOMIC(atomicMin, value < old ? value : old)
STANDIN_ATOMIC(atomicMax, value > old ? value : old)
STANDIN_ATOMIC(atomicAnd, (old & value))
STANDIN_ATOMIC(atomicOr, old | value)
STANDIN_ATOMIC(atomicXor, old ^ value)

template <typename T>
STANDIN_UNCHECKED inline T atomicCAS(T* address, typename standin::Same<T>::Type expected,
                                     typename standin::Same<T>::Type value) {
  const T old = standin::load_for_update(address);
  if (old == expected) *address = value;
  return old;
}

#include "matrix_shim.h"

// ---- Arithmetic ----

#define STANDIN_UNARY(name)      \
  float name##f(float) noexcept; \
  double name(double) noexcept;
#define STANDIN_BINARY(name)            \
  float name##f(float, float) noexcept; \
  double name(double, double) noexcept;

// clang-format off
extern "C" {
STANDIN_UNARY(fabs) STANDIN_UNARY(floor) STANDIN_UNARY(ceil) STANDIN_UNARY(rint)
STANDIN_UNARY(nearbyint) STANDIN_UNARY(round) STANDIN_UNARY(trunc) STANDIN_UNARY(sqrt)
STANDIN_UNARY(exp) STANDIN_UNARY(exp2) STANDIN_UNARY(expm1) STANDIN_UNARY(log) STANDIN_UNARY(log2)
STANDIN_UNARY(log1p) STANDIN_UNARY(sin) STANDIN_UNARY(cos) STANDIN_UNARY(tan) STANDIN_UNARY(asin)
STANDIN_UNARY(acos) STANDIN_UNARY(atan) STANDIN_UNARY(sinh) STANDIN_UNARY(cosh) STANDIN_UNARY(tanh)
STANDIN_UNARY(asinh) STANDIN_UNARY(acosh) STANDIN_UNARY(atanh) STANDIN_UNARY(erf)
STANDIN_BINARY(fmin) STANDIN_BINARY(fmax) STANDIN_BINARY(pow) STANDIN_BINARY(atan2)
STANDIN_BINARY(fmod) STANDIN_BINARY(copysign)
float fmaf(float, float, float) noexcept;
double fma(double, double, double) noexcept;
int printf(const char*, ...);
void* memcpy(void*, const void*, decltype(sizeof 0)) noexcept;
}
// clang-format on

#define STANDIN_MIN_MAX(T)                         \
  inline T min(T a, T b) { return b < a ? b : a; } \
  inline T max(T a, T b) { return a < b ? b : a; }
STANDIN_MIN_MAX(int)
STANDIN_MIN_MAX(unsigned)
STANDIN_MIN_MAX(long)
STANDIN_MIN_MAX(unsigned long)
STANDIN_MIN_MAX(long long)
STANDIN_MIN_MAX(unsigned long long)
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

#define abs(x) __builtin_abs(x)
#define llabs(x) __builtin_llabs(x)
#define isnan(x) (__builtin_isnan(x) != 0)
#define isinf(x) (__builtin_isinf(x) != 0)
#define __expf(x) expf(x)
#define __logf(x) logf(x)
#define __powf(x, y) powf(x, y)
#define __ldg(address) (*(address))

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }

inline int __float_as_int(float x) { return standin::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return standin::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return standin::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return standin::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return standin::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return standin::bits_as<double>(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int a, int b) { return static_cast<long long>(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return standin::Word{a} * b >> 32; }
inline standin::Word __brevll(standin::Word x) {
  standin::Word reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed = reversed << 1 | (x >> bit & 1);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
