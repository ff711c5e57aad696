#include <algorithm>
#include <set>

#include "analysis/recurrence.h"
#include "frontend/text/print.h"
#include "ir/visit.h"
#include "random/dice.h"
#include "random/generators.h"
#include "random/rewrites.h"
#include "schedule/invocation.h"
#include "schedule/variants.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using Arg = ir::DirectiveArg;

enum class Kind : uint8_t { Serial, Parallel, Vector, Block, Thread };

struct Loop {
  std::string name;
  bool reduces = false;
  Kind kind = Kind::Serial;
  std::string func;
  int stage = 0;

  bool operator==(const Loop&) const = default;
};

// Outermost first.
using Nest = std::vector<Loop>;

struct Stage {
  Nest loops;
  std::set<std::string> callees;
  bool is_scan = false;
};

// What the generator knows of a Func.
struct Node {
  std::string name;
  std::vector<std::string> vars;
  std::vector<Stage> stages;
  bool is_output = false;
  bool may_reorder = false;  // its reductions, without changing the result too much
  bool is_inlined = false;
  Nest around;
};

Arg number(int value) { return Arg::of(ir::make_i32(value)); }

bool has(const Nest& nest, Kind kind) {
  return std::any_of(nest.begin(), nest.end(),
                     [kind](const Loop& loop) { return loop.kind == kind; });
}

class Scheduler {
 public:
  Scheduler(ir::Pipeline pipeline, Dice& dice, uint64_t seed, int attempt, bool for_gpu)
      : dice_(dice), boldness_(std::max(0, 100 - 12 * attempt)) {
    uses_gpu_ = dice_.chance(for_gpu ? 95 : 10);
    directives_ = rewrite_at_random(pipeline, dice_, !is_exact(seed));
    uses_lanes_ = uses_gpu_ && dice_.chance(25);
    std::set<std::string> used;
    for (auto func = pipeline.funcs.rbegin(); func != pipeline.funcs.rend(); ++func) {
      const bool is_output = pipeline.find_output(func->name) != nullptr;
      if (!is_output && !used.contains(func->name)) continue;
      Node node = node_of(*func);
      node.is_output = is_output;
      node.may_reorder = !is_exact(seed) || !func->type(func->tuple_size() - 1).is_float();
      for (const Stage& stage : node.stages)
        used.insert(stage.callees.begin(), stage.callees.end());
      nodes_.push_back(std::move(node));
    }
  }

