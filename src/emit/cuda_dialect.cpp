#include "emit/dialect.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

using ir::Op;

constexpr std::string_view kPrelude = R"(typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
#define HELPER static __device__ __forceinline__
#define VECTOR2(T) struct __align__(2 * sizeof(T)) T##x2 { T s0, s1; };
#define VECTOR4(T) struct __align__(4 * sizeof(T)) T##x4 { T s0, s1, s2, s3; };
VECTOR2(i32) VECTOR2(u32) VECTOR2(f32) VECTOR2(i64) VECTOR2(u64) VECTOR2(f64)
VECTOR4(i32) VECTOR4(u32) VECTOR4(f32)
extern __shared__ __align__(1024) unsigned char shared_memory[];

#ifdef __CUDA_ARCH__
#define APPROXIMATE(name, instruction, exact) \
  HELPER f32 name(f32 a) { f32 r; asm(instruction " %0, %1;" : "=f"(r) : "f"(a)); return r; }
HELPER f32 relaxed_div(f32 a, f32 b) {
  f32 r;
  asm("div.full.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b));
  return r;
}
#else
#define APPROXIMATE(name, instruction, exact) HELPER f32 name(f32 a) { return exact; }
HELPER f32 relaxed_div(f32 a, f32 b) { return a / b; }
#endif
APPROXIMATE(fast_exp2, "ex2.approx.ftz.f32", exp2f(a))
APPROXIMATE(fast_log2, "lg2.approx.ftz.f32", log2f(a))
APPROXIMATE(fast_inverse, "rcp.approx.ftz.f32", 1.0f / a)
APPROXIMATE(fast_inverse_sqrt, "rsqrt.approx.ftz.f32", 1.0f / sqrtf(a))
)";

std::string math_function(std::string_view name, bool wide) {
  return concat(name, wide ? "" : "f");
}

std::string_view fast_math(Op op) {
  switch (op) {
    case Op::Div: return "relaxed_div($a, $b)";
    case Op::FastExp: return "fast_exp2($a * 1.44269504f)";
    case Op::FastLog: return "(fast_log2($a) * 0.693147181f)";
    case Op::FastInverse: return "fast_inverse($a)";
    case Op::FastInverseSqrt: return "fast_inverse_sqrt($a)";
    default: return "";
  }
}

std::string_view bit_count(Op op, bool wide) {
  if (op == Op::Popcount) return wide ? "__popcll($a)" : "__popc($a)";
  return wide ? "__clzll((i64)$a)" : "__clz((i32)$a)";
}

std::string atomic(Op op, Type type) {
  if (type.bits() < 32 || (type.is_float() && op != Op::Add)) return "";
  switch (op) {
    case Op::Add: return type == Int(64) ? "atomicAdd((u64*)$a, (u64)$b);" : "atomicAdd($a, $b);";
    case Op::Min: return "atomicMin($a, $b);";
    case Op::Max: return "atomicMax($a, $b);";
    case Op::BitAnd: return type.bits() == 32 ? "atomicAnd($a, $b);" : "";
    case Op::BitOr: return type.bits() == 32 ? "atomicOr($a, $b);" : "";
    case Op::BitXor: return type.bits() == 32 ? "atomicXor($a, $b);" : "";
    default: return "";
  }
}

std::string_view compare_and_swap(bool /*wide*/) { return "atomicCAS($a, $b, $c)"; }

}  // namespace

const Dialect& cuda_dialect() {
  static const Dialect dialect{
      .id = ir::Dialect::Cuda,
      .prelude = kPrelude,
      .restrict_keyword = "__restrict__",
      .barrier = "__syncthreads();",
      .positions = {"(i32)threadIdx.x", "(i32)blockIdx.x", "(i32)blockIdx.y", "(i32)blockIdx.z"},
      .unroll_pragma = "#pragma unroll",
      .printf = "printf",
      .long_suffix = "ll",
      .math_function = math_function,
      .fast_math = fast_math,
      .bit_count = bit_count,
      .reinterpret_body = "union { decltype(a) from; $T to; } bits = {a}; return bits.to;",
      .atomic = atomic,
      .compare_and_swap = compare_and_swap,
  };
  return dialect;
}

}  // namespace bromide::emit
