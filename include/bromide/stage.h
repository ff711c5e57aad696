// The schedule's directives for one definition of a Func. docs/schedules.md says what each does.
// They are recorded here, and checked when the pipeline is compiled.
#pragma once

#include <bromide/target.h>
#include <bromide/var.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace bromide {

class Func;
class ImageParam;
class Stage;

namespace dsl {
struct FuncState;
struct LevelState;
}  // namespace dsl

enum class TailStrategy {
  RoundUp,
  GuardWithIf,
  Predicate,
  PredicateLoads,
  PredicateStores,
  ShiftInwards,
  ShiftInwardsAndBlend,
  RoundUpAndBlend,
  Auto
};
enum class MemoryType {
  Auto,
  Heap,
  Stack,
  Register,
  GPUShared,
  GPUTexture,
  LockedCache,
  VTCM,
  AMXTile
};
enum class LoopAlignStrategy { AlignStart, AlignEnd, NoAlign, Auto };
enum class PrefetchBoundStrategy { Clamp, GuardWithIf, NonFaulting };
enum class Partition { Auto, Never, Always };

/// A place in the loop nest. Copies share it, and `set` may change it until the pipeline is
/// compiled, even after directives have used it.
class LoopLevel {
 public:
  /// Undefined.
  LoopLevel();
  /// `stage` 0 is the pure definition; by default it is the last one.
  LoopLevel(const Func& func, const VarOrRVar& loop, int stage = -1);
  static LoopLevel inlined();
  static LoopLevel root();

  void set(const LoopLevel& other);
  LoopLevel& lock() { return *this; }
  bool defined() const;
  bool is_inlined() const;
  bool is_root() const;
  bool operator==(const LoopLevel& other) const;
  bool operator!=(const LoopLevel& other) const { return !(*this == other); }

 private:
  friend struct detail::Access;
  std::shared_ptr<dsl::LevelState> state_;
};

/// One loop of a definition.
struct LoopDescription {
  std::string var;
  bool reduces = false;
  bool is_rvar() const { return reduces; }
  bool is_pure() const { return !reduces; }
};

namespace detail {

/// One argument of a directive. Those left at their default are not recorded.
struct Operand {
  enum class Kind : uint8_t { Default, Name, Value, Word, List, Level };
  Operand(const VarOrRVar& loop);
  Operand(const Expr& e) : kind(Kind::Value), value(e) {}
  Operand(const Func& func);
  Operand(const Stage& stage);
  Operand(const LoopLevel& place);
  Operand(TailStrategy strategy);
  Operand(MemoryType memory);
  Operand(DeviceAPI device);
  Operand(Partition policy);
  explicit Operand(std::vector<Operand> list) : kind(Kind::List), items(std::move(list)) {}

  Kind kind = Kind::Default;
  std::string text;
  Expr value;
  std::vector<Operand> items;
  std::shared_ptr<dsl::LevelState> level;
};

struct StageHandle {
  void record(const char* method, const std::vector<Operand>& operands) const;
  void tile(const std::vector<VarOrRVar>& loops, const std::vector<VarOrRVar>& outers,
            const std::vector<VarOrRVar>& inners, const std::vector<Expr>& factors,
            const std::vector<TailStrategy>& tails) const;

  std::shared_ptr<dsl::FuncState> func;
  int stage = 0;
  std::vector<Expr> conditions;
};

/// What a Func and a Stage have in common. Each call returns its receiver, so that they chain.
template <typename Self>
class LoopDirectives {
 protected:
  using Loop = const VarOrRVar&;
  using Loops = const std::vector<VarOrRVar>&;
  using Size = const Expr&;
  using Tail = TailStrategy;
  static constexpr Tail kAuto = Tail::Auto;
  static constexpr DeviceAPI kGpu = DeviceAPI::Default_GPU;

 public:
  Self& split(Loop old, Loop outer, Loop inner, Size factor, Tail tail = kAuto) {
    return record("split", {old, outer, inner, factor, tail});
  }
  Self& fuse(Loop inner, Loop outer, Loop fused) { return record("fuse", {inner, outer, fused}); }
  Self& rename(Loop old, Loop fresh) { return record("rename", {old, fresh}); }
  Self& reorder(Loop only) { return record("reorder", {only}); }
  Self& reorder(std::initializer_list<VarOrRVar> loops) { return record_each("reorder", loops); }
  Self& reorder(Loops loops) { return record_each("reorder", loops); }
  template <typename... Rest>
  Self& reorder(Loop innermost, Loop next, const Rest&... rest) {
    return record("reorder", {innermost, next, VarOrRVar(rest)...});
  }

