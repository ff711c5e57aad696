// The mutable objects behind the language's handles. Expression nodes keep them alive through
// `owner`. To avoid cycles, whatever an object stores refers to that object without an owner.
#pragma once

#include <bromide/pipeline.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "frontend/rules/messages.h"
#include "ir/directive.h"
#include "ir/pipeline.h"
#include "support/function_ref.h"

namespace bromide::dsl {

struct Entity {
  enum class Kind : uint8_t { Func, Parameter, Domain };
  Entity(Kind kind, const std::string& name);

  Kind kind;
  uint64_t id;
  std::string name;
  std::string key;  // the name, tagged to be unique in the process; nodes and directives use it
};

struct DomainState : Entity {
  using Entity::Entity;
  ir::Domain domain;
  bool used = false;
};

struct LevelState {
  enum class Kind : uint8_t { Undefined, Inlined, Root, Loop };
  Kind kind = Kind::Undefined;
  ir::DirectiveArg func, loop;
  int stage = -1;
  bool operator==(const LevelState&) const = default;
};

struct RecordedDirective {
  uint64_t order = 0;
  ir::Directive directive;
  std::shared_ptr<LevelState> level;  // stands for the arguments, and is read when freezing
};

struct FuncState;

struct ParameterState : Entity {
  ParameterState(const std::string& name, Type type, bool is_buffer, int rank);
  ~ParameterState();

  Type type;
  bool is_buffer = false;
  std::vector<ir::BufferDim> dims;
  int alignment = 0;
  ir::Param scalar;

  ir::Expr value;
  RawBuffer buffer;
  bool is_fixed = false;  // a Buffer that definitions use directly
  /// If set, these are the elements of a constant that was read from a file.
  std::shared_ptr<const std::string> constant;

  std::unique_ptr<FuncState> reader;    // an input as a Func
  const FuncState* producer = nullptr;  // of an output
};

struct JitCache;

struct FuncState : Entity {
  explicit FuncState(const std::string& name) : Entity(Kind::Func, name) {}

  bool defined() const { return !func.stages.empty() || origin != nullptr || input != nullptr; }

  ir::Func func;
  std::vector<Var> args;
  std::vector<Type> types;  // before the definition, those required, if any
  int rank = -1;            // likewise
  bool used = false;
  /// A pure definition that leaves some elements undefined is kept as the first update.
  bool starts_as_update = false;
  bool bounds_an_input = false;  // it is a boundary condition right over a buffer

  std::vector<RecordedDirective> directives;
  /// Those made by `in`, `clone_in` and `rfactor`. Their handles share this Func's count.
  std::vector<std::unique_ptr<FuncState>> made;
  FuncState* origin = nullptr;
  ir::Directive making;
  /// If set, this Func only reads that buffer, and calls go straight there.
  ParameterState* input = nullptr;

  std::unique_ptr<ParameterState> output;
  std::optional<Target> scheduled_for;  // by auto_schedule
  AutoschedulerParams autoscheduler;
  std::shared_ptr<JitCache> cache;
};

using FuncPtr = std::shared_ptr<FuncState>;
using ParameterPtr = std::shared_ptr<ParameterState>;

struct PipelineState {
  std::vector<FuncPtr> outputs;
  std::vector<ParameterPtr> declared;     // arguments whose order is given
  std::vector<std::string> output_names;  // if they are not the Funcs' own
  std::string name;
  std::vector<ir::Expr> requirements;  // each made by `require`
  std::shared_ptr<JitCache> cache;
};

/// The `index` of a Print that stands for `require`, until freezing takes it out.
inline constexpr int64_t kRequires = 1;

/// "v$$12". Freezing renumbers such names, so they do not depend on what else the process built.
std::string made_up_name(char letter);
bool is_made_up(std::string_view name);

/// Counts every change to any pipeline, which tells caches when to look again.
uint64_t revision();
uint64_t note_change();

template <typename State>
std::shared_ptr<State> owner_of(const ir::Expr& node, Entity::Kind kind) {
  auto* entity = static_cast<Entity*>(const_cast<void*>(node->owner.get()));
  if (entity == nullptr || entity->kind != kind) return nullptr;
  return {node->owner, static_cast<State*>(entity)};
}
ir::Expr with_owner(const ir::Expr& node, const std::shared_ptr<Entity>& owner);
/// `e` with no owner on the nodes that `drop` picks.
ir::Expr without_owners(const ir::Expr& e, FunctionRef<bool(const ir::Expr&)> drop);

/// Replaces each expression, defined or not, by `change` of it.
using ExprChange = FunctionRef<ir::Expr(const ir::Expr&)>;
void transform(ir::Func& func, ExprChange change);
void transform(ir::Definition& definition, ExprChange change);
void transform(ir::Directive& directive, ExprChange change);
void transform(std::vector<ir::BufferDim>& dims, ExprChange change);

/// The values of `func` at a point, where `_` stands for the dimensions left out.
std::vector<ir::Expr> call(const FuncPtr& func, std::vector<ir::Expr> args);
/// Takes a checked definition whose nodes have no owner that is `func` or a domain.
void install(FuncState& func, ir::Func definition);
FuncPtr reader_of(const ParameterPtr& input);
ParameterPtr output_of(const FuncPtr& func);
/// Adds a directive, and gives the Func that it makes, if it names one.
FuncPtr record(const FuncPtr& func, ir::Directive directive,
               std::shared_ptr<LevelState> level = {});

}  // namespace bromide::dsl

namespace bromide::detail {

/// The way between the public handles and what they hold.
struct Access {
  static ir::Expr unwrap(const Expr& e) { return ir::Expr(static_cast<const ir::Node*>(e.node_)); }
  static Expr wrap(ir::Expr e);

  template <typename Handle>
  static const auto& state(const Handle& handle) {
    return handle.state_;
  }
  template <typename Handle, typename State>
  static Handle make(State state) {
    Handle handle;
    handle.state_ = std::move(state);
    return handle;
  }

  static const dsl::FuncPtr& func(const Func& func) { return func.handle_.func; }
  static Func func(dsl::FuncPtr state) { return Func(std::move(state)); }
  static const StageHandle& handle(const Stage& stage) { return stage.handle_; }
  static Stage stage(StageHandle handle) {
    Stage result;
    result.handle_ = std::move(handle);
    return result;
  }
  static const dsl::FuncPtr& func(const FuncRef& ref) { return ref.func_; }
  static const std::vector<Expr>& args(const FuncRef& ref) { return ref.args_; }
  static Callable callable(std::shared_ptr<const dsl::Compiled> compiled) {
    Callable result;
    result.compiled_ = std::move(compiled);
    return result;
  }
  static Module module(std::string name, std::vector<Target> targets,
                       std::shared_ptr<const dsl::Frozen> frozen) {
    Module result;
    result.name_ = std::move(name);
    result.targets_ = std::move(targets);
    result.frozen_ = std::move(frozen);
    return result;
  }
};

}  // namespace bromide::detail

namespace bromide::dsl {

using detail::Access;

inline ir::Expr unwrap(const Expr& e) { return Access::unwrap(e); }
inline Expr wrap(ir::Expr e) { return Access::wrap(std::move(e)); }
std::vector<ir::Expr> unwrap(const std::vector<Expr>& exprs);
std::vector<Expr> wrap(const std::vector<ir::Expr>& exprs);

}  // namespace bromide::dsl
