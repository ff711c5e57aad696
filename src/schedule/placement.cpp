// The directives that say where and how a whole Func is computed and stored.
#include <algorithm>

#include "ir/build.h"
#include "schedule/invocation.h"
#include "support/text.h"

namespace bromide::schedule {
namespace {

using Kind = ir::DirectiveArg::Kind;

Level read_level(Invocation& call) {
  Level level{.kind = Level::Kind::Loop, .func = call.name()};
  level.var = call.name();
  if (call.next_is(Kind::Value))
    level.stage = static_cast<int>(ir::as_int(call.value()).value_or(-1));
  if (level.func == call.directive.func) {
    Invocation::refuse("a Func cannot be placed in its own loops. Name one of its consumers.");
  }
  return level;
}

void place(Invocation& call, Level FuncSchedule::* which, Level level) {
  FuncSchedule& schedule = call.func_schedule();
  level.location = call.directive.location;
  if (call.scheduled.pipeline.find_output(call.directive.func) == nullptr) {
    schedule.*which = std::move(level);
  } else if (level.kind == Level::Kind::Loop) {
    Invocation::refuse(
        "an output is computed whole, at the root. To compute a copy of it here, "
        "schedule the Func that clone_in() makes.");
  }
}

void store_in(Invocation& call) {
  const std::string word = call.optional_word("MemoryType");
  const std::string& name = call.directive.func;
  call.scheduled.textures.erase(name);
  if (word == "GPUTexture") call.scheduled.textures.insert(name);
  const ir::Pipeline& pipeline = call.scheduled.pipeline;
  if (pipeline.find_input(name) != nullptr || pipeline.find_constant(name) != nullptr) {
    if (word == "Auto" || word == "GPUTexture") return;
    Invocation::refuse(
        "an input or a constant takes only Auto or GPUTexture. To place a copy of it, schedule "
        "the Func that in() makes.");
  }
  ir::Memory& memory = call.func_schedule().memory;
  if (word == "Auto" || word == "GPUTexture") {
    memory = ir::Memory::Auto;
  } else if (word == "Heap") {
    memory = ir::Memory::Global;
  } else if (word == "Stack" || word == "Register") {
    memory = ir::Memory::Private;
  } else if (word == "GPUShared") {
    memory = ir::Memory::Shared;
  } else if (word.empty()) {
    call.refuse_arguments();
  } else {
    Invocation::refuse(
        concat("MemoryType::", word,
               " is not supported. Use Auto, Heap, Stack, Register, GPUShared or GPUTexture."));
  }
}

void reorder_storage(Invocation& call) {
  std::vector<int>& order = call.func_schedule().storage_order;
  std::vector<int> dims;
  std::vector<size_t> places;
  for (const std::string& name : call.names()) {
    const int dim = call.dimension_of(name);
    if (std::find(dims.begin(), dims.end(), dim) != dims.end()) {
      Invocation::refuse(concat("'", name, "' is named twice."));
    }
    dims.push_back(dim);
    places.push_back(
        static_cast<size_t>(std::find(order.begin(), order.end(), dim) - order.begin()));
  }
  std::sort(places.begin(), places.end());
  for (size_t i = 0; i < dims.size(); ++i) order[places[i]] = dims[i];
}

template <int64_t StorageDim::* field>
void set_storage(Invocation& call) {
  StorageDim& dim = call.func_schedule().storage[call.dimension()];
  dim.*field = call.positive_constant();
  // Neither a fold's direction nor an alignment's remainder changes a result.
  if (call.next_is(Kind::Value)) call.value();
}

void align_storage(Invocation& call) {
  StorageDim& dim = call.func_schedule().storage[call.dimension()];
  dim.alignment = call.positive_constant();
  dim.remainder = call.next_is(Kind::Value) ? ir::as_int(call.value()).value_or(-1) : 0;
  if (dim.remainder < 0 || dim.remainder >= dim.alignment)
    Invocation::refuse("the remainder must be a constant from 0 to before the multiple.");
}

ir::Expr coordinate(Invocation& call) {
  const ir::Expr value = call.value();
  if (!value.type().is_int_or_uint()) Invocation::refuse("a bound must be an integer.");
  return ir::cast(Int(32), value);
}

template <ir::Expr ir::FuncDim::*... fields>
void set_facts(Invocation& call) {
  ir::FuncDim& dim = call.func().dims[call.dimension()];
  ((dim.*fields = coordinate(call)), ...);
}

void ignore(Invocation& call) {
  call.func();
  call.skip_rest();
}

}  // namespace

bool asks_for_texture(const ir::Directive& directive) {
  return directive.method == "store_in" && !directive.args.empty() &&
         directive.args[0].text == "MemoryType::GPUTexture";
}

std::vector<Method> placement_methods() {
  using ir::FuncDim;
  static constexpr auto kCompute = &FuncSchedule::compute;
  static constexpr auto kStore = &FuncSchedule::store;
  std::vector<Method> methods{
      {"compute_root", "", [](Invocation& call) { place(call, kCompute, {Level::Kind::Root}); }},
      {"compute_inline", "", [](Invocation& call) { place(call, kCompute, {}); }},
      {"compute_at", "consumer, loop",
       [](Invocation& call) { place(call, kCompute, read_level(call)); }},
      {"store_root", "", [](Invocation& call) { place(call, kStore, {Level::Kind::Root}); }},
      {"store_at", "consumer, loop",
       [](Invocation& call) { place(call, kStore, read_level(call)); }},
      {"store_in", "MemoryType::...", store_in},
      {"fetch_ahead", "", [](Invocation& call) { call.func_schedule().fetches_ahead = true; }},
      {"march", "", [](Invocation& call) { call.func_schedule().marches = true; }},
      {"share_terms", "", [](Invocation& call) { call.func_schedule().shares_terms = true; }},
      {"reorder_storage", "innermost, ..., outermost", reorder_storage},
      {"align_storage", "x, multiple[, remainder]", align_storage},
      {"align_bounds", "x, multiple", set_storage<&StorageDim::bounds_alignment>},
      {"fold_storage", "x, extent", set_storage<&StorageDim::fold>},
      {"bound", "x, min, extent", set_facts<&FuncDim::bound_min, &FuncDim::bound_extent>},
      {"bound_extent", "x, extent", set_facts<&FuncDim::bound_extent>},
      {"set_estimate", "x, min, extent",
       set_facts<&FuncDim::estimated_min, &FuncDim::estimated_extent>},
  };
  // Hints that change no result, and that lowering has no use for.
  for (const std::string_view hint :
       {"add_trace_tag", "align_extent", "always_partition", "always_partition_all",
        "bound_storage", "compute_with", "hexagon", "hoist_storage", "hoist_storage_root",
        "memoize", "never_partition", "never_partition_all", "no_profiling", "partition",
        "prefetch", "trace_loads", "trace_realizations", "trace_stores", "unscheduled"}) {
    methods.push_back({hint, "...", ignore});
  }
  return methods;
}

}  // namespace bromide::schedule
