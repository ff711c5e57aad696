// The directives that shape the loops of one stage. Tiling and the GPU forms are built from split,
// reorder and mark, and inherit their checks.
#include <algorithm>

#include "analysis/recurrence.h"
#include "analysis/reduction.h"
#include "analysis/simplify.h"
#include "ir/build.h"
#include "schedule/invocation.h"
#include "support/text.h"

namespace bromide::schedule {
namespace {

using ir::Expr;
using ir::LoopKind;
using Kind = ir::DirectiveArg::Kind;
using Names = std::vector<std::string>;

constexpr size_t kMostLoops = 64;

class Nest {
 public:
  explicit Nest(Invocation& call) : call_(call), stage_(call.stage()) {}

  void split(const std::string& old, const std::string& outer, const std::string& inner,
             const Expr& factor, Tail tail) {
    const size_t at = find(old);
    const Loop whole = stage_.loops[at];
    if (outer == inner) Invocation::refuse(concat("both parts are called '", outer, "'."));
    check_unused(outer, {old});
    check_unused(inner, {old});
    check_tail(whole, tail);
    if (stage_.loops.size() >= kMostLoops) {
      Invocation::refuse(concat("a stage can have at most ", kMostLoops, " loops."));
    }
    const int inner_id = stage_.next_id++;
    const int outer_id = stage_.next_id++;
    stage_.splits.push_back(
        {false, whole.id, outer_id, inner_id, checked_factor(factor), tail, whole.reduces});
    stage_.loops.insert(stage_.loops.begin() + static_cast<std::ptrdiff_t>(at), whole);
    set_identity(stage_.loops[at], inner_id, inner);
    set_identity(stage_.loops[at + 1], outer_id, outer);
  }

  void fuse(const std::string& inner, const std::string& outer, const std::string& fused) {
    const Loop low = stage_.loops[find(inner)];
    const Loop high = stage_.loops[find(outer)];
    if (low.id == high.id) Invocation::refuse(concat("'", inner, "' cannot be fused with itself."));
    check_unused(fused, {inner, outer});
    std::vector<Loop> order = stage_.loops;
    std::erase_if(order, [&](const Loop& loop) { return loop.id == high.id; });
    const auto place = std::find_if(order.begin(), order.end(),
                                    [&](const Loop& loop) { return loop.id == low.id; });
    order.insert(place + 1, high);
    check_order(order);

    stage_.loops.erase(stage_.loops.begin() + static_cast<std::ptrdiff_t>(find(outer)));
    Loop& loop = stage_.loops[find(inner)];
    set_identity(loop, stage_.next_id++, fused);
    loop.reduces = low.reduces || high.reduces;
    loop.independent = low.independent && high.independent;
    stage_.splits.push_back({true, loop.id, high.id, low.id, {}, Tail::Auto, loop.reduces});
  }

  void rename(const std::string& old, const std::string& name) {
    check_unused(name, {old});
    stage_.loops[find(old)].name = name;
  }

  void reorder(const Names& names) {
    std::vector<size_t> from;
    for (const std::string& name : names) from.push_back(find(name));
    std::vector<size_t> to = from;
    std::sort(to.begin(), to.end());
    if (const auto twice = std::adjacent_find(to.begin(), to.end()); twice != to.end()) {
      Invocation::refuse(concat("'", stage_.loops[*twice].name, "' is named twice."));
    }
    std::vector<Loop> order = stage_.loops;
    for (size_t i = 0; i < from.size(); ++i) order[to[i]] = stage_.loops[from[i]];
    check_order(order);
    stage_.loops = std::move(order);
  }

  void mark(const std::string& name, LoopKind kind, bool lanes = false) {
    Loop& loop = stage_.loops[find(name)];
    loop.lanes = lanes;
    loop.kind = kind;
    loop.location = call_.directive.location;
  }

  void mark(const Names& names, LoopKind kind) {
    if (names.empty()) call_.refuse_arguments();
    for (const std::string& name : names) mark(name, kind);
  }

  void tile(const Names& whole, const Names& outer, const Names& inner,
            const std::vector<Expr>& factors, const std::vector<Tail>& tails) {
    if (whole.empty() || outer.size() != whole.size() || inner.size() != whole.size() ||
        factors.size() != whole.size() || tails.size() != whole.size()) {
      call_.refuse_arguments();
    }
    for (size_t i = 0; i < whole.size(); ++i)
      split(whole[i], outer[i], inner[i], factors[i], tails[i]);
    Names order = inner;
    order.insert(order.end(), outer.begin(), outer.end());
    reorder(order);
  }

  /// For the loops that a directive makes without naming them.
  std::string fresh_name(const std::string& base) const {
    return concat(base, '.', stage_.next_id);
  }

 private:
  size_t find(const std::string& name) const {
    Names known;
    for (size_t i = 0; i < stage_.loops.size(); ++i) {
      if (stage_.loops[i].name == name) return i;
      if (stage_.loops[i].name != kOutermost) known.push_back(stage_.loops[i].name);
    }
    Invocation::refuse(concat("this stage has no loop '", name,
                              "'. Its loops, innermost first, are (", join(known, ", "), ")."));
  }

