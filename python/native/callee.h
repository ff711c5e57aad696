// What bromide.Program calls: a pipeline that is compiled as calls need it, or a bundle.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "source.h"

namespace bromide::python {

class Callee {
 public:
  /// One of the compiled code's arguments.
  struct Slot : ProgramParameter {
    RawBuffer fixed;        // a Buffer that the definitions read, and that calls do not pass
    std::vector<int> mins;  // where the pipeline says that a plain array starts
  };

  /// The scalars' present values become their defaults.
  Callee(Source source, const Target& target);
  explicit Callee(Program bundle);

  /// Either kind. A call keeps its own copy, as tuning may replace this one meanwhile.
  struct Code {
    template <typename Use>
    auto visit(Use use) const {
      return jit ? use(*jit) : use(bundle);
    }
    /// Waits for the driver. The reference evaluator counts as the CPU.
    Backend backend() const;

    std::shared_ptr<const compile::Jit> jit;
    Program bundle;
  };

  /// Drops what has been compiled, so that later calls see new tuning records.
  void renew();

  std::string name;
  std::vector<Slot> slots;
  /// The slots in the order of a call's arguments, with the outputs last.
  std::vector<size_t> order;
  size_t first_output = 0;  // among the slots

  Code code;
  std::optional<Backend> backend;  // once a call has asked
  std::shared_ptr<const Source> source;
  Target target;
};

}  // namespace bromide::python
