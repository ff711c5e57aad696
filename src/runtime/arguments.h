// Checking a call's arguments against a pipeline's parameters.
#pragma once

#include <bromide/program.h>

#include <vector>

#include "runtime/bundle.h"
#include "runtime/evaluate.h"

namespace bromide::rt {

/// How a buffer in the host's memory reaches kernels that cannot use it as it is.
enum class Housing : uint8_t {
  Usual,    // by a mirror if it owns its memory, and else as Passing
  Passing,  // each call, or strip, copies its part through the arena
  Kept,     // an input that all strips share, copied once
  Wrapped,  // a device that shares the host's memory uses it in place, if its layout suits
};

/// Reused from call to call, so that it allocates nothing.
struct CheckedArguments {
  std::vector<ArgumentValue> values;
  std::vector<const RawBuffer*> buffers;  // null for scalars
  std::vector<Housing> housing;
  bool in_place = false;  // an input overlaps an output

  enum class Outputs : uint8_t { Given, OnlyChecked, Ignored };
  /// Throws RuntimeError, naming the argument, for a wrong count, kind, type or rank, and for
  /// outputs that overlap. With Given, an input that overlaps an output is replaced by a copy.
  void assign(const std::vector<ArgumentInfo>& infos, CallArguments arguments,
              Outputs outputs = Outputs::Given);
  void release() { copies_.clear(); }

 private:
  void separate(const std::vector<ArgumentInfo>& infos, bool copies);

  std::vector<std::unique_ptr<RawBuffer>> copies_;
};

}  // namespace bromide::rt
