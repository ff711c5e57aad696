// The three random parts of a differential test. Each depends on its seed alone.
#pragma once

#include <bromide/raw_buffer.h>

#include <set>
#include <string>
#include <vector>

#include "ir/pipeline.h"
#include "reference/evaluate.h"

namespace bromide::testing {

/// Whether the seed's pipeline is to be compiled with strict precision, and must then match
/// exactly.
inline bool is_exact(uint64_t seed) { return seed % 3 != 0; }

/// `.pipe` text without directives.
std::string random_pipeline(uint64_t seed);

struct RandomSchedule {
  std::string directives;  // lines that can follow the pipeline's text
  /// It names a tail, a bound or a fold, whose conditions a call may fail.
  bool has_conditions = false;
  std::set<std::string> methods;
};

/// Mostly legal. Later attempts are more careful.
RandomSchedule random_schedule(const ir::Pipeline& pipeline, uint64_t seed, int attempt,
                               bool for_gpu);

/// The names of all the directives that there are.
std::set<std::string> every_directive();

struct RandomCall {
  reference::Arguments arguments;
  /// The memory around each output, filled with a pattern.
  std::vector<RawBuffer> surroundings;

  /// The shapes and parameters, for people.
  std::string describe(const ir::Pipeline& pipeline) const;
  /// Whether anything but the outputs' own elements was written. It spoils the outputs.
  bool wrote_outside();
};

/// An input that is read without a boundary condition covers just what is needed, and `margin`
/// more.
RandomCall random_call(const ir::Pipeline& pipeline, uint64_t seed, int round, int margin);

/// Sizes for which the autoscheduler makes the choices that it would for real images.
void give_large_estimates(ir::Pipeline& pipeline, uint64_t seed);

}  // namespace bromide::testing