  static void set_identity(Loop& loop, int id, const std::string& name) {
    loop.id = id;
    loop.name = name;
  }

  void check_unused(const std::string& name, const Names& replaced) const {
    if (std::find(replaced.begin(), replaced.end(), name) != replaced.end()) return;
    for (const Loop& loop : stage_.loops) {
      if (loop.name == name) {
        Invocation::refuse(concat("this stage already has a loop '", name, "'. Use a new name."));
      }
    }
  }

  static Expr checked_factor(const Expr& factor) {
    if (!factor.type().is_int_or_uint()) Invocation::refuse("a split factor must be an integer.");
    if (const auto size = ir::as_int(factor); size && (*size <= 0 || *size > (1 << 30))) {
      Invocation::refuse(concat("a split factor must be from 1 to 2^30, not ", *size, '.'));
    }
    return analysis::Simplifier()(ir::cast(Int(32), factor));
  }

  void check_tail(const Loop& loop, Tail tail) const {
    if (loop.reduces && (tail == Tail::RoundUp || tail == Tail::ShiftInwards)) {
      Invocation::refuse(concat("'", loop.name,
                                "' belongs to a reduction domain, so this tail would "
                                "add or repeat terms. Use TailStrategy::GuardWithIf."));
    }
    if (call_.directive.stage > 0 && tail == Tail::ShiftInwards) {
      Invocation::refuse(
          "ShiftInwards would apply an update twice to some elements. Use "
          "TailStrategy::GuardWithIf or RoundUp.");
    }
  }

  void check_order(const std::vector<Loop>& order) const {
    const auto dependent = [](const std::vector<Loop>& loops) {
      std::vector<int> ids;
      for (const Loop& loop : loops) {
        if (!loop.independent) ids.push_back(loop.id);
      }
      return ids;
    };
    if (stage_.races_allowed || dependent(order) == dependent(stage_.loops)) return;
    const auto reduction = analysis::as_reduction(call_.func(), call_.directive.stage);
    if (!reduction || !reduction->commutative) {
      Invocation::refuse(
          "this changes the order of the reduction's steps, and the update is not "
          "known to be associative and commutative. Keep the domain's variables in order.");
    }
  }

