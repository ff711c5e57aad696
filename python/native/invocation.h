// One call's Python arguments, as those of compiled code.
#pragma once

#include "arrays.h"
#include "callee.h"

namespace bromide::python {

/// It is made and destroyed under the GIL, and each member releases the GIL while it waits.
class Invocation {
 public:
  /// Besides the parameters' names, the keywords are `out`, `shape` and `stream`.
  Invocation(Callee& callee, const nb::tuple& positional, const nb::dict& named);

  const Callee::Code& code() const { return code_; }
  const std::vector<CallArgument>& arguments() const { return arguments_; }
  /// Of the outputs, where the pipeline leaves them to its caller.
  const std::vector<int>& extents() const { return extents_; }

  std::vector<std::vector<Dimension>> output_shapes() const;
  /// Makes those that were not given, in the library and on the device of the inputs.
  void make_outputs();
  /// Both make the outputs first.
  void run();
  Event start();
  /// For uses that are not ordered in the caller's stream.
  void wait_for_inputs() const;
  /// The output, or a tuple of them. Those that are only now made into arrays must be complete.
  nb::object result();

 private:
  void assign(const nb::tuple& positional, const nb::dict& named);
  void assign_by_name(const std::string& name, nb::handle value);
  void assign_outputs(nb::handle given);
  void assign_slot(size_t slot, nb::handle value);
  void convert(size_t slot);
  void lend(size_t slot);
  void choose_stream();
  void make_output(size_t slot, const std::vector<Dimension>& shape);
  /// Rethrows the error at hand, with a cure if an image seems to have its channels last.
  [[noreturn]] void explain(const RuntimeError& error) const;
  bool is_on_cuda() const { return leader_ && loans_[*leader_].cuda_device; }

  Callee& callee_;
  Callee::Code code_;
  std::vector<nb::object> objects_;
  std::vector<Loan> loans_;
  std::vector<CallArgument> arguments_;
  std::vector<int> extents_;
  /// The array whose library and device new outputs get: the first on CUDA, or else the first.
  std::optional<size_t> leader_;
  /// Without one, a call on CUDA arrays uses the default stream, and waits.
  std::optional<void*> stream_;
  bool made_own_output_ = false;
};

}  // namespace bromide::python