  Self& serial(Loop x) { return record("serial", {x}); }
  Self& parallel(Loop x) { return record("parallel", {x}); }
  Self& vectorize(Loop x) { return record("vectorize", {x}); }
  Self& unroll(Loop x) { return record("unroll", {x}); }
  Self& parallel(Loop x, Size task, Tail tail = kAuto) {
    return record("parallel", {x, task, tail});
  }
  Self& vectorize(Loop x, Size width, Tail tail = kAuto) {
    return record("vectorize", {x, width, tail});
  }
  Self& unroll(Loop x, Size factor, Tail tail = kAuto) {
    return record("unroll", {x, factor, tail});
  }

  Self& tile(Loop x, Loop y, Loop xo, Loop yo, Loop xi, Loop yi, Size w, Size h,
             Tail tail = kAuto) {
    return record("tile", {x, y, xo, yo, xi, yi, w, h, tail});
  }
  Self& tile(Loop x, Loop y, Loop xi, Loop yi, Size w, Size h, Tail tail = kAuto) {
    return record("tile", {x, y, xi, yi, w, h, tail});
  }
  Self& tile(Loops loops, Loops outers, Loops inners, const std::vector<Expr>& factors,
             const std::vector<Tail>& tails) {
    handle_.tile(loops, outers, inners, factors, tails);
    return static_cast<Self&>(*this);
  }
  Self& tile(Loops loops, Loops outers, Loops inners, const std::vector<Expr>& factors,
             Tail tail = kAuto) {
    return tile(loops, outers, inners, factors, std::vector<Tail>(loops.size(), tail));
  }
  Self& tile(Loops loops, Loops inners, const std::vector<Expr>& factors, Tail tail = kAuto) {
    return tile(loops, loops, inners, factors, tail);
  }

  Self& gpu_blocks(Loop x, DeviceAPI api = kGpu) { return record("gpu_blocks", {x, api}); }
  Self& gpu_blocks(Loop x, Loop y, DeviceAPI api = kGpu) {
    return record("gpu_blocks", {x, y, api});
  }
  Self& gpu_blocks(Loop x, Loop y, Loop z, DeviceAPI api = kGpu) {
    return record("gpu_blocks", {x, y, z, api});
  }
  Self& gpu_threads(Loop x, DeviceAPI api = kGpu) { return record("gpu_threads", {x, api}); }
  Self& gpu_threads(Loop x, Loop y, DeviceAPI api = kGpu) {
    return record("gpu_threads", {x, y, api});
  }
  Self& gpu_threads(Loop x, Loop y, Loop z, DeviceAPI api = kGpu) {
    return record("gpu_threads", {x, y, z, api});
  }
  Self& gpu_lanes(Loop x, DeviceAPI api = kGpu) { return record("gpu_lanes", {x, api}); }
  Self& gpu_single_thread(DeviceAPI api = kGpu) { return record("gpu_single_thread", {api}); }
  Self& gpu(Loop bx, Loop tx, DeviceAPI api = kGpu) {
    return gpu_blocks(bx, api).gpu_threads(tx, api);
  }
  Self& gpu(Loop bx, Loop by, Loop tx, Loop ty, DeviceAPI api = kGpu) {
    return gpu_blocks(bx, by, api).gpu_threads(tx, ty, api);
  }
  Self& gpu(Loop bx, Loop by, Loop bz, Loop tx, Loop ty, Loop tz, DeviceAPI api = kGpu) {
    return gpu_blocks(bx, by, bz, api).gpu_threads(tx, ty, tz, api);
  }
  Self& gpu_tile(Loop x, Loop tx, Size w, Tail tail = kAuto, DeviceAPI api = kGpu) {
    return record("gpu_tile", {x, tx, w, tail, api});
  }
  Self& gpu_tile(Loop x, Loop bx, Loop tx, Size w, Tail tail = kAuto, DeviceAPI api = kGpu) {
    return record("gpu_tile", {x, bx, tx, w, tail, api});
  }
  Self& gpu_tile(Loop x, Loop y, Loop tx, Loop ty, Size w, Size h, Tail tail = kAuto,
                 DeviceAPI api = kGpu) {
    return record("gpu_tile", {x, y, tx, ty, w, h, tail, api});
  }
  Self& gpu_tile(Loop x, Loop y, Loop bx, Loop by, Loop tx, Loop ty, Size w, Size h,
                 Tail tail = kAuto, DeviceAPI api = kGpu) {
    return record("gpu_tile", {x, y, bx, by, tx, ty, w, h, tail, api});
  }
  Self& gpu_tile(Loop x, Loop y, Loop z, Loop tx, Loop ty, Loop tz, Size w, Size h, Size d,
                 Tail tail = kAuto, DeviceAPI api = kGpu) {
    return record("gpu_tile", {x, y, z, tx, ty, tz, w, h, d, tail, api});
  }
  Self& gpu_tile(Loop x, Loop y, Loop z, Loop bx, Loop by, Loop bz, Loop tx, Loop ty, Loop tz,
                 Size w, Size h, Size d, Tail tail = kAuto, DeviceAPI api = kGpu) {
    return record("gpu_tile", {x, y, z, bx, by, bz, tx, ty, tz, w, h, d, tail, api});
  }

