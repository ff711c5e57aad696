// One stage as a list of steps, each of which works on a batch of points along one variable.
#pragma once

#include <vector>

#include "reference/demand.h"

namespace bromide::reference {

/// How often a step's value changes.
enum class Rate : uint8_t {
  Never,
  PerBatch,
  PerLane,
  /// Depends on what earlier points of the same batch stored, so is run a lane at a time.
  InOrder,
};

struct Step {
  /// Const holds its value in `index`, and Var its loop. A Call loads from `array`.
  Operation operation;
  std::vector<int> args;
  const Array* array = nullptr;
  const ir::Node* source = nullptr;
  int mask = -1;  // Call and Print: the step that says which lanes count
  Rate rate = Rate::Never;
  bool counts_up = false;  // each lane is one more than the last
  bool is_spread = false;  // a faster step reads it, so its one value is copied to every lane
  int slot = 0;            // where its lanes are kept
};

struct Program {
  /// The pure loops, then the domain's. There is at least one.
  std::vector<Loop> loops;
  int pure_loops = 0;
  int batch_loop = 0;

  std::vector<Step> steps;
  int slots = 0;
  bool prints = false;

  // target[i](place...) = values[i] where `mask` holds; -1 for `undef` and for no mask.
  const std::vector<Array>* target = nullptr;
  std::vector<int> place, values;
  int mask = -1;
};

Program build_program(const Environment& env, const ir::Func& func, int stage,
                      const StageLoops& loops);

}  // namespace bromide::reference
