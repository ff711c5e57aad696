// One call, from its arguments to its queued work.
#pragma once

#include <memory>
#include <vector>

#include "runtime/executor.h"
#include "runtime/router.h"
#include "runtime/storage.h"

namespace bromide::rt {

/// Used by one thread at a time, and again for later calls. The steps are `bind` and `choose`; then
/// either `bring_in`, `run` and `bring_out`, which use only the main queue, or `start_flow` and
/// `end_flow`; and last, even after a failure, `release`.
///
/// A call has its arena to itself until `release`. The main queue may still be using the arena
/// then.
class Call {
 public:
  explicit Call(Executor& executor) : executor_(executor), flow_(executor.context(Place::Device)) {}

  // call_choice.cpp

  /// Checks the arguments and binds a plan. It changes no buffer, and with `only_checks` reads
  /// none.
  void bind(CallArguments arguments, const Manner& manner, bool only_checks = false);
  /// Whether the host has nothing to do but to queue kernels.
  bool is_resident() const;
  /// Whether it can start without a large copy or a wait.
  bool starts_at_once() const;
  bool has_lanes() const { return !bound_->parts.empty() && binding().has_lanes; }
  bool works_in_place() const { return arguments_.in_place; }
  /// Whether an output may have been written.
  bool has_started() const { return started_; }
  /// Cuts the call if that is needed or pays, and loads its kernels. Returns whether it is a flow.
  /// Throws OutOfMemory, also if it would fit once other flows have ended.
  bool choose();

  // call.cpp

  /// Finds memory for everything, and copies arguments to where the kernels need them.
  void bring_in();
  void run(Queue& queue);
  /// With `blocking`, returns only when the device has finished with the caller's own memory.
  void bring_out(bool blocking);
  Flow& start_flow();
  void end_flow();
  void release();

  // enqueue.cpp

  /// Null if the call is only kernels on the caller's memory. The reason is about `argument`,
  /// unless that is -1.
  const char* obstacle_to_enqueuing(int& argument) const;
  /// In place of the steps from `choose` on. False, with nothing done, if there is no memory.
  bool enqueue(void* stream, Queue& queue);

  Executor& executor() { return executor_; }
  Flow& flow() { return flow_; }
  /// Of a call that is not cut.
  Binding& binding() const { return bound_->parts[0].binding; }
  bool repacks_on_device() const;
  /// For those who run the commands one by one.
  void run_transfer(const Command& command);

 private:
  /// Where an argument lies, outside the arena, for all parts.
  struct Lodging {
    ByPlace<bool> found;
    ByPlace<Address> address;  // of the element at the mins
    std::shared_ptr<Mirror> mirror;
    ByPlace<MemoryPool::Block> kept;
    std::unique_ptr<Memory> wrapped;
    bool written = false;
  };

  Context& device() const { return executor_.context(Place::Device); }
  int argument_count() const { return static_cast<int>(arguments_.buffers.size()); }
  bool is_output(int index) const;
  bool passes(int index) const;
  void choose_housing();
  void bind_whole();
  int64_t room() const;
  bool fits() const;
  bool strips_may_pay() const;
  void cut(Cutting cutting);
  void load_kernels();

  void take_arenas();
  MemoryPool::Block take_host_block(int64_t bytes, bool is_copied);
  void lodge(const Binding& binding);
  void lodge_argument(int index, Place place, const Resource& resource);
  void locate(Binding& binding, int turn, const StreamScratch::Blocks& device_arena);
  Placement placement(int resource, Place place) const;
  void bring_out_argument(int index);
  void wait_for_host_memory();

  bool uses_constants() const;
  void launch_in(Queue& queue, const StreamScratch::Blocks& arena);

  Executor& executor_;
  Manner manner_;
  CheckedArguments arguments_;
  BindingCache cache_;
  BindingScratch scratch_;
  BoundCall* bound_ = nullptr;
  Flow flow_;
  Router router_{flow_, executor_.context(Place::Device)};

  ByPlace<std::vector<MemoryPool::Block>> arena_;
  std::vector<Lodging> lodgings_;            // for each argument
  std::vector<ByPlace<Address>> addresses_;  // for each resource, of its window
  bool under_way_ = false;
  bool started_ = false;
  bool counted_ = false;          // in the context's `flows`
  bool host_copies_ = false;      // queued copies use memory that host kernels are given
  bool argument_copies_ = false;  // queued work uses the arguments' own memory
};

}  // namespace bromide::rt
