// One call, from its arguments to its queued work.
#pragma once

#include <memory>
#include <vector>

#include "runtime/bound_call.h"
#include "runtime/executor.h"
#include "runtime/storage.h"

namespace bromide::rt {

/// Used by one thread at a time, and again for later calls. The steps are `bind`, `bring_in`,
/// `run`, `bring_out` and, even after a failure, `release`.
///
/// A call has its arena to itself from `bring_in` to `release`. The device may still be using the
/// arena then, but whoever takes it next comes later in the queue.
class Call {
 public:
  explicit Call(Executor& executor) : executor_(executor) {}

  /// Checks the arguments, binds a plan and loads its kernels. It changes no buffer.
  void bind(CallArguments arguments);
  /// Finds memory for everything, and copies arguments to where the kernels need them.
  void bring_in();
  void run(Queue& queue);
  /// With `blocking`, returns only when the device has finished with the caller's own memory.
  void bring_out(bool blocking);
  void release();

  Executor& executor() { return executor_; }
  Binding& binding() { return bound_->binding; }
  /// For those who run the commands one by one.
  void run_transfer(const Command& command);

 private:
  Placement placement(int resource, Place place) const;
  void bring_in_argument(int index);
  void bring_in_from_home(int index, Place place);
  void bring_out_argument(int index);
  void wait_for_host_memory();

  Executor& executor_;
  CheckedArguments arguments_;
  BindingCache cache_;
  BindingScratch scratch_;
  BoundCall* bound_ = nullptr;

  ByPlace<std::vector<MemoryPool::Block>> arena_;
  std::vector<std::shared_ptr<Mirror>> mirrors_;  // for each argument
  std::vector<ByPlace<Address>> addresses_;       // for each resource
  bool under_way_ = false;
  bool host_copies_ = false;      // queued copies use memory that host kernels are given
  bool argument_copies_ = false;  // queued work uses the arguments' own memory
};

}  // namespace bromide::rt