  /// Bromide's own: the threads of each block of this stage's kernel.
  Self& gpu_block_size(Size threads) { return record("gpu_block_size", {threads}); }

  Self& allow_race_conditions() { return record("allow_race_conditions", {}); }
  Self& atomic(bool trust_associativity = false) {
    return trust_associativity ? record("atomic", {Expr(true)}) : record("atomic", {});
  }

  // Hints, which change no result.
  Self& compute_with(const Stage& other, Loop x, LoopAlignStrategy = LoopAlignStrategy::Auto) {
    return record("compute_with", {other, x});
  }
  Self& compute_with(const Stage& other, Loop x,
                     const std::vector<std::pair<VarOrRVar, LoopAlignStrategy>>&) {
    return compute_with(other, x);
  }
  Self& compute_with(const LoopLevel& level, LoopAlignStrategy = LoopAlignStrategy::Auto) {
    return record("compute_with", {level});
  }
  Self& compute_with(const LoopLevel& level,
                     const std::vector<std::pair<VarOrRVar, LoopAlignStrategy>>&) {
    return compute_with(level);
  }
  template <typename Source>
  Self& prefetch(const Source& source, Loop at, Loop from, Size offset = 1,
                 PrefetchBoundStrategy = PrefetchBoundStrategy::GuardWithIf) {
    if constexpr (std::is_convertible_v<const Source&, Func>) {
      const Func& func = source;
      return record("prefetch", {func, at, from, offset});
    } else {
      return record("prefetch", {at, from, offset});
    }
  }
  template <typename Source>
  Self& prefetch(const Source& source, Loop at, int offset = 1) {
    return prefetch(source, at, at, offset);
  }
  Self& partition(Loop x, Partition policy) { return record("partition", {x, policy}); }
  Self& never_partition(Loops loops) { return record_each("never_partition", loops); }
  Self& always_partition(Loops loops) { return record_each("always_partition", loops); }
  template <typename... Rest>
  Self& never_partition(Loop x, const Rest&... rest) {
    return record("never_partition", {x, VarOrRVar(rest)...});
  }
  template <typename... Rest>
  Self& always_partition(Loop x, const Rest&... rest) {
    return record("always_partition", {x, VarOrRVar(rest)...});
  }
  Self& never_partition_all() { return record("never_partition_all", {}); }
  Self& always_partition_all() { return record("always_partition_all", {}); }
  Self& hexagon(Loop x = Var::outermost()) { return record("hexagon", {x}); }

 protected:
  friend struct Access;

  Self& record(const char* method, const std::vector<Operand>& operands) {
    handle_.record(method, operands);
    return static_cast<Self&>(*this);
  }
  Self& record_each(const char* method, Loops loops) {
    return record(method, std::vector<Operand>(loops.begin(), loops.end()));
  }

  StageHandle handle_;
};

}  // namespace detail

/// What `Stage::get_schedule` gives.
class StageSchedule {
 public:
  explicit StageSchedule(std::vector<LoopDescription> loops) : loops_(std::move(loops)) {}
  /// Innermost first, as the splits, fusions and reorderings so far leave them. The last one is
  /// `Var::outermost()`.
  std::vector<LoopDescription> dims() const { return loops_; }

 private:
  std::vector<LoopDescription> loops_;
};

/// The pure definition or an update of a Func, or a specialisation of one.
class Stage : public detail::LoopDirectives<Stage> {
 public:
  std::string name() const;
  StageSchedule get_schedule() const;

  /// The schedule for the calls where `condition` holds. It starts as a copy of this one.
  Stage specialize(const Expr& condition);
  /// Refuses, with this message, the calls that no specialisation takes.
  void specialize_fail(const std::string& message);
  /// Moves this update into a new Func, in which each of these RVars is a pure dimension.
  Func rfactor(const std::vector<std::pair<RVar, Var>>& preserved);
  Func rfactor(const RVar& reduction, const Var& pure);
  // Bromide's own directives, which docs/schedules.md describes.
  Func separate() const;
  Stage& parallel_scan() { return record("parallel_scan", {}); }
  Stage& merge_reduction() { return record("merge_reduction", {}); }
  /// Says that this stage keeps the default loops on purpose.
  void unscheduled() { record("unscheduled", {}); }

 private:
  friend struct detail::Access;
  Stage() = default;
};

}  // namespace bromide
