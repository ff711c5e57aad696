// A compiled pipeline in memory: what the compiler hands to the runtime.
#pragma once

#include <bromide/device.h>
#include <bromide/type.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/plan.h"
#include "support/blob.h"

namespace bromide::rt {

using bromide::Backend;

struct ArgumentInfo {
  enum class Kind : uint8_t { Input, Scalar, Output };
  std::string name;
  Kind kind = Kind::Input;
  Type type;
  int rank = 0;
  /// Scalars: an int64, or for a float type the bits of a double.
  std::optional<int64_t> default_value;
  /// Buffers: a typical extent for each dimension, for warming up without arguments.
  std::vector<int> estimated_extents;
};

/// Works out the outputs' regions from the inputs and scalars, for callers that have no buffers
/// yet.
struct OutputShapes {
  struct Dim {
    Slot min = kNoSlot, extent = kNoSlot;  // kNoSlot: the caller chooses
  };
  int slots = 0;
  std::vector<Instruction> code;
  std::vector<std::vector<Dim>> arguments;  // empty for all but outputs
};

struct ConstantData {
  std::string name;
  Blob bytes;
};

/// One form of a unit's kernels.
struct Code {
  enum class Kind : uint8_t { Source, Ptx, Binary };
  Kind kind = Kind::Source;
  /// What it was built for: "sm_90", "compute_75", an instruction set, or an OpenCL device's key.
  std::string built_for;
  Blob bytes;
};

/// Kernels that are compiled and loaded together.
struct Unit {
  Backend backend = Backend::Cpu;
  bool strict_float = false;  // build without fusing, and with correctly rounded division
  std::vector<Code> codes;
};

struct BundleTarget {
  std::string target;  // as Target::to_string spells it
  Backend backend = Backend::Cpu;
  std::vector<Unit> units;
  /// Variants for different layouts and sizes. A call takes the first whose Assume steps hold and
  /// whose layouts its buffers have, or else the first whose Assume steps hold, with repacking.
  std::vector<Plan> plans;
};

struct Bundle {
  std::string name;
  std::string pipeline_digest;
  std::vector<ArgumentInfo> arguments;
  OutputShapes output_shapes;
  std::vector<ConstantData> constants;
  std::vector<BundleTarget> targets;
};

}  // namespace bromide::rt
