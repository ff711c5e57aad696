// The reference evaluator: runs a pipeline in source order, as the language defines it. It is the
// oracle for the compiler, so it shares nothing with analysis or lowering.
#pragma once

#include <bromide/raw_buffer.h>

#include <functional>
#include <vector>

#include "ir/pipeline.h"

namespace bromide::reference {

/// In the pipeline's order.
struct Arguments {
  std::vector<RawBuffer> inputs;
  /// Constants of the Params' types. One that is undefined or missing takes its default.
  std::vector<ir::Expr> params;
  /// One for each element of each output.
  std::vector<RawBuffer> outputs;
};

struct Options {
  /// Computes and stores intermediate floats as f64, to learn how much rounding matters.
  bool widen_floats = false;
  /// Called on the calling thread, before each stage, with its Func and the part of the work done.
  std::function<void(const std::string& func, double done)> progress;
};

/// Fills `arguments.outputs`. Throws RuntimeError for unsuitable arguments, a broken promise or a
/// read outside an input.
void evaluate(const ir::Pipeline& pipeline, const Arguments& arguments,
              const Options& options = {});

/// Zeroed, dense outputs of the shapes that the pipeline declares; `arguments.outputs` is ignored.
/// An extent that it leaves open comes from `size`, or if that is empty from the first input.
std::vector<RawBuffer> allocate_outputs(const ir::Pipeline& pipeline, const Arguments& arguments,
                                        const std::vector<int>& size = {});

}  // namespace bromide::reference
