// Recording directives.
#include <algorithm>
#include <span>

#include "frontend/dsl/state.h"
#include "frontend/rules/definitions.h"
#include "schedule/schedule.h"

namespace bromide {

using detail::Operand;
using dsl::Access;
using dsl::FuncPtr;
using dsl::FuncState;
using dsl::LevelState;
using dsl::unwrap;
using ir::DirectiveArg;
using rules::fail;
using rules::quote;

namespace {

template <typename Enum>
void set_word(Operand& operand, std::string_view type, Enum value, std::optional<Enum> unrecorded,
              std::initializer_list<std::string_view> names) {
  if (value == unrecorded) return;
  operand.kind = Operand::Kind::Word;
  operand.text = concat(type, "::", names.begin()[static_cast<int>(value)]);
}

std::vector<DirectiveArg> args_of(const std::vector<Operand>& operands, std::string_view method) {
  std::vector<DirectiveArg> args;
  for (const Operand& operand : operands) {
    switch (operand.kind) {
      case Operand::Kind::Name: args.push_back(DirectiveArg::name(operand.text)); break;
      case Operand::Kind::Word: args.push_back(DirectiveArg::word(operand.text)); break;
      case Operand::Kind::List:
        args.push_back(DirectiveArg::list(args_of(operand.items, method)));
        break;
      case Operand::Kind::Value: {
        const ir::Expr value = unwrap(operand.value);
        const bool may_be_undefined = method == "bound" || method == "set_estimate";
        if (value ? value.op() != ir::Op::Text : !may_be_undefined) {
          rules::check_uniform(value, concat("an argument of ", method));
        }
        const bool is_size = value && value.type() == Int(32);
        const ir::Expr constant = is_size ? rules::constant_of(value) : ir::Expr();
        args.push_back(DirectiveArg::of(constant ? constant : value));
        break;
      }
      default: break;
    }
  }
  return args;
}

ir::Directive directive_for(const detail::StageHandle& handle, const char* method,
                            const std::vector<Operand>& operands) {
  return {.stage = handle.stage,
          .conditions = unwrap(handle.conditions),
          .method = method,
          .args = args_of(operands, method)};
}

// What a directive makes has the dimensions of its origin, and those that rfactor adds.
FuncPtr make_func(const FuncPtr& origin, ir::Directive& directive) {
  auto made = std::make_unique<FuncState>(directive.result);
  directive.result = made->key;
  made->origin = origin.get();
  made->making = {.stage = directive.stage, .method = directive.method, .args = directive.args};
  made->types = origin->types;
  made->args = origin->args;
  if (directive.method == "rfactor" && !directive.args.empty()) {
    for (const DirectiveArg& pair : directive.args[0].items) {
      if (pair.items.size() == 2) made->args.emplace_back(pair.items[1].text);
    }
    if (directive.args.size() == 2) made->args.emplace_back(directive.args[1].text);
  }
  made->rank = static_cast<int>(made->args.size());
  origin->made.push_back(std::move(made));
  return {origin, origin->made.back().get()};
}

// An estimate for the Func that reads an input is one for the input.
bool state_input_fact(const FuncState& reader, const ir::Directive& directive) {
  if (directive.method != "set_estimate" || directive.args.size() != 3) return false;
  const int dimension = Var(directive.args[0].text).implicit_index();
  if (dimension < 0 || dimension >= reader.rank) {
    fail("the dimensions of the input ", quote(reader.name), " are _0, _1 and so on, not ",
         quote(directive.args[0].text), ".");
  }
  const auto loose = [](const DirectiveArg& arg) {
    const auto is_shape = [](const ir::Expr& node) { return node.op() != ir::Op::Param; };
    return arg.value ? dsl::without_owners(rules::cast(Int(32), arg.value), is_shape) : ir::Expr();
  };
  reader.input->dims[dimension].estimated_min = loose(directive.args[1]);
  reader.input->dims[dimension].estimated_extent = loose(directive.args[2]);
  dsl::note_change();
  return true;
}

bool concerns_one_stage(std::string_view method) {
  for (const std::string_view start :
       {"split", "fuse", "rename", "tile", "serial", "parallel", "vectorize", "unroll", "gpu_",
        "atomic", "allow_", "specialize", "rfactor"}) {
    if (method.starts_with(start)) return true;
  }
  return method == "reorder";
}

class LoopList {
 public:
  std::vector<LoopDescription> loops;

