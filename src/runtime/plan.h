// What the host does for one call, as data. The compiler writes plans and the runtime binds them to
// arguments. Enumerators are stored in bundles, so new ones go at the end.
#pragma once

#include <bromide/type.h>

#include <cstdint>
#include <string>
#include <vector>

namespace bromide::rt {

/// The position of a value in the plan's register file. A value is an int64 or a double.
using Slot = int32_t;
inline constexpr Slot kNoSlot = -1;

/// Where a kernel runs and where memory lives. For a CPU target there is only the host.
enum class Place : uint8_t { Host, Device };

enum class Opcode : uint8_t {
  Literal,  // `literal`: an int64, or for a float `type` the bits of a double
  Scalar,   // the scalar argument number `literal`: extended to int64, or converted to double
  Min,      // of dimension `a` of the argument number `literal`
  Extent,
  Stride,        // as the caller's buffer has it
  HostStride,    // of the memory that host kernels are given, which may be a repacked copy
  DeviceStride,  // of the memory that device kernels are given

  // The rest read the slots `a`, `b` and `c`, which hold values of `operand_type`, and follow the
  // rules of the language (docs/language.md). Floats round to `type` after each step. Integers wrap
  // to `type`, except that i32 and i64 saturate at the limits of int64 instead, so that Check steps
  // can see an overflow.
  Convert,  // a Cast; here i32 and i64 wrap too, or saturate at their own limits from a float
  Reinterpret,
  Add,
  Sub,
  Mul,
  Div,
  Mod,
  Minimum,
  Maximum,
  Equal,
  Less,
  LessOrEqual,
  Select,  // a ? b : c
  BitAnd,  // also of bools
  BitOr,
  BitXor,
  ShiftLeft,  // by a signed count
  ShiftRight,
  Floor,
  Ceil,
  Round,
  Trunc,
  Sqrt,
  Exp,
  Log,
  Pow,

  /// Of the output number `literal`, in its cut dimension: where the strip starts, in multiples of
  /// kStripGranule from the min, and its extent. A call that is not cut is one strip.
  StripIndex,
  StripExtent,
};

/// Strips start at multiples of this, so that kernels know their tiles' alignment.
inline constexpr int kStripGranule = 16;

inline constexpr int kLargestRing = 64;

struct Instruction {
  Opcode opcode = Opcode::Literal;
  Type type;
  Type operand_type;
  Slot result = kNoSlot;
  Slot a = kNoSlot, b = kNoSlot, c = kNoSlot;
  int64_t literal = 0;
};

/// What kernels assume of a buffer argument. The runtime gives them a copy when it does not hold.
struct Layout {
  /// The dimensions from innermost to outermost. Only the first `packed` are binding.
  std::vector<int> order;
  /// How many of those are dense: 1 means a stride of 1, and 2 adds that the next stride equals the
  /// first extent. With 0, any strides do.
  int packed = 0;
  /// Device kernels only: the address of the element at the mins and the stride of every dimension
  /// that is not packed are multiples of this many bytes. Such a kernel may read, but never writes,
  /// the rest of an aligned group of this size around an element. The element size always divides
  /// an address.
  int alignment = 1;

  bool operator==(const Layout&) const = default;
};

struct BufferRef {
  enum class Kind : uint8_t { Argument, Constant, Temporary };
  Kind kind = Kind::Argument;
  int index = 0;
};

/// One parameter of a kernel: a buffer, or a scalar passed as i32, i64, f32 or f64.
struct KernelArg {
  enum class Kind : uint8_t {
    Read,
    Write,   // the kernels that write this buffer in a call together set every element that is used
    Update,  // reads it too, or leaves elements as they were
    I32,
    I64,
    F32,
    F64
  };
  Kind kind = Kind::Read;
  BufferRef buffer;
  Slot value = kNoSlot;

