// The plan's expression language.
#pragma once

#include <bromide/raw_buffer.h>

#include <bit>
#include <cstdint>
#include <span>

#include "runtime/plan.h"
#include "runtime/strided.h"

namespace bromide::rt {

/// What instructions can read of an argument.
struct ArgumentValue {
  int64_t scalar = 0;  // an integer, or the bits of a double
  Shape shape;
  Strides strides[2] = {};                // by Place
  int strip_first = 0, strip_extent = 0;  // of an output, counted from its min
};

inline double as_real(int64_t value) { return std::bit_cast<double>(value); }
inline int64_t from_real(double value) { return std::bit_cast<int64_t>(value); }

/// Rounds to a float type.
double round_to(Type type, double value);

void evaluate(std::span<const Instruction> code, std::span<const ArgumentValue> arguments,
              std::span<int64_t> slots);

}  // namespace bromide::rt
