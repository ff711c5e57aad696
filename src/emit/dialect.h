// Where C, CUDA C and OpenCL C differ. Everything else is the one printer's business.
#pragma once

#include <string>
#include <string_view>

#include "ir/device_profile.h"
#include "ir/op.h"
#include "ir/stmt.h"

namespace bromide::emit {

struct Dialect {
  ir::Dialect id;
  /// Defines the scalar types (`u8`, `f32`...) and HELPER, which starts a helper function.
  std::string_view prelude;
  std::string_view strict_prelude;
  std::string_view global_space, shared_space;  // qualify pointers
  std::string_view restrict_keyword;
  std::string_view barrier;
  std::string_view positions[4];  // the values of Op::Thread
  std::string_view unroll_pragma;
  std::string_view printf;
  std::string_view long_suffix;  // of 64-bit literals and printf formats

  /// The library function for a float operation, on f64 if `wide` and else on f32.
  std::string (*math_function)(std::string_view name, bool wide);
  /// An expression that approximates `op` of `$a` and `$b` on f32, or empty for the exact form.
  std::string_view (*fast_math)(ir::Op op);
  /// An expression for Popcount or CountLeadingZeros of the non-zero u32 or u64 `$a`.
  std::string_view (*bit_count)(ir::Op op, bool wide);
  /// The body of a function that returns the bits of its parameter `a` as the type `$T`.
  std::string_view reinterpret_body;
  /// A statement that applies `op` with `$b` to `*$a` indivisibly, or empty if there is none.
  std::string (*atomic)(ir::Op op, Type type);
  /// An expression that stores `$c` in `*$a` if that holds `$b`, and gives what it held.
  std::string_view (*compare_and_swap)(bool wide);
};

const Dialect& cpu_dialect();
const Dialect& cuda_dialect();
const Dialect& opencl_dialect();
const Dialect& dialect_of(ir::Dialect id);

/// Replaces `$a`, `$b`, `$c` and `$T`.
std::string expand(std::string_view pattern, std::string_view a, std::string_view b = "",
                   std::string_view c = "", std::string_view type = "");

}  // namespace bromide::emit
