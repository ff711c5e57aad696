#pragma once

#include <string>
#include <vector>

#include "reference/program.h"

namespace bromide::reference {

struct ReadOutside {
  const Array* array = nullptr;
  std::vector<int64_t> coordinates;
};

/// Runs the program at each of its points, on several threads if there are many. Stops at a read
/// outside an array and returns it. Stores outside the target are dropped, as nothing reads them.
std::optional<ReadOutside> run_program(const Program& program);

}  // namespace bromide::reference