  // Only the directives that change which loops there are, or their order.
  void apply(const ir::Directive& directive) {
    std::vector<std::string> names;
    for (const DirectiveArg& arg : directive.args) {
      if (arg.kind == DirectiveArg::Kind::Name) names.push_back(arg.text);
    }
    const std::string& method = directive.method;
    const size_t sizes =
        std::ranges::count(directive.args, DirectiveArg::Kind::Value, &DirectiveArg::kind);
    if (method == "reorder") reorder(names);
    if (method == "rename") replace(names[0], {names[1]});
    if (method == "fuse") {
      replace(names[1], {});
      replace(names[0], {names[2]});
    }
    if ((method != "split" && !method.ends_with("tile")) || sizes == 0) return;
    const std::span<const std::string> inners = std::span(names).last(sizes);
    const std::span<const std::string> outers = std::span(names).last(2 * sizes).first(sizes);
    for (size_t i = 0; i < sizes; ++i) replace(names[i], {inners[i], outers[i]});
    std::vector<std::string> order(inners.begin(), inners.end());
    order.insert(order.end(), outers.begin(), outers.end());
    reorder(order);
  }

 private:
  void replace(const std::string& old, const std::vector<std::string>& fresh) {
    auto position = std::ranges::find(loops, old, &LoopDescription::var);
    if (position == loops.end()) return;
    const bool reduces = position->reduces;
    position = loops.erase(position);
    for (const std::string& name : fresh) position = loops.insert(position, {name, reduces}) + 1;
  }

