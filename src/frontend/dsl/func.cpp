#include <algorithm>
#include <atomic>
#include <cstdio>

#include "frontend/dsl/freeze.h"
#include "frontend/rules/operators.h"

namespace bromide {

using dsl::Access;
using dsl::FuncState;
using rules::fail;
using rules::quote;

namespace {

const FuncState& defined_state(const Func& func) {
  if (!func.defined()) fail(quote(func.name()), " is not defined yet.");
  return *Access::func(func);
}

const ir::Definition& stage_of(const Func& func, int stage) {
  const FuncState& state = defined_state(func);
  if (stage < 0 || static_cast<size_t>(stage) >= state.func.stages.size()) {
    fail(quote(func.name()), " has no such definition of its own.");
  }
  return state.func.stages[stage];
}

std::string plain(const std::string& name) {
  return dsl::is_made_up(name) ? name.substr(0, 1) : name;
}

Func rewritten(const Stage& stage, const char* method, const char* suffix,
               std::vector<ir::DirectiveArg> args = {}) {
  const detail::StageHandle& handle = Access::handle(stage);
  const std::string result = concat(plain(defined_state(Access::func(handle.func)).name), suffix);
  return Access::func(dsl::record(
      handle.func,
      {.stage = handle.stage, .method = method, .args = std::move(args), .result = result}));
}

Func wrapper(const Func& func, const char* method, const std::vector<Func>& consumers) {
  const FuncState& state = defined_state(func);
  ir::Directive directive{.method = method};
  for (const Func& consumer : consumers) {
    directive.args.push_back(ir::DirectiveArg::name(Access::func(consumer)->key));
  }
  // Asking again gives the same Func.
  for (const std::unique_ptr<FuncState>& made : state.made) {
    const std::vector<ir::DirectiveArg>& served = made->making.args;
    const auto is_served = [&](const ir::DirectiveArg& arg) {
      return std::ranges::count(served, arg) != 0;
    };
    if (made->making.method == method && served.empty() == consumers.empty() &&
        std::ranges::all_of(directive.args, is_served)) {
      return Access::func(dsl::FuncPtr(Access::func(func), made.get()));
    }
  }
  directive.result = concat(plain(state.name), "_", method);
  if (consumers.size() == 1) directive.result += "_" + plain(consumers[0].name());
  return Access::func(dsl::record(Access::func(func), std::move(directive)));
}

Func& without_tracing(Func& func, const char* method) {
  static std::atomic<bool> told{false};
  if (!told.exchange(true)) {
    std::fprintf(stderr,
                 "Bromide: %s is not supported and has no effect. Use print() to see values.\n",
                 method);
  }
  return func;
}

}  // namespace

Func::Func() : Func(std::string()) {}

Func::Func(const std::string& name)
    : Func(std::make_shared<FuncState>(name.empty() ? dsl::made_up_name('f') : name)) {}

Func::Func(std::shared_ptr<FuncState> state) { handle_.func = std::move(state); }

Func::Func(Type type, int dimensions, const std::string& name)
    : Func(std::vector{type}, dimensions, name) {}

Func::Func(const std::vector<Type>& types, int dimensions, const std::string& name) : Func(name) {
  for (const Type type : types) rules::check_value_type(type);
  handle_.func->types = types;
  handle_.func->rank = dimensions;
}

Func::Func(const Expr& e) : Func() { (*this)(_) = e; }
Func::Func(const RawBuffer& buffer) : Func(ImageParam(buffer).operator Func()) {}

FuncRef Func::operator()(std::vector<Expr> coordinates) const {
  return {handle_.func, std::move(coordinates), true};
}

FuncRef Func::operator()(const std::vector<Var>& coordinates) const {
  return (*this)(std::vector<Expr>(coordinates.begin(), coordinates.end()));
}

const std::string& Func::name() const { return handle_.func->name; }
bool Func::defined() const { return handle_.func->defined(); }
std::vector<Var> Func::args() const { return defined_state(*this).args; }
int Func::outputs() const { return static_cast<int>(types().size()); }

int Func::dimensions() const {
  return handle_.func->rank >= 0 ? handle_.func->rank : defined_state(*this).rank;
}

const std::vector<Type>& Func::types() const {
  return handle_.func->types.empty() ? defined_state(*this).types : handle_.func->types;
}

Type Func::type() const {
  if (outputs() != 1) fail(quote(name()), " has a tuple of values. Ask for types().");
  return types()[0];
}

Tuple Func::values() const {
  if (defined_state(*this).func.stages.empty()) return (*this)(args());
  return Tuple(dsl::wrap(stage_of(*this, 0).values));
}

Expr Func::value() const {
  type();
  return values()[0];
}

int Func::num_update_definitions() const {
  const FuncState* state = handle_.func.get();
  while (state->making.method == "clone_in" || state->making.method == "separate" ||
         state->making.method == "join")
    state = state->origin;
  if (state->making.method == "rfactor") return 1;
  return std::max(static_cast<int>(state->func.stages.size()) - (state->starts_as_update ? 2 : 1),
                  0);
}

std::vector<RVar> Func::rvars(int update) const {
  std::vector<RVar> vars;
  for (const ir::DomainVar& var : stage_of(*this, update + 1).domain.vars)
    vars.emplace_back(var.name);
  return vars;
}

OutputImageParam Func::output_buffer() const {
  return OutputImageParam(Access::make<Parameter>(dsl::output_of(handle_.func)));
}

std::vector<OutputImageParam> Func::output_buffers() const {
  return std::vector(types().size(), output_buffer());
}

Stage Func::update(int index) const {
  if (index < 0 || index >= num_update_definitions()) {
    fail(quote(name()), " has ", rules::count_of(num_update_definitions(), "update"),
         ", so there is no update(", index, ").");
  }
  return Access::stage({handle_.func, index + 1});
}

Func::operator Stage() const { return Access::stage(handle_); }

Func Func::in(const std::vector<Func>& consumers) const { return wrapper(*this, "in", consumers); }

Func Func::clone_in(const std::vector<Func>& consumers) const {
  if (consumers.empty()) fail("clone_in needs at least one consumer.");
  return wrapper(*this, handle_.func->input != nullptr ? "in" : "clone_in", consumers);
}

Func Stage::separate() const { return rewritten(*this, "separate", "_total"); }
Func Func::separate() const { return Stage(*this).separate(); }
Func Func::factor_stencil() const { return rewritten(*this, "factor_stencil", "_rows"); }
Func Func::join(const Func& sibling) const {
  return rewritten(*this, "join", "_joined", {ir::DirectiveArg::name(Access::func(sibling)->key)});
}
Func Func::hoist_interpolation(const VarOrRVar& x) const {
  return rewritten(*this, "hoist_interpolation", "_row", {ir::DirectiveArg::name(x.name())});
}

Func Func::winograd(Size tile) const {
  return rewritten(*this, "winograd", "_sums", {ir::DirectiveArg::of(dsl::unwrap(tile))});
}

Func Func::step(const std::string& name) const {
  auto made = std::make_unique<FuncState>(name);
  made->origin = handle_.func.get();
  made->making.method = "step";
  made->types = types();
  made->args = args();
  made->rank = dimensions();
  return Func(dsl::FuncPtr(handle_.func, handle_.func->made.emplace_back(std::move(made)).get()));
}

Func& Func::set_estimates(const Region& estimates) {
  const std::vector<Var> vars = args();
  if (estimates.size() != vars.size()) {
    fail(quote(name()), " has ", rules::count_of(vars.size(), "dimension"), ", but is given ",
         rules::count_of(estimates.size(), "estimate"), ".");
  }
  for (size_t i = 0; i < vars.size(); ++i)
    set_estimate(vars[i], estimates[i].min, estimates[i].extent);
  return *this;
}

Func& Func::trace_loads() { return without_tracing(*this, "trace_loads"); }
Func& Func::trace_stores() { return without_tracing(*this, "trace_stores"); }
Func& Func::trace_realizations() { return without_tracing(*this, "trace_realizations"); }

std::shared_ptr<dsl::PipelineState> Func::pipeline_state() const {
  static std::mutex mutex;
  auto state = std::make_shared<dsl::PipelineState>(*Access::state(Pipeline(*this)));
  const std::lock_guard lock(mutex);
  if (!handle_.func->cache) handle_.func->cache = state->cache;
  state->cache = handle_.func->cache;
  return state;
}

}  // namespace bromide