  Invocation& call_;
  StageSchedule& stage_;
};

Names slice(const Names& names, size_t part, size_t size) {
  const auto first = names.begin() + static_cast<std::ptrdiff_t>(part * size);
  return {first, first + static_cast<std::ptrdiff_t>(size)};
}

// The device is the target's, whichever GPU interface a directive names.
void skip_device_api(Invocation& call) {
  const std::string api = call.optional_word("DeviceAPI");
  if (!api.empty() && api != "Default_GPU" && api != "CUDA" && api != "OpenCL") {
    Invocation::refuse(
        concat("DeviceAPI::", api, " is not supported. Use Default_GPU, CUDA or OpenCL."));
  }
}

std::vector<Tail> read_tails(Invocation& call, size_t count) {
  if (!call.next_is(Kind::List)) return std::vector<Tail>(count, call.optional_tail());
  ir::Directive list = call.directive;
  list.args = call.take().items;
  Invocation items(call.scheduled, list);
  std::vector<Tail> tails;
  for (size_t i = 0; i < list.args.size(); ++i) tails.push_back(items.optional_tail());
  return tails;
}

// Returns the outer and the inner loops.
std::pair<Names, Names> tile(Invocation& call) {
  Names names;
  for (Names more = call.names(); !more.empty(); more = call.names()) {
    names.insert(names.end(), more.begin(), more.end());
  }
  const std::vector<Expr> factors = call.values();
  const size_t rank = factors.size();
  if (rank == 0 || (names.size() != 2 * rank && names.size() != 3 * rank)) call.refuse_arguments();
  const size_t groups = names.size() / rank;
  const Names outer = slice(names, groups - 2, rank);
  const Names inner = slice(names, groups - 1, rank);
  Nest(call).tile(slice(names, 0, rank), outer, inner, factors, read_tails(call, rank));
  return {outer, inner};
}

// vectorize(x) marks x; vectorize(x, 8) splits it first.
template <LoopKind kind>
void mark_or_split(Invocation& call) {
  Nest nest(call);
  std::string name = call.name();
  if (call.next_is(Kind::Value)) {
    const std::string inner = nest.fresh_name(name);
    const Expr factor = call.value();
    nest.split(name, name, inner, factor, call.optional_tail());
    if (kind != LoopKind::Parallel) name = inner;
  }
  nest.mark(name, kind);
}

template <LoopKind kind>
void mark_gpu(Invocation& call) {
  Nest(call).mark(call.names(), kind);
  skip_device_api(call);
}

void gpu_lanes(Invocation& call) {
  Nest(call).mark(call.name(), LoopKind::GpuThread, true);
  skip_device_api(call);
}

void split(Invocation& call) {
  const Names names = call.names();
  if (names.size() != 3) call.refuse_arguments();
  const Expr factor = call.value();
  Nest(call).split(names[0], names[1], names[2], factor, call.optional_tail());
}

void fuse(Invocation& call) {
  const Names names = call.names();
  if (names.size() != 3) call.refuse_arguments();
  Nest(call).fuse(names[0], names[1], names[2]);
}

void rename(Invocation& call) {
  const std::string old = call.name();
  Nest(call).rename(old, call.name());
}

void gpu_tile(Invocation& call) {
  const auto [blocks, threads] = tile(call);
  Nest(call).mark(blocks, LoopKind::GpuBlock);
  Nest(call).mark(threads, LoopKind::GpuThread);
  skip_device_api(call);
}

void gpu(Invocation& call) {
  const Names names = call.names();
  if (names.size() % 2 != 0) call.refuse_arguments();
  Nest(call).mark(slice(names, 0, names.size() / 2), LoopKind::GpuBlock);
  Nest(call).mark(slice(names, 1, names.size() / 2), LoopKind::GpuThread);
  skip_device_api(call);
}

void gpu_single_thread(Invocation& call) {
  Nest nest(call);
  for (const LoopKind kind : {LoopKind::GpuThread, LoopKind::GpuBlock}) {
    const std::string name = nest.fresh_name("single");
    nest.split(kOutermost, kOutermost, name, ir::make_i32(1), Tail::Auto);
    nest.mark(name, kind);
  }
  skip_device_api(call);
}

void atomic(Invocation& call) {
  const bool unchecked = call.next_is(Kind::Value) && !ir::is_const(call.value(), 0);
  StageSchedule& stage = call.stage();
  if (call.directive.stage == 0) return;
  const auto reduction = analysis::as_reduction(call.func(), call.directive.stage);
  if (!reduction && !unchecked) {
    Invocation::refuse("the update is not known to be associative. If it is, write atomic(true).");
  }
  if (call.func().tuple_size() > 1 && (!reduction || !reduction->commutative)) {
    Invocation::refuse(
        "the elements of this tuple depend on each other, and cannot be updated "
        "atomically together. Use rfactor().");
  }
  stage.atomic = true;
}

void parallel_scan(Invocation& call) {
  StageSchedule& stage = call.stage();
  if (!analysis::as_scan(call.func(), call.directive.stage)) {
    Invocation::refuse(concat(
        "this is not an update that walks a line and takes a linear combination of up to ",
        analysis::kHighestRecurrenceOrder,
        " elements before, or a running minimum, maximum or bitwise operation. Leave it serial."));
  }
  stage.is_parallel_scan = true;
}

void specialize(Invocation& call) {
  if (!call.next_is(Kind::Value)) call.refuse_arguments();
  ir::Directive refined = call.directive;
  refined.conditions.push_back(call.take().value);
  Invocation(call.scheduled, refined).stage();
}

void specialize_fail(Invocation& call) {
  const ir::DirectiveArg& message = call.take();
  const std::string& text = message.kind == Kind::Value ? message.value->name : message.text;
  call.stage().failure = text.empty() ? "no specialization applies" : text;
}

}  // namespace

std::vector<Method> loop_methods() {
  constexpr std::string_view kTileUsage = "x, y, [xo, yo,] xi, yi, width, height[, tail]";
  return {
      {"split", "old, outer, inner, factor[, tail]", split},
      {"fuse", "inner, outer, fused", fuse},
      {"rename", "old, new", rename},
      {"reorder", "innermost, ..., outermost",
       [](Invocation& call) { Nest(call).reorder(call.names()); }},
      {"tile", kTileUsage, [](Invocation& call) { tile(call); }},
      {"serial", "x", [](Invocation& call) { Nest(call).mark(call.name(), LoopKind::Serial); }},
      {"parallel", "x[, task_size[, tail]]", mark_or_split<LoopKind::Parallel>},
      {"vectorize", "x[, width[, tail]]", mark_or_split<LoopKind::Vector>},
      {"unroll", "x[, factor[, tail]]", mark_or_split<LoopKind::Unrolled>},
      {"gpu_blocks", "x[, y[, z]]", mark_gpu<LoopKind::GpuBlock>},
      {"gpu_threads", "x[, y[, z]]", mark_gpu<LoopKind::GpuThread>},
      {"gpu_lanes", "x", gpu_lanes},
      {"gpu_tile", kTileUsage, gpu_tile},
      {"gpu", "blocks..., threads...", gpu},
      {"gpu_single_thread", "", gpu_single_thread},
      {"gpu_block_size", "threads",
       [](Invocation& call) {
         call.stage().block_size = static_cast<int>(call.positive_constant());
       }},
      {"atomic", "[true]", atomic},
      {"parallel_scan", "", parallel_scan},
      {"allow_race_conditions", "", [](Invocation& call) { call.stage().races_allowed = true; }},
      {"specialize", "condition", specialize},
      {"specialize_fail", "message", specialize_fail},
  };
}

}  // namespace bromide::schedule