  /// Returns whether the directives have conditions.
  bool append_to(ir::Schedule& all) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (dares(12)) {
        add_rfactor(i);
      } else if (dares(10)) {
        add_wrapper(i);
      }
    }
    for (Node& node : nodes_) schedule(node);
    all.insert(all.end(), directives_.begin(), directives_.end());
    return has_conditions_;
  }

 private:
  bool dares(int percent) { return dice_.chance(percent * boldness_ / 100); }
  std::string fresh(const std::string& stem) { return concat(stem, names_++); }

  void emit(const std::string& func, int stage, const char* method, std::vector<Arg> args = {},
            const std::string& result = "") {
    directives_.push_back({func, stage, conditions_, method, std::move(args), result});
  }

  static Node node_of(const ir::Func& func) {
    Node node{func.name};
    for (const ir::FuncDim& dim : func.dims) node.vars.push_back(dim.var);
    for (int s = 0; s < static_cast<int>(func.stages.size()); ++s) {
      Stage& stage = node.stages.emplace_back();
      stage.is_scan = s > 0 && analysis::as_scan(func, s).has_value();
      for (const ir::DomainVar& var : func.stages[s].domain.vars)
        stage.loops.push_back({var.name, true});
      for (int d = 0; d < func.rank(); ++d) {
        if (func.is_pure_dim(s, d)) stage.loops.push_back({func.dims[d].var});
      }
      std::reverse(stage.loops.begin(), stage.loops.end());
      ir::for_each_node(ir::expressions_of(func.stages[s]), [&](const ir::Expr& e) {
        if (e.op() == ir::Op::Call && e->name != func.name) stage.callees.insert(e->name);
      });
    }
    return node;
  }

  static Stage pure_stage(const std::vector<std::string>& vars) {
    Stage stage;
    for (auto var = vars.rbegin(); var != vars.rend(); ++var) stage.loops.push_back({*var});
    return stage;
  }

  // Both add a node after `position`, as consumers come first.
  void add_rfactor(size_t& position) {
    Node& node = nodes_[position];
    Stage& stage = node.stages.back();
    if (!node.may_reorder || stage.loops.empty() || !stage.loops.back().reduces) return;
    const int index = static_cast<int>(node.stages.size()) - 1;
    if (dice_.chance(50)) split(node.name, index, stage.loops, stage.loops.size() - 1);
    const Loop kept =
        stage.loops[stage.loops.size() - 1 - dice_.index(std::min<size_t>(2, stage.loops.size()))];
    if (!kept.reduces) return;
    Node partial{fresh("partial"), node.vars};
    partial.vars.push_back(fresh("part"));
    partial.stages = {pure_stage(partial.vars), stage};
    std::replace(partial.stages[1].loops.begin(), partial.stages[1].loops.end(), kept,
                 Loop{partial.vars.back()});
    emit(node.name, index, "rfactor", {Arg::name(kept.name), Arg::name(partial.vars.back())},
         partial.name);
    std::erase_if(stage.loops, [&](const Loop& loop) { return loop.reduces && loop != kept; });
    stage.callees = {partial.name};
    nodes_.insert(nodes_.begin() + static_cast<ptrdiff_t>(++position), partial);
  }

  void add_wrapper(size_t& position) {
    Node& consumer = nodes_[position];
    const auto wrapped = std::find_if(nodes_.begin(), nodes_.end(), [&](const Node& node) {
      return consumer.stages.back().callees.contains(node.name);
    });
    if (wrapped == nodes_.end()) return;
    const bool clones = dice_.chance(30);
    Node wrapper{fresh(clones ? "clone" : "staged"), wrapped->vars, wrapped->stages};
    if (!clones) wrapper.stages = {{pure_stage(wrapper.vars).loops, {wrapped->name}}};
    emit(wrapped->name, 0, clones ? "clone_in" : "in", {Arg::name(consumer.name)}, wrapper.name);
    for (Stage& stage : consumer.stages) {
      if (stage.callees.erase(wrapped->name) > 0) stage.callees.insert(wrapper.name);
    }
    nodes_.insert(nodes_.begin() + static_cast<ptrdiff_t>(++position), wrapper);
  }

  // The loops that surround every use; nothing if there is none.
  std::optional<Nest> common_loops(const Node& node) const {
    std::optional<Nest> common;
    for (const Node* user = nodes_.data(); user != &node; ++user) {
      for (const Stage& stage : user->stages) {
        if (!stage.callees.contains(node.name)) continue;
        Nest nest = user->around;
        if (!user->is_inlined) nest.insert(nest.end(), stage.loops.begin(), stage.loops.end());
        if (!common) common = nest;
        common->erase(std::mismatch(common->begin(), common->end(), nest.begin(), nest.end()).first,
                      common->end());
      }
    }
    return common;
  }

  void schedule(Node& node) {
    if (!node.is_output) {
      const std::optional<Nest> common = common_loops(node);
      if (!common) node.stages.clear();
      node.is_inlined = !common || dice_.chance(node.stages.size() > 1 ? 15 : 30);
      node.around = common.value_or(Nest());
      if (node.is_inlined) {
        if (node.stages.size() == 1 && dice_.chance(30)) emit(node.name, 0, "compute_inline");
        return;
      }
      place(node);
      choose_storage(node);
    } else {
      emit(node.name, 0, "compute_root");
    }
    if (node.around.empty() && dares(10) && choose_device(node)) return;
    for (int s = 0; s < static_cast<int>(node.stages.size()); ++s) schedule_stage(node, s);
  }

  // Returns whether the loops are left to the directive, and so are unknown to producers.
  bool choose_device(Node& node) {
    const bool leaves_loops = dice_.chance(50);
    const bool on_gpu = (leaves_loops || uses_gpu_) && dice_.chance(50);
    emit(node.name, 0, "compute_on",
         {Arg::word(on_gpu ? "DeviceAPI::Default_GPU" : "DeviceAPI::Host")});
    for (Stage& stage : node.stages) {
      if (leaves_loops) stage.loops.clear();
    }
    return leaves_loops;
  }

  void place(Node& node) {
    Nest& around = node.around;
    const auto lanes = std::find_if(around.begin(), around.end(),
                                    [](const Loop& loop) { return loop.kind == Kind::Thread; });
    if (uses_lanes_ && lanes != around.end() && dice_.chance(80)) {
      around.erase(lanes, around.end());
    } else {
      around.resize(dice_.chance(25) ? 0 : dice_.index(around.size() + 1));
    }
    const auto is = [&](size_t i, Kind kind) { return around[i].kind == kind; };
    for (size_t i = 0; i < around.size(); ++i) {
      if (is(i, Kind::Vector)) around.resize(i);
    }
    if (around.empty()) return emit(node.name, 0, "compute_root");
    emit(node.name, 0, "compute_at",
         {Arg::name(around.back().func), Arg::name(around.back().name)});
    size_t store = around.size();
    if (is(store - 1, Kind::Serial) && dice_.chance(50)) return emit(node.name, 0, "march");
    while (store > 0 && is(store - 1, Kind::Serial) && dares(35)) --store;
    if (store == around.size()) return;
    if (store == 0) {
      emit(node.name, 0, "store_root");
    } else {
      emit(node.name, 0, "store_at",
           {Arg::name(around[store - 1].func), Arg::name(around[store - 1].name)});
    }
    if (node.vars.empty() || !dares(30)) return;
    emit(node.name, 0, "fold_storage",
         {Arg::name(dice_.pick(node.vars)), number(dice_.pick({8, 16}))});
    has_conditions_ = true;
  }

  void choose_storage(const Node& node) {
    if (dares(15)) {
      const char* memory = uses_lanes_ || has(node.around, Kind::Thread) ? "MemoryType::Register"
                           : has(node.around, Kind::Block)
                               ? "MemoryType::GPUShared"
                               : dice_.pick({"MemoryType::Heap", "MemoryType::Stack"});
      emit(node.name, 0, "store_in", {Arg::word(memory)});
      has_conditions_ = has_conditions_ || std::string_view(memory).ends_with("GPUShared");
    }
    if (has(node.around, Kind::Block) && dares(10)) emit(node.name, 0, "fetch_ahead");
    if (dice_.chance(25)) emit(node.name, 0, "share_terms");
    if (node.vars.empty()) return;
    if (node.vars.size() > 1 && dice_.chance(15)) {
      std::vector<Arg> order;
      for (const std::string& var : node.vars) order.push_back(Arg::name(var));
      dice_.shuffle(order);
      emit(node.name, 0, "reorder_storage", order);
    }
    if (dice_.chance(10)) {
      const Arg padded = Arg::name(dice_.pick(node.vars));
      const int multiple = dice_.pick({4, 16});
      emit(node.name, 0, "align_storage", {padded, number(multiple), number(multiple / 8)});
    }
    const Arg var = Arg::name(dice_.pick(node.vars));
    if (dares(8)) emit(node.name, 0, "align_bounds", {var, number(dice_.pick({2, 3, 8}))});
    if (dice_.chance(5)) emit(node.name, 0, "set_estimate", {var, number(0), number(64)});
    if (dice_.chance(5))
      emit(node.name, 0,
           dice_.pick({"async", "memoize", "hoist_storage_root", "no_profiling", "add_trace_tag",
                       "trace_loads", "trace_realizations", "trace_stores"}));
    if (dice_.chance(3)) emit(node.name, 0, "ring_buffer", {number(2)});
    if (node.around.empty() && dares(14)) {
      const Arg last = Arg::name(node.vars.back());
      const Arg extent = number(node.vars.size() == 3 ? 24 : 100);
      if (dice_.chance(30)) {
        emit(node.name, 0, "bound_extent", {last, extent});
      } else {
        emit(node.name, 0, "bound", {last, number(-12), extent});
      }
      has_conditions_ = true;
    }
  }

  void add_tail(std::vector<Arg>& args, bool reduces, int stage) {
    if (dice_.chance(25))
      return args.push_back(
          Arg::word(dice_.pick({"TailStrategy::GuardWithIf", "TailStrategy::Predicate",
                                "TailStrategy::PredicateLoads"})));
    if (reduces || !dares(12)) return;
    args.push_back(
        Arg::word(stage == 0 && dice_.chance(50)
                      ? "TailStrategy::ShiftInwards"
                      : dice_.pick({"TailStrategy::RoundUp", "TailStrategy::PredicateStores"})));
    has_conditions_ = true;
  }

  // The inner part follows the outer one, at `position` + 1.
  void split(const std::string& func, int stage, Nest& loops, size_t position, int factor = 0) {
    const Loop whole = loops[position];
    const Loop outer{fresh("outer"), whole.reduces}, inner{fresh("inner"), whole.reduces};
    if (factor == 0) factor = dice_.pick({1, 2, 3, 4, 4, 5, 8, 16});
    std::vector<Arg> args = {Arg::name(whole.name), Arg::name(outer.name), Arg::name(inner.name),
                             number(factor)};
    add_tail(args, whole.reduces, stage);
    emit(func, stage, "split", args);
    loops[position] = inner;
    loops.insert(loops.begin() + static_cast<ptrdiff_t>(position), outer);
  }

  void emit_order(const std::string& func, int stage, const Nest& loops) {
    std::vector<Arg> names;
    for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop)
      names.push_back(Arg::name(loop->name));
    if (names.size() > 1) emit(func, stage, "reorder", names);
  }

  // Shuffles, but keeps the domain's loops in their order.
  void reorder(const std::string& func, int stage, Nest& loops) {
    Nest shuffled = loops;
    dice_.shuffle(shuffled);
    auto next = loops.begin();
    for (Loop& loop : shuffled) {
      if (!loop.reduces) continue;
      next = std::find_if(next, loops.end(), [](const Loop& other) { return other.reduces; });
      loop = *next++;
    }
    loops = shuffled;
    emit_order(func, stage, loops);
  }

  void reshape(const std::string& func, int stage, Nest& loops) {
    const size_t at = dice_.index(loops.size());
    if (dice_.chance(10)) {
      const std::string old = std::exchange(loops[at].name, fresh("renamed"));
      emit(func, stage, "rename", {Arg::name(old), Arg::name(loops[at].name)});
      return mark(func, stage, loops[at], "serial", Kind::Serial);
    }
    if (dice_.chance(40)) return split(func, stage, loops, at);
    if (dice_.chance(50)) return reorder(func, stage, loops);
    if (at + 1 == loops.size() || loops[at].reduces != loops[at + 1].reduces) return;
    const Loop fused{fresh("fused"), loops[at].reduces};
    emit(func, stage, "fuse",
         {Arg::name(loops[at + 1].name), Arg::name(loops[at].name), Arg::name(fused.name)});
    loops.erase(loops.begin() + static_cast<ptrdiff_t>(at));
    loops[at] = fused;
  }

  // Tiles the innermost one or two of the first `count` loops, and returns how many that was.
  size_t tile(const std::string& func, int stage, Nest& loops, size_t count, bool on_gpu) {
    const size_t rank = std::min<size_t>(count, dice_.pick({1, 2, 2}));
    const Nest whole(loops.begin() + static_cast<ptrdiff_t>(count - rank),
                     loops.begin() + static_cast<ptrdiff_t>(count));
    Nest parts;
    std::vector<Arg> args;
    for (const Kind kind : {Kind::Block, Kind::Thread}) {
      for (const Loop& loop : whole)
        parts.push_back(
            {fresh(kind == Kind::Block ? "b" : "t"), loop.reduces, on_gpu ? kind : Kind::Serial});
    }
    for (const Loop* group :
         {whole.data(), std::as_const(parts).data(), std::as_const(parts).data() + rank}) {
      for (size_t i = rank; i-- > 0;) args.push_back(Arg::name(group[i].name));
    }
    args.push_back(number(dice_.pick({3, 4, 8, 16, 32})));
    if (rank == 2) args.push_back(number(dice_.pick({1, 2, 4, 5})));
    add_tail(args, whole.back().reduces, stage);
    emit(func, stage, on_gpu ? "gpu_tile" : rank == 2 ? "tile" : "split", args);
    const auto first = loops.begin() + static_cast<ptrdiff_t>(count - rank);
    loops.insert(loops.erase(first, first + static_cast<ptrdiff_t>(rank)), parts.begin(),
                 parts.end());
    return rank;
  }

  void mark(const std::string& func, int stage, Loop& loop, const char* method, Kind kind) {
    emit(func, stage, method, {Arg::name(loop.name)});
    loop.kind = kind;
  }

  // The innermost of the first `count` loops goes to lanes. Producers meet it at the loop outside.
  void spread_over_warps(const Node& node, int stage, Nest& loops, size_t count) {
    const std::string& func = node.name;
    if (has(node.around, Kind::Block)) {
      if (dice_.chance(50)) return mark(func, stage, loops[count - 1], "gpu_lanes", Kind::Thread);
      split(func, stage, loops, count - 1, dice_.pick({4, 8, 32}));
      return mark(func, stage, loops[count], "gpu_lanes", Kind::Thread);
    }
    const size_t rank = tile(func, stage, loops, count, true);
    mark(func, stage, loops[count + rank - 1], "gpu_lanes", Kind::Thread);
    // To producers, a warp is a block of its own.
    if (rank == 2) loops[count].kind = Kind::Block;
  }

  // `count` leading loops may run at once.
  void spread_over_gpu(const Node& node, int stage, Nest& loops, size_t count) {
    const std::string& func = node.name;
    if (uses_lanes_ && count > 0) return spread_over_warps(node, stage, loops, count);
    if (has(node.around, Kind::Block)) {
      if (count == 0 || dice_.chance(15)) return;
      split(func, stage, loops, count - 1, dice_.pick({4, 8, 32}));
      return mark(func, stage, loops[count], dice_.chance(10) ? "gpu_lanes" : "gpu_threads",
                  Kind::Thread);
    }
    if (count == 0 || dice_.chance(4)) {
      emit(func, stage, "gpu_single_thread");
      for (Loop& loop : loops) loop.kind = Kind::Thread;  // to producers, all are inside one
      return;
    }
    if (dice_.chance(10)) return mark(func, stage, loops[0], "gpu_blocks", Kind::Block);
    if (dice_.chance(8)) {
      split(func, stage, loops, count - 1);
      loops[count - 1].kind = Kind::Block;
      loops[count].kind = Kind::Thread;
      return emit(func, stage, "gpu",
                  {Arg::name(loops[count - 1].name), Arg::name(loops[count].name)});
    }
    const size_t outer = count - tile(func, stage, loops, count, true);
    if (dice_.chance(20)) emit(func, stage, "gpu_block_size", {number(dice_.pick({1, 7, 32, 64}))});
    if (outer > 0 && dice_.chance(80))
      mark(func, stage, loops[outer - 1], "gpu_blocks", Kind::Block);
  }

  void schedule_loops(const Node& node, int stage, Nest& loops) {
    const std::string& func = node.name;
    for (int i = dice_.pick({0, 0, 1, 2, 3}); i > 0 && !loops.empty(); --i)
      reshape(func, stage, loops);
    const bool scans = node.stages[stage].is_scan;
    const bool is_atomic = stage > 0 && node.may_reorder && dares(scans ? 70 : 15);
    if (is_atomic) emit(func, stage, scans ? "parallel_scan" : "atomic");
    if (!loops.empty() && dice_.chance(8)) {
      const char* hint =
          dice_.pick({"align_extent", "always_partition", "always_partition_all", "bound_storage",
                      "compute_with", "hexagon", "hoist_storage", "never_partition",
                      "never_partition_all", "partition", "prefetch", "unscheduled"});
      emit(func, stage, hint, {Arg::name(dice_.pick(loops).name)});
    }
    // The permission is never used, as a race has no right answer.
    if (stage > 0 && dice_.chance(5)) emit(func, stage, "allow_race_conditions");
    const auto is_serial = [&](const Loop& loop) { return loop.reduces && !is_atomic; };

    std::optional<Loop> innermost;
    if (!loops.empty() && dice_.chance(50)) {
      split(func, stage, loops, loops.size() - 1, dice_.pick({2, 3, 4, 4, 8}));
      const bool is_vector = !is_serial(loops.back()) && dice_.chance(65);
      mark(func, stage, loops.back(), is_vector ? "vectorize" : "unroll",
           is_vector ? Kind::Vector : Kind::Serial);
      innermost = loops.back();
      loops.pop_back();
    }
    const size_t count = std::find_if(loops.begin(), loops.end(), is_serial) - loops.begin();
    if (uses_gpu_ && !has(node.around, Kind::Thread) && dice_.chance(92)) {
      spread_over_gpu(node, stage, loops, count);
    } else if (count > 0) {
      if (dice_.chance(25)) tile(func, stage, loops, count, false);
      if (!uses_gpu_ && dice_.chance(40)) mark(func, stage, loops[0], "parallel", Kind::Parallel);
    }
    if (innermost) loops.push_back(*innermost);
  }

  void schedule_stage(Node& node, int stage) {
    Nest& loops = node.stages[stage].loops;
    const bool specializes = dares(10);
    const ir::Expr k = ir::make_symbol(ir::Op::Param, Int(32), "k");
    const ir::Expr condition =
        ir::make(dice_.pick({ir::Op::Eq, ir::Op::Lt}), Bool(), {k, ir::make_i32(3)});
    schedule_loops(node, stage, loops);
    if (specializes) {
      emit(node.name, stage, "specialize", {Arg::of(condition)});
      conditions_ = {condition};
      if (!loops.empty() && loops.back().kind == Kind::Serial) {
        emit(node.name, stage, "unroll", {Arg::name(loops.back().name), number(2)});
      }
      conditions_.clear();
      if (dice_.chance(30)) {
        const ir::Expr always = ir::make(ir::Op::Lt, Bool(), {k, ir::make_i32(100)});
        emit(node.name, stage, "specialize", {Arg::of(always)});
        emit(node.name, stage, "specialize_fail",
             {Arg::of(ir::make_symbol(ir::Op::Text, Handle(), "k is too large"))});
      }
    }
    for (Loop& loop : loops) {
      loop.func = node.name;
      loop.stage = stage;
    }
  }

  Dice& dice_;
  int boldness_;
  bool uses_gpu_ = false, uses_lanes_ = false;
  int names_ = 0;
  std::vector<Node> nodes_;  // consumers first
  std::vector<ir::Expr> conditions_;
  ir::Schedule directives_;
  bool has_conditions_ = false;
};

