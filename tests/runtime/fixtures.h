// Hand-written kernels and plans, so that the runtime is tested apart from the compiler.
#pragma once

#include <bromide/runtime.h>

#include <memory>
#include <vector>

#include "runtime/bundle.h"

namespace bromide::fixtures {

inline constexpr int kThreads = 4;

/// Has the source, and for the CPU and CUDA what was built from it, best first. Its kernels work on
/// i32, a block to a row:
///
///   combine(a, b, out, k, width, height, a_stride, b_stride, out_stride): out = a + b + k
///   reverse(data, width): reverses each row in place, through shared memory
const rt::Unit& unit_for(Backend backend);

/// Builds plans for the arguments (in: i32[w, h], k: i32 = 1, out: i32[w, h]).
class PlanBuilder {
 public:
  static constexpr rt::BufferRef kIn{rt::BufferRef::Kind::Argument, 0};
  static constexpr rt::BufferRef kOut{rt::BufferRef::Kind::Argument, 2};
  /// One row of 0, 1, 2 and so on up to 63.
  static constexpr rt::BufferRef kRamp{rt::BufferRef::Kind::Constant, 0};

  explicit PlanBuilder(Backend backend, int rank = 2);

  /// Lets it run in strips of rows. It comes before the kernels.
  void cut_rows();
  rt::Slot literal(int64_t value);
  rt::Slot compute(rt::Opcode opcode, rt::Slot a, rt::Slot b);
  void add(rt::Step::Kind kind, rt::Slot value, std::vector<std::string> message = {},
           std::vector<rt::Slot> details = {});
  rt::BufferRef temporary();
  /// By default on the back end's own device.
  void combine(rt::BufferRef a, rt::BufferRef b, rt::BufferRef out, bool on_host = false);
  /// Repeats the steps from `first_step` on.
  void loop(size_t first_step, rt::Slot count);

  rt::Bundle bundle() const;
  Program program(const ProgramOptions& options = {}) const;

  rt::Plan plan;
  rt::Slot k, width, height;

 private:
  rt::Slot emit(rt::Instruction instruction);
  rt::Slot stride_of(rt::BufferRef buffer, rt::Place place);

  Backend backend_;
  int rank_;
};

/// out = 2 in + k, in one kernel.
PlanBuilder doubler(Backend backend);
/// out = 4 in + 3 k, in two branches that a third kernel joins.
PlanBuilder diamond(Backend backend);

/// Holds x + 100 y.
Buffer<int> ramp(int width, int height);
/// Whether `buffer` holds scale * (x + 100 y) + offset, counted from its mins.
bool holds_ramp(const Buffer<int>& buffer, int scale, int offset);

/// The message of the Error that `action` throws, or "".
std::string error_of(const std::function<void()>& action);

}  // namespace bromide::fixtures
