// What one block of a GPU, or one task of the CPU, does.
#pragma once

#include <string>
#include <vector>

#include "ir/device_profile.h"
#include "ir/stmt.h"

namespace bromide::ir {

/// The `index` of an integer Add, Sub or Mul in a kernel that is known not to overflow.
inline constexpr int64_t kNoOverflow = 1;

struct KernelParam {
  std::string name;
  Type type;  // of the scalar, or of the buffer's elements
  bool is_buffer = false;
  bool is_read = false;
  bool is_written = false;
  bool is_texture = false;  // OpenCL: it is read through an image
};

/// A part of the block's shared memory, or of the CPU worker's scratch memory.
struct SharedArray {
  std::string name;
  Type type;
  Expr offset_bytes;  // in terms of the scalar parameters
};

struct Kernel {
  std::string label;
  Dialect dialect = Dialect::Cpu;
  bool strict_float = false;
  bool compact = false;  // the device's compiler is not to unroll its serial loops
  int threads = 1;
  std::vector<KernelParam> params;
  std::vector<SharedArray> shared;
  Stmt body;
};

}  // namespace bromide::ir
