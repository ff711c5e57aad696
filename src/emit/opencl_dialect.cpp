#include "emit/dialect.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

using ir::Op;

constexpr std::string_view kPrelude =
    R"(#define TYPES(name, T) typedef T name; typedef T##2 name##x2; typedef T##4 name##x4;
TYPES(i8, char) TYPES(u8, uchar) TYPES(i16, short) TYPES(u16, ushort)
TYPES(i32, int) TYPES(u32, uint) TYPES(i64, long) TYPES(u64, ulong) TYPES(f32, float)
#define as_i8 as_char
#define as_u8 as_uchar
#define as_i16 as_short
#define as_u16 as_ushort
#define as_i32 as_int
#define as_u32 as_uint
#define as_i64 as_long
#define as_u64 as_ulong
#define as_f32 as_float
#define as_f64 as_double
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
TYPES(f64, double)
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
// A launch that is issued in parts has the first block of each as its offset.
#define BLOCK(axis) ((i32)get_group_id(axis) + (i32)get_global_offset(axis))
#define HELPER static inline
)";

std::string math_function(std::string_view name, bool /*wide*/) { return std::string(name); }

std::string_view fast_math(Op op) {
  switch (op) {
    case Op::FastExp: return "native_exp($a)";
    case Op::FastLog: return "native_log($a)";
    case Op::FastInverse: return "native_recip($a)";
    case Op::FastInverseSqrt: return "native_rsqrt($a)";
    default: return "";
  }
}

std::string_view bit_count(Op op, bool /*wide*/) {
  return op == Op::Popcount ? "popcount($a)" : "clz($a)";
}

std::string atomic(Op op, Type type) {
  if (type.is_float() || type.bits() != 32) return "";
  switch (op) {
    case Op::Add: return "atomic_add($a, $b);";
    case Op::Min: return "atomic_min($a, $b);";
    case Op::Max: return "atomic_max($a, $b);";
    case Op::BitAnd: return "atomic_and($a, $b);";
    case Op::BitOr: return "atomic_or($a, $b);";
    case Op::BitXor: return "atomic_xor($a, $b);";
    default: return "";
  }
}

std::string_view compare_and_swap(bool wide) {
  return wide ? "atom_cmpxchg($a, $b, $c)" : "atomic_cmpxchg($a, $b, $c)";
}

}  // namespace

const Dialect& opencl_dialect() {
  static const Dialect dialect{
      .id = ir::Dialect::OpenCL,
      .prelude = kPrelude,
      .strict_prelude = "#pragma OPENCL FP_CONTRACT OFF\n",
      .global_space = "__global ",
      .shared_space = "__local ",
      .restrict_keyword = "restrict",
      .barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
      .positions = {"(i32)get_local_id(0)", "BLOCK(0)", "BLOCK(1)", "BLOCK(2)"},
      .unroll_pragma = "#pragma unroll",
      .printf = "printf",
      .long_suffix = "l",
      .math_function = math_function,
      .fast_math = fast_math,
      .bit_count = bit_count,
      .reinterpret_body = "return as_$T(a);",
      .atomic = atomic,
      .compare_and_swap = compare_and_swap,
  };
  return dialect;
}

}  // namespace bromide::emit
