// The meaning of each operation, applied to a batch of values.
#pragma once

#include <bromide/type.h>

#include <cstdint>
#include <string>

#include "ir/op.h"

namespace bromide::reference {

/// One value. Integers are sign- or zero-extended; floats of every width are held as doubles.
union Lane {
  int64_t i;
  uint64_t u;
  double f;
};

struct Operation {
  ir::Op op = ir::Op::Const;
  Type type;
  Type first, second;  // of the operands
  int arity = 0;
  int64_t index = 0;
};

/// out[i] = operation(args[0][i], args[1][i], ...). `out` overlaps no operand.
void apply(const Operation& operation, const Lane* const* args, Lane* out, int count);

double round_to(Type type, double value);
double to_double(Type type, Lane value);
/// Floats get enough digits to tell neighbours apart.
std::string to_text(Type type, Lane value);

}  // namespace bromide::reference
