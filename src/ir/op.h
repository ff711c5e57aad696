// The operations of expressions. Unless stated, operands and result share one type.
#pragma once

#include <cstdint>
#include <string_view>

namespace bromide::ir {

// Values feed stored hashes, so new operations go at the end.
enum class Op : uint8_t {
  Const,
  Var,           // name: a pure Var or a variable of a reduction domain; i32 in a Pipeline
  Param,         // name: a run-time scalar
  Size,          // name: an i32 that takes an input's extent (the `w` of `f32[w, h]`)
  BufferMin,     // name, index: of that dimension of an input, constant or output; i32
  BufferExtent,  // likewise
  BufferStride,  // likewise
  Call,          // name(args): element `index` of a Func, or an input or constant buffer; i32 args
  Undef,         // as a whole value of a definition: store nothing

  Cast,            // integers wrap; floats saturate into integers, NaN gives 0; to bool: != 0
  SaturatingCast,  // clamps to the result's range first (for floats, its finite range)
  Reinterpret,

  Add,  // wraps, except that overflow of i32 and i64 is undefined
  Sub,
  Mul,
  Div,  // integers: Euclidean, x / 0 = 0, lowest / -1 wraps
  Mod,  // integers: Euclidean, x % 0 = 0; floats: a - b * floor(a / b)
  Min,  // a lone NaN is dropped
  Max,
  Neg,

  Eq,  // bool results; `a > b` is Lt(b, a)
  Ne,
  Lt,
  Le,
  And,  // bool operands
  Or,
  Not,
  Select,  // (condition, if true, if false); both count as evaluated

  BitAnd,  // integers other than bool
  BitOr,
  BitXor,
  BitNot,
  Shl,  // the count is as wide as the value, of either signedness; a negative one reverses
  Shr,  // direction, and one of the width or more shifts every bit out
  Popcount,
  CountLeadingZeros,  // of 0: the width
  CountTrailingZeros,

  Abs,   // integers give the unsigned type
  Absd,  // likewise
  Lerp,  // floats only: (a, b, w) = a * (1 - w) + b * w

  // Floats only. 16-bit floats compute in f32 and round after each operation, here and above.
  Floor,
  Ceil,
  Round,  // ties to even
  Trunc,
  Sqrt,
  Exp,
  Log,
  Pow,  // C's pow, except that zero to any power but zero is 0
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Erf,
  FastExp,  // f32 only; approximations of the exact function
  FastLog,
  FastPow,
  FastInverse,
  FastInverseSqrt,
  IsNan,  // bool results
  IsInf,

  // u32 from i32 args (seed, then the definition's variables) and the call site `index`:
  //   h = index; for each arg: h = mix(h + 0x9E3779B9 ^ u32(arg)), the sum taken first
  //   mix(h): h ^= h >> 16; h *= 0x7FEB352D; h ^= h >> 15; h *= 0x846CA68B; h ^= h >> 16
  Random,

  Likely,          // the operand; a hint
  StrictFloat,     // the operand, computed without fusing or reordering, down to its Calls
  PromiseClamped,  // (a, lo, hi): a, which the author promises to lie in that range
  Text,            // name: a handle that only Print takes
  Print,           // (value, condition, items...): value; prints a line if the condition holds

  // Kernels only.
  Load,  // name[args[0]], counted in scalars; a vector type loads neighbours from an aligned place
  Lane,  // lane `index` of a vector
  Pack,  // a vector of its args
  Thread,       // the position in the block; with `index` 1 to 3, the block's in the grid
  Shuffle,      // (value, lane): the value that this lane has, of a group of `index` threads
  Instruction,  // `index` says which: see ir/instruction.h
};

/// In kernels, the `index` of a Div or Mod that may take a cheaper form: an integer one whose
/// operands are never negative and whose divisor is never zero, or a float one that may err by 2
/// ulp.
inline constexpr int64_t kRelaxedDivision = 1;

/// The operator or function as `.pipe` files spell it.
std::string_view op_name(Op op);

}  // namespace bromide::ir