  void reorder(const std::vector<std::string>& names) {
    const std::vector<LoopDescription> before = loops;
    size_t next = 0;
    for (LoopDescription& loop : loops) {
      if (std::ranges::count(names, loop.var) == 0) continue;
      const auto moved =
          std::ranges::find(before, names[next++ % names.size()], &LoopDescription::var);
      if (moved != before.end()) loop = *moved;
    }
  }
};

LoopLevel level_of(LevelState::Kind kind) {
  LoopLevel level;
  Access::state(level)->kind = kind;
  return level;
}

}  // namespace

FuncPtr dsl::record(const FuncPtr& func, ir::Directive directive,
                    std::shared_ptr<LevelState> level) {
  if (func->input != nullptr && directive.method != "in" &&
      !schedule::asks_for_texture(directive)) {
    if (state_input_fact(*func, directive)) return nullptr;
    // An input has no loops, so scheduling it means scheduling a copy that all its consumers read.
    if (directive.method == "compute_inline") return nullptr;
    return record(Access::func(Access::func(func).in()), std::move(directive), std::move(level));
  }
  directive.func = func->key;
  if (func->starts_as_update && concerns_one_stage(directive.method)) {
    ++directive.stage;
    std::erase(directive.args, DirectiveArg::word("TailStrategy::ShiftInwards"));
  }
  const FuncState* root = func.get();
  while (root->origin != nullptr) root = root->origin;
  transform(directive, [&](const ir::Expr& e) {
    return without_owners(e, [&](const ir::Expr& node) { return node->name == root->key; });
  });
  FuncPtr made = directive.result.empty() ? nullptr : make_func(func, directive);
  func->directives.push_back({note_change(), std::move(directive), std::move(level)});
  return made;
}

Operand::Operand(const VarOrRVar& loop) : kind(Kind::Name), text(loop.name()) {
  if (!loop.var.same_as(Var::outermost())) return;
  kind = Kind::Word;
  text = "Var::outermost";
}

Operand::Operand(const Func& func) : kind(Kind::Name), text(Access::func(func)->key) {}

Operand::Operand(const Stage& stage)
    : Operand(std::vector<Operand>{Access::func(Access::handle(stage).func),
                                   Expr(Access::handle(stage).stage)}) {}

Operand::Operand(const LoopLevel& place) : kind(Kind::Level), level(Access::state(place)) {}

Operand::Operand(TailStrategy strategy) {
  set_word<TailStrategy>(
      *this, "TailStrategy", strategy, TailStrategy::Auto,
      {"RoundUp", "GuardWithIf", "Predicate", "PredicateLoads", "PredicateStores", "ShiftInwards",
       "ShiftInwardsAndBlend", "RoundUpAndBlend"});
}

Operand::Operand(MemoryType memory) {
  set_word<MemoryType>(*this, "MemoryType", memory, std::nullopt,
                       {"Auto", "Heap", "Stack", "Register", "GPUShared", "GPUTexture",
                        "LockedCache", "VTCM", "AMXTile"});
}

Operand::Operand(DeviceAPI device) {
  set_word<DeviceAPI>(*this, "DeviceAPI", device, DeviceAPI::Default_GPU,
                      {"None", "Host", "Default_GPU", "CUDA", "OpenCL", "Metal", "Hexagon",
                       "HexagonDma", "D3D12Compute", "Vulkan", "WebGPU"});
}

Operand::Operand(Partition policy) {
  set_word<Partition>(*this, "Partition", policy, std::nullopt, {"Auto", "Never", "Always"});
}

void detail::StageHandle::record(const char* method, const std::vector<Operand>& operands) const {
  dsl::record(func, directive_for(*this, method, operands),
              operands.empty() ? nullptr : operands[0].level);
}

void detail::StageHandle::tile(const std::vector<VarOrRVar>& loops,
                               const std::vector<VarOrRVar>& outers,
                               const std::vector<VarOrRVar>& inners,
                               const std::vector<Expr>& factors,
                               const std::vector<TailStrategy>& tails) const {
  for (const size_t size : {outers.size(), inners.size(), factors.size(), tails.size()}) {
    if (size != loops.size())
      fail("the lists given to tile on ", quote(func->name), " differ in length.");
  }
  for (size_t i = 0; i < loops.size(); ++i)
    record("split", {loops[i], outers[i], inners[i], factors[i], tails[i]});
  std::vector<Operand> order(inners.begin(), inners.end());
  order.insert(order.end(), outers.begin(), outers.end());
  record("reorder", order);
}

std::string Stage::name() const {
  return handle_.stage == 0 ? handle_.func->name
                            : concat(handle_.func->name, ".update(", handle_.stage - 1, ")");
}

StageSchedule Stage::get_schedule() const {
  const FuncState& func = *handle_.func;
  const bool has_definition = static_cast<size_t>(handle_.stage) < func.func.stages.size();
  if (!has_definition && handle_.stage > 0)
    fail("get_schedule is not supported on the updates of ", quote(func.name), ".");
  LoopList list;
  if (has_definition) {
    for (const ir::DomainVar& var : func.func.stages[handle_.stage].domain.vars)
      list.loops.push_back({var.name, true});
  }
  for (int i = 0; i < func.rank; ++i) {
    if (!has_definition || func.func.is_pure_dim(handle_.stage, i))
      list.loops.push_back({func.args[i].name()});
  }
  const std::vector<ir::Expr> path = unwrap(handle_.conditions);
  for (const dsl::RecordedDirective& entry : func.directives) {
    const std::vector<ir::Expr>& own = entry.directive.conditions;
    const bool on_path =
        own.size() <= path.size() && std::equal(own.begin(), own.end(), path.begin());
    if (entry.directive.stage == handle_.stage && on_path) list.apply(entry.directive);
  }
  list.loops.push_back({Var::outermost().name()});
  return StageSchedule(std::move(list.loops));
}

Stage Stage::specialize(const Expr& condition) {
  const bool is_constant = condition.defined() && unwrap(condition).op() == ir::Op::Const;
  const Expr test = is_constant ? cast<bool>(condition) : condition;
  if (!test.type().is_bool())
    fail("the condition of specialize must be bool, but it is ", test.type(), ".");
  record("specialize", {test});
  Stage refined = *this;
  refined.handle_.conditions.push_back(test);
  return refined;
}

void Stage::specialize_fail(const std::string& message) {
  record("specialize_fail", {Expr(message)});
}

Func Stage::rfactor(const std::vector<std::pair<RVar, Var>>& preserved) {
  if (handle_.stage == 0)
    fail("rfactor applies to an update, as in ", handle_.func->name, ".update().rfactor(...).");
  std::vector<Operand> pairs;
  for (const auto& [reduction, pure] : preserved) {
    pairs.emplace_back(std::vector<Operand>{VarOrRVar(reduction), VarOrRVar(pure)});
  }
  ir::Directive directive = directive_for(handle_, "rfactor", {Operand(pairs)});
  const std::string& name = handle_.func->name;
  directive.result = (dsl::is_made_up(name) ? name.substr(0, 1) : name) + "_intm";
  return Access::func(dsl::record(handle_.func, std::move(directive)));
}

Func Stage::rfactor(const RVar& reduction, const Var& pure) { return rfactor({{reduction, pure}}); }

LoopLevel::LoopLevel() : state_(std::make_shared<LevelState>()) {}

LoopLevel::LoopLevel(const Func& func, const VarOrRVar& loop, int stage) : LoopLevel() {
  const std::vector<DirectiveArg> args = args_of({func, loop}, "LoopLevel");
  *state_ = {LevelState::Kind::Loop, args[0], args[1], stage};
}

LoopLevel LoopLevel::inlined() { return level_of(LevelState::Kind::Inlined); }
LoopLevel LoopLevel::root() { return level_of(LevelState::Kind::Root); }

void LoopLevel::set(const LoopLevel& other) {
  *state_ = *other.state_;
  dsl::note_change();
}

bool LoopLevel::defined() const { return state_->kind != LevelState::Kind::Undefined; }
bool LoopLevel::is_inlined() const { return state_->kind == LevelState::Kind::Inlined; }
bool LoopLevel::is_root() const { return state_->kind == LevelState::Kind::Root; }
bool LoopLevel::operator==(const LoopLevel& other) const { return *state_ == *other.state_; }

}  // namespace bromide
