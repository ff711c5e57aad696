// Checking a call's arguments against a pipeline's parameters.
#pragma once

#include <bromide/program.h>

#include <vector>

#include "runtime/bundle.h"
#include "runtime/evaluate.h"

namespace bromide::rt {

/// Reused from call to call, so that it allocates nothing.
struct CheckedArguments {
  std::vector<ArgumentValue> values;
  std::vector<const RawBuffer*> buffers;  // null for scalars

  enum class Outputs : uint8_t { Given, Ignored };
  /// Throws RuntimeError, naming the argument, for a wrong count, kind, type or rank, and for
  /// outputs that overlap. An input that overlaps an output is replaced by a copy.
  void assign(const std::vector<ArgumentInfo>& infos, CallArguments arguments,
              Outputs outputs = Outputs::Given);
  void release() { copies_.clear(); }

 private:
  void separate(const std::vector<ArgumentInfo>& infos);

  std::vector<std::unique_ptr<RawBuffer>> copies_;
};

}  // namespace bromide::rt