  bool is_buffer() const { return kind <= Kind::Update; }
};

/// How kernels are called. A buffer is the address of its element at the mins.
///
/// CUDA: `extern "C" __global__ void symbol(args...)`, with `threads` threads along x and
/// `shared_bytes` of dynamic shared memory.
///
/// OpenCL: each buffer is two parameters, the `cl_mem` and a `long` offset in bytes. If
/// `uses_shared`, a last `__local` parameter takes `shared_bytes` (at least 16). The local size is
/// (threads, 1, 1).
///
/// CPU: `void symbol(void* const* args, int64_t begin, int64_t end, void* scratch)` runs the tasks
/// from `begin` to before `end` out of grid[0]. `args[i]` points at the value or the address.
/// `scratch` is `shared_bytes` long, aligned to 64, and private to the calling thread.
struct KernelInfo {
  std::string symbol;  // a C identifier
  std::string label;   // for people: the Funcs that it computes
  Place place = Place::Host;
  int threads = 1;
  bool uses_shared = false;
  int unit = 0;  // the compilation unit of the bundle that holds it
  /// Host kernels of one lane run in order, and those of different lanes at once where they can.
  int lane = 0;

  /// OpenCL: it takes the global offset as its first block, so a launch can be issued in parts.
  bool runs_in_parts = false;
  /// OpenCL: if any bit is set, there is a second form, which takes an image in place of the
  /// `cl_mem` of each argument with a bit. The first form is for where there can be no images.
  uint32_t textures = 0;
  std::string texture_symbol;
  int texture_unit = 0;

  bool is_texture(size_t arg) const { return arg < 32 && (textures >> arg & 1) != 0; }
};

struct Step {
  enum class Kind : uint8_t {
    Compute,   // runs `code`
    Assume,    // if `value` is 0, this plan does not suit the call, and the next one is tried
    Check,     // if `value` is 0, the call fails with `message`
    Allocate,  // the temporary `index` gets `value` bytes, aligned to 256, until its Release
    Release,
    Launch,  // the kernel `index`; nothing happens if a `grid` entry is 0 or less
    Loop,    // runs `body` with the slot `index` counting from 0 to before `value`
    Branch,  // runs `body` if `value` is not 0, else `otherwise`
    /// Kernels are given just a part of the argument `index`, whose mins and extents are the pairs
    /// of `details`. It comes before anything that reads the strides which kernels are given.
    Window,
  };
  Kind kind = Kind::Compute;
  int index = 0;
  Slot value = kNoSlot;
  std::vector<Instruction> code;

  /// Assume and Check: the text is message[0], the value of details[0], message[1] and so on.
  /// `real_details` marks the details that hold doubles. Allocate: message[0] names the temporary.
  std::vector<std::string> message;
  std::vector<Slot> details;
  std::vector<bool> real_details;

  /// In blocks. The compiler keeps grid[1] and grid[2] at or below 65535.
  Slot grid[3] = {kNoSlot, kNoSlot, kNoSlot};  // kNoSlot means 1
  Slot shared_bytes = kNoSlot;                 // kNoSlot means 0
  std::vector<KernelArg> args;

  std::vector<Step> body, otherwise;

  /// Allocate: successive allocations take turns among this many places.
  int ring = 1;
  /// Allocate: a write may overtake the reads of this many of the writes before it, as they use
  /// other elements.
  int lead = 0;
};

/// Plans name no copies. Binding works out where each launch needs its buffers, and a temporary has
/// the same layout in both places.
struct Plan {
  std::vector<Layout> layouts;  // for each argument; ignored for scalars
  std::vector<KernelInfo> kernels;
  int slots = 0;
  int temporaries = 0;
  /// Binding runs every step before any work is issued, so a failed Assume or Check has no effect.
  std::vector<Step> steps;

  /// If the plan can run in strips: for each argument, the dimension in which an output is cut.
  std::vector<int> cuts;
  std::string why_whole;  // if it was meant to run in strips, and cannot

  /// It runs in place of a plan whose kernels the device's compiler cannot fit. It is the last.
  bool is_conservative = false;
};

}  // namespace bromide::rt
