#include "emit/dialect.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

using ir::Op;

constexpr std::string_view kPrelude =
    R"(// These passes turn selects into branches, which keep loops from being vectorised.
#if __GNUC__ >= 12 && !defined(__clang__)
#pragma GCC optimize("no-thread-jumps", "no-tree-pre", "no-code-hoisting", "no-tree-sink")
#endif
typedef _Bool bool;
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
#define HELPER static inline __attribute__((always_inline))
#ifndef KERNEL
#define KERNEL __attribute__((visibility("default")))
#endif

// glibc has vector forms of these.
#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__clang__)
#define VECTORIZED __attribute__((simd("notinbranch"), const))
#else
#define VECTORIZED
#endif
VECTORIZED float expf(float);
VECTORIZED float logf(float);
VECTORIZED float sinf(float);
VECTORIZED float cosf(float);
VECTORIZED float powf(float, float);

// 2^n * p(f), where x / ln 2 = n + f. Inline, so a vector loop keeps its registers.
HELPER f32 fast_exp(f32 x) {
  const f32 t = (x < -88.0f ? -88.0f : x > 89.0f ? 89.0f : x) * 1.44269504f;
  const f32 n = __builtin_floorf(t);
  const f32 f = t - n;
  const f32 p = 1.0f + f * (0.693151363f + f * (0.240164153f + f * (0.0558004471f +
                f * (0.00901668762f + f * 0.00186718286f))));
  const u32 bits = (u32)((i32)(n == n ? n : 0.0f) + 127) << 23;
  f32 scale;
  __builtin_memcpy(&scale, &bits, sizeof scale);
  return p * scale;
}
)";

std::string math_function(std::string_view name, bool wide) {
  const bool vectorized =
      !wide && (name == "exp" || name == "log" || name == "sin" || name == "cos" || name == "pow");
  return concat(vectorized ? "" : "__builtin_", name, wide ? "" : "f");
}

std::string_view fast_math(Op op) { return op == Op::FastExp ? "fast_exp($a)" : ""; }

std::string_view bit_count(Op op, bool wide) {
  if (op == Op::Popcount) return wide ? "__builtin_popcountll($a)" : "__builtin_popcount($a)";
  return wide ? "__builtin_clzll($a)" : "__builtin_clz($a)";
}

std::string atomic(Op op, Type type) {
  const char* name = op == Op::Add      ? "add"
                     : op == Op::BitAnd ? "and"
                     : op == Op::BitOr  ? "or"
                     : op == Op::BitXor ? "xor"
                                        : "";
  if (type.is_float() || *name == '\0') return "";
  return concat("__atomic_fetch_", name, "($a, $b, __ATOMIC_RELAXED);");
}

std::string_view compare_and_swap(bool /*wide*/) {
  return "__sync_val_compare_and_swap($a, $b, $c)";
}

}  // namespace

const Dialect& cpu_dialect() {
  static const Dialect dialect{
      .id = ir::Dialect::Cpu,
      .prelude = kPrelude,
      .restrict_keyword = "restrict",
      .positions = {"0", "task", "0", "0"},
      .printf = "__builtin_printf",
      .long_suffix = "ll",
      .math_function = math_function,
      .fast_math = fast_math,
      .bit_count = bit_count,
      .reinterpret_body = "$T bits; __builtin_memcpy(&bits, &a, sizeof bits); return bits;",
      .atomic = atomic,
      .compare_and_swap = compare_and_swap,
  };
  return dialect;
}

}  // namespace bromide::emit
