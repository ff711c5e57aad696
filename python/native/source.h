// A pipeline as it was at one moment, with all that decides how it is compiled.
#pragma once

#include "frontend/dsl/freeze.h"

namespace bromide::python {

struct Source {
  dsl::Frozen frozen;
  compile::Options options;
};

}  // namespace bromide::python
