// Calls that are nothing but kernels in the caller's stream.
#include <bromide/error.h>

#include <algorithm>

#include "runtime/call.h"
#include "runtime/claims.h"
#include "support/text.h"

namespace bromide::rt {

const char* Call::obstacle_to_enqueuing(int& argument) const {
  argument = -1;
  if (bound_->parts.empty()) return "it is too large for the device";
  if (arguments_.in_place) return "an input overlaps an output";
  if (binding().launches_at[Place::Host]) return "it has stages on the CPU";
  for (argument = 0; argument < argument_count(); ++argument) {
    const RawBuffer* buffer = arguments_.buffers[argument];
    if (buffer == nullptr) continue;
    const Residence& residence = binding().resources[argument].at[Place::Device];
    if (Storage::of(*buffer).kind() != Storage::Kind::LentDevice)
      return "is not in the caller's device memory";
    if (residence.used && residence.kind != Residence::Kind::Home)
      return "has a layout that the program has no code for";
  }
  argument = -1;
  const auto moves = [](const Command& command) { return command.kind == Command::Kind::Transfer; };
  return std::ranges::any_of(binding().commands, moves) ? "it copies data to the host" : nullptr;
}

bool Call::uses_constants() const {
  for (int i = 0; i < executor_.constants().count(); ++i) {
    if (binding().resources[argument_count() + i].at[Place::Device].used) return true;
  }
  return false;
}

void Call::launch_in(Queue& queue, const StreamScratch::Blocks& arena) {
  Part& part = bound_->parts[0];
  lodgings_.resize(arguments_.buffers.size());
  lodge(part.binding);
  locate(part.binding, 0, arena);
  // Work of the main queue that is under way: the upload of constants, and earlier calls.
  for (int i = 0; i < argument_count() + executor_.constants().count(); ++i) {
    if (!part.binding.resources[i].at[Place::Device].used) continue;
    if (i >= argument_count()) {
      device().wait(addresses_[i][Place::Device].memory->ticket);
    } else if (Storage::of(*arguments_.buffers[i]).in_flight(device())) {
      device().finish();
    }
  }
  for (size_t i = 0; i < part.binding.commands.size(); ++i) {
    // A graph cannot be launched into a capture.
    issue_launches(device().device(), queue, part.binding, part.binding.commands[i],
                   queue.capture() ? nullptr : &part.replayers[i]);
  }
}

bool Call::enqueue(void* stream, Queue& queue) {
  load_kernels();
  StreamScratch& scratch = device().stream_scratch();
  const std::vector<int64_t>& sizes = bound_->blocks[Place::Device];
  if (queue.capture()) {
    launch_in(queue, *scratch.take_for_graph(stream, queue, sizes, executor_.owner()));
    return true;
  }
  scratch.forget_dead_graphs();
  if (sizes.empty() && !uses_constants()) {
    launch_in(queue, {});
    return true;
  }
  const auto entered = scratch.enter();
  std::unique_ptr<StreamScratch::Share> share;
  try {
    share = scratch.take(stream, queue, sizes);
  } catch (const OutOfMemory&) {
    return false;
  }
  executor_.note_use_of_scratch();
  try {
    launch_in(queue, share->blocks);
  } catch (const Error&) {
    scratch.give_back(std::move(share), queue);
    throw;
  }
  scratch.give_back(std::move(share), queue);
  return true;
}

void Executor::enqueue(CallArguments arguments, void* stream) {
  if (target_.backend == Backend::Cuda) {
    const std::unique_ptr<Queue> theirs = device_.device().borrow_queue(stream);
    wait_for_claims(arguments);
    const Lease call = lease();
    const WithinCall within;
    call->bind(arguments, {.asynchronous = true}, true);
    int argument = -1;
    const char* obstacle = call->obstacle_to_enqueuing(argument);
    if (obstacle == nullptr && call->enqueue(stream, *theirs)) return;
    if (theirs->capture()) {
      throw RuntimeError(
          concat("this call of '", bundle_.name, "' cannot be captured in a graph, as ",
                 argument < 0 ? "" : concat("'", bundle_.arguments[argument].name, "' "), obstacle,
                 "; make it outside the capture"));
    }
  }
  call_in_queue(arguments, {.queue = stream});
}

}  // namespace bromide::rt