void cut_into_strips(const ir::Pipeline& pipeline, Dice& dice, ir::Schedule& all) {
  const ir::Func& func = *pipeline.find_func(dice.pick(pipeline.outputs).func);
  if (func.dims.empty()) return;
  const int dimension = dice.between(0, func.rank() - 1);
  for (int stage = 0; stage < std::ssize(func.stages); ++stage) {
    if (!func.is_pure_dim(stage, dimension)) return;
  }
  all.push_back(
      {.func = func.name, .method = "strips", .args = {Arg::name(func.dims[dimension].var)}});
}

}  // namespace

std::set<std::string> every_directive() {
  std::set<std::string> names{"when", "otherwise"};
  for (const auto& [name, method] : schedule::methods()) names.emplace(name);
  return names;
}

RandomSchedule random_schedule(const ir::Pipeline& pipeline, uint64_t seed, int attempt,
                               bool for_gpu) {
  Dice dice(seed, 100 + attempt);
  ir::Schedule all;
  bool has_conditions = false;
  if (dice.chance(12)) cut_into_strips(pipeline, dice, all);
  if (dice.chance(10)) {
    const std::string& output = pipeline.outputs[0].func;
    const ir::Expr k = ir::make_symbol(ir::Op::Param, Int(32), "k"), three = ir::make_i32(3);
    all.push_back({.func = output,
                   .method = "when",
                   .args = {Arg::of(ir::make(ir::Op::Eq, Bool(), {k, three}))}});
    has_conditions =
        Scheduler(schedule::with_parameters(
                      pipeline, {{ir::make_symbol(ir::Op::Param, Int(32), "k"), three}}),
                  dice, seed, attempt, for_gpu)
            .append_to(all);
    all.push_back({.func = output, .method = "otherwise"});
  }
  has_conditions |= Scheduler(pipeline, dice, seed, attempt, for_gpu).append_to(all);
  const std::string file = text::print_schedule(all, pipeline);
  std::set<std::string> methods;
  for (const ir::Directive& directive : all) methods.insert(directive.method);
  // Joined Funcs are both computed wherever either is needed, which may take more of an input.
  has_conditions |= methods.contains("join");
  // The first line is the format's version.
  return {file.substr(file.find('\n') + 1), has_conditions, methods};
}

}  // namespace bromide::testing
