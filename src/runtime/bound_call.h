// A binding that is kept from call to call, with the graphs that replay it.
#pragma once

#include <memory>
#include <vector>

#include "runtime/arena.h"
#include "runtime/binding.h"

namespace bromide::rt {

/// Issues the launches of one command: directly at first, and from a graph once they recur.
class Replayer {
 public:
  /// Graphs with more launches take too long to analyse and build.
  static constexpr int kMostLaunches = 2048;

  void issue(Device& device, Queue& queue, Binding& binding, const Command& command);
  /// The graph is kept if the new binding has the same kernels and dependencies.
  void note_new_binding() { checked_ = false; }

 private:
  void check_structure(Binding& binding, const Command& command);

  bool issued_ = false, checked_ = false;
  std::vector<Kernel*> kernels_;
  Dependencies dependencies_, candidate_;
  std::unique_ptr<Graph> graph_;
};

/// Without a replayer, or under a trace, the launches are made one by one.
void issue_launches(Device& device, Queue& queue, Binding& binding, const Command& command,
                    Replayer* replayer);

/// A whole call, or one of its strips.
struct Part {
  Binding binding;
  std::vector<Replayer> replayers;  // for each command
};

struct BoundCall {
  std::vector<int64_t> shapes, scalars;  // what it was bound to
  bool valid = false;
  bool has_kernels = false;
  /// None if the call cannot be bound in this way; `refusal` then says why.
  std::vector<Part> parts;
  std::string refusal;

  /// The parts take turns among `ring` arenas, each of which has these blocks.
  int ring = 1;
  ByPlace<std::vector<int64_t>> blocks;
  int64_t device_bytes = 0;  // of all that it needs in the device's pool, but constants
};

/// What a call is bound for.
enum class Cutting : uint8_t { None, ForSpeed, ToFit };

/// The latest few bindings of one thread of calls.
class BindingCache {
 public:
  /// The entry for these arguments. If it is not `valid`, the caller binds it.
  BoundCall& find(const CheckedArguments& arguments, Cutting cutting);

 private:
  std::vector<std::unique_ptr<BoundCall>> entries_;  // latest first
  std::vector<int64_t> shapes_, scalars_;
};

}  // namespace bromide::rt
