// Deciding whether a back end's result agrees with the reference evaluator's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/device_profile.h"
#include "reference/evaluate.h"

namespace bromide::reference {

inline constexpr double kFloatTolerance = 2e-4;

struct Tolerance {
  /// Floats may differ by this part of the expected value. Near zero, where terms have cancelled,
  /// it is a part of the buffer's typical (median non-zero) magnitude instead. NaN equals NaN.
  double relative = kFloatTolerance;
  /// Integers may differ by this much.
  int steps = 0;
};

struct Mismatch {
  std::string buffer;
  std::vector<int> coordinates;  // of the first differing element, first dimension fastest
  std::string expected, actual;
  int64_t count = 0, total = 0;

  std::string message() const;
};

/// The buffers must agree in type, mins and extents. `precise`, if defined, is the same result
/// computed with wider floats: a float is also accepted if it is about as near to that as
/// `expected` is, as happens when a long sum is taken in a better order.
std::optional<Mismatch> compare(const std::string& name, const RawBuffer& expected,
                                const RawBuffer& actual, const Tolerance& tolerance = {},
                                const RawBuffer& precise = {});

/// For each output buffer. An integer may be off by one only if it derives from float arithmetic
/// that a back end may fuse, reorder or approximate.
std::vector<Tolerance> output_tolerances(const ir::Pipeline& pipeline, ir::Precision precision);

/// Evaluates the pipeline and compares `actual` with the result. `arguments.outputs` is empty, or
/// holds what the outputs held before the call, which matters only to `undef`; it is not changed.
std::vector<Mismatch> check(const ir::Pipeline& pipeline, const Arguments& arguments,
                            const std::vector<RawBuffer>& actual,
                            ir::Precision precision = ir::Precision::Default,
                            const Options& options = {});

}  // namespace bromide::reference
