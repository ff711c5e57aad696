// Funcs: functions from integer coordinates to values, and where to compute and store them.
#pragma once

#include <bromide/operators.h>
#include <bromide/runnable.h>

#include <string>
#include <vector>

namespace bromide {

class FuncTupleElementRef;

namespace detail {
struct Anything {
  template <typename T>
  Anything(const T&) {}
};
}  // namespace detail

class Func : public detail::LoopDirectives<Func>, public detail::Runnable {
 public:
  Func();
  /// Several Funcs may have one name.
  explicit Func(const std::string& name);
  explicit Func(const char* name) : Func(std::string(name)) {}
  /// These refuse a definition of other types or of another rank.
  Func(Type type, int dimensions, const std::string& name);
  Func(const std::vector<Type>& types, int dimensions, const std::string& name);
  /// f(_) = e
  explicit Func(const Expr& e);
  explicit Func(const RawBuffer& buffer);

  FuncRef operator()(std::vector<Expr> coordinates) const;
  FuncRef operator()(const std::vector<Var>& coordinates) const;
  template <typename... Args>
  auto operator()(const Args&... coordinates) const;

  const std::string& name() const;
  bool defined() const;
  bool same_as(const Func& other) const { return handle_.func == other.handle_.func; }
  int dimensions() const;
  std::vector<Var> args() const;
  /// How many values it has at each point.
  int outputs() const;
  Type type() const;
  const std::vector<Type>& types() const;
  const std::vector<Type>& output_types() const { return types(); }
  Expr value() const;
  Tuple values() const;
  int num_update_definitions() const;
  bool has_update_definition() const { return num_update_definitions() > 0; }
  std::vector<RVar> rvars(int update = 0) const;
  bool is_extern() const { return false; }
  template <typename... Args>
  void define_extern(const std::string& function, const std::vector<detail::Anything>&,
                     const Args&...) {
    throw CompileError("define_extern is not supported, so '" + function +
                       "' cannot be a stage. Call it between two pipelines.");
  }

  OutputImageParam output_buffer() const;
  std::vector<OutputImageParam> output_buffers() const;

  Stage update(int index = 0) const;
  operator Stage() const;
  StageSchedule get_schedule() const { return Stage(*this).get_schedule(); }
  Stage specialize(const Expr& condition) { return Stage(*this).specialize(condition); }
  void specialize_fail(const std::string& message) { Stage(*this).specialize_fail(message); }

  /// A Func that these consumers, or all, read in place of this one. It only forwards values.
  Func in() const { return in(std::vector<Func>()); }
  Func in(const Func& consumer) const { return in(std::vector<Func>{consumer}); }
  Func in(const std::vector<Func>& consumers) const;
  /// The same, but it computes the values again.
  Func clone_in(const Func& consumer) const { return clone_in(std::vector<Func>{consumer}); }
  Func clone_in(const std::vector<Func>& consumers) const;

  Func& compute_root() { return record("compute_root", {}); }
  Func& compute_inline() { return record("compute_inline", {}); }
  Func& compute_at(const Func& consumer, Loop x) { return record("compute_at", {consumer, x}); }
  Func& compute_at(const LoopLevel& level) { return record("compute_at", {level}); }
  Func& store_root() { return record("store_root", {}); }
  Func& store_at(const Func& consumer, Loop x) { return record("store_at", {consumer, x}); }
  Func& store_at(const LoopLevel& level) { return record("store_at", {level}); }
  Func& store_in(MemoryType memory) { return record("store_in", {memory}); }

  Func& reorder_storage(const std::vector<Var>& dims) {
    return record_each("reorder_storage", {dims.begin(), dims.end()});
  }
  template <typename... Rest>
  Func& reorder_storage(const Var& innermost, const Var& next, const Rest&... rest) {
    return reorder_storage(std::vector<Var>{innermost, next, rest...});
  }
  Func& align_storage(Loop x, Size multiple) { return record("align_storage", {x, multiple}); }
  Func& align_storage(Loop x, Size multiple, Size remainder) {
    return record("align_storage", {x, multiple, remainder});
  }
  Func& fold_storage(Loop x, Size extent, bool /*forward*/ = true) {
    return record("fold_storage", {x, extent});
  }
  Func& align_bounds(Loop x, Size multiple) { return record("align_bounds", {x, multiple}); }
  Func& align_bounds(Loop x, Size multiple, Size remainder) {
    return record("align_bounds", {x, multiple, remainder});
  }

  // Bromide's own directives, which docs/schedules.md describes. Those that give a Func make it.
  Func& inline_updates() { return record("inline_updates", {}); }
  /// One of the Funcs that `inline_updates` makes, by the name that printed schedules give it.
  Func step(const std::string& name) const;
  Func separate() const;
  Func factor_stencil() const;
  Func join(const Func& sibling) const;
  Func hoist_interpolation(Loop x) const;
  Func& fold_table() { return record("fold_table", {}); }
  Func& share_terms() { return record("share_terms", {}); }
  Func& march() { return record("march", {}); }
  Func& fetch_ahead() { return record("fetch_ahead", {}); }
  Func& gpu_product(Size width, Size height, Size depth) {
    return record("gpu_product", {width, height, depth});
  }
  Func& product_warps(Size across, Size down, Size deep) {
    return record("product_warps", {across, down, deep});
  }
  Func& product_stages(Size count) { return record("product_stages", {count}); }
  Func& tensor_cores(Size warps) { return record("tensor_cores", {warps}); }
  Func& stagger_blocks(Size rows) { return record("stagger_blocks", {rows}); }
  Func& transpose_operands() { return record("transpose_operands", {}); }
  Func& bulk_copies() { return record("bulk_copies", {}); }
  Func winograd(Size tile) const;
  /// The directives that follow, of every Func, serve the calls with these parameter values.
  Func& when(const Expr& condition) { return record("when", {condition}); }
  Func& otherwise() { return record("otherwise", {}); }

  // Devices and overlap; see docs/overlap.md.
  Func& compute_on(DeviceAPI device) { return record("compute_on", {device}); }
  Func& async() { return record("async", {}); }
  Func& ring_buffer(Size extent) { return record("ring_buffer", {extent}); }
  Func& strips(Loop x) { return record("strips", {x}); }

  // Facts about the pipeline, which leave it to be scheduled automatically.
  Func& bound(Loop x, Size min, Size extent) { return record("bound", {x, min, extent}); }
  Func& bound_extent(Loop x, Size extent) { return record("bound_extent", {x, extent}); }
  Func& set_estimate(Loop x, Size min, Size extent) {
    return record("set_estimate", {x, min, extent});
  }
  Func& estimate(Loop x, Size min, Size extent) { return set_estimate(x, min, extent); }
  Func& set_estimates(const Region& estimates);

  // Hints, which change no result.
  Func& hoist_storage(const Func& consumer, Loop x) {
    return record("hoist_storage", {consumer, x});
  }
  Func& hoist_storage(const LoopLevel& level) { return record("hoist_storage", {level}); }
  Func& hoist_storage_root() { return record("hoist_storage_root", {}); }
  Func& align_extent(Loop x, Size multiple) { return record("align_extent", {x, multiple}); }
  Func& bound_storage(Loop x, Size extent) { return record("bound_storage", {x, extent}); }
  Func& memoize() { return record("memoize", {}); }
  /// Bromide copies between devices wherever that is needed.
  Func& copy_to_device(DeviceAPI = DeviceAPI::Default_GPU) { return *this; }
  Func& copy_to_host() { return *this; }
  Func& no_profiling() { return *this; }
  Func& add_trace_tag(const std::string&) { return *this; }
  /// Bromide has no tracing. These say so on standard error, once.
  Func& trace_loads();
  Func& trace_stores();
  Func& trace_realizations();

 private:
  friend struct detail::Access;
  explicit Func(std::shared_ptr<dsl::FuncState> state);
  std::shared_ptr<dsl::PipelineState> pipeline_state() const override;
};

/// `f(x, y)`: a value, or the left-hand side of a definition.
class FuncRef {
 public:
  FuncRef(const FuncRef&) = default;

  Stage operator=(const Expr& value) { return *this = Tuple(value); }
  Stage operator=(const FuncRef& call) { return *this = Tuple(call); }
  Stage operator=(const Tuple& values);
  template <int N>
  Stage operator=(NarrowFloat<N> value) {
    return *this = Expr(value);
  }

  /// On an undefined Func, the first two start from 0 and the others from 1.
  Stage operator+=(const Tuple& values);
  Stage operator-=(const Tuple& values);
  Stage operator*=(const Tuple& values);
  Stage operator/=(const Tuple& values);
  Stage operator+=(const Expr& value) { return *this += Tuple(value); }
  Stage operator-=(const Expr& value) { return *this -= Tuple(value); }
  Stage operator*=(const Expr& value) { return *this *= Tuple(value); }
  Stage operator/=(const Expr& value) { return *this /= Tuple(value); }
  Stage operator+=(const FuncRef& call) { return *this += Tuple(call); }
  Stage operator-=(const FuncRef& call) { return *this -= Tuple(call); }
  Stage operator*=(const FuncRef& call) { return *this *= Tuple(call); }
  Stage operator/=(const FuncRef& call) { return *this /= Tuple(call); }

  operator Expr() const;
  FuncTupleElementRef operator[](int element) const;
  size_t size() const;
  Type type() const { return operator Expr().type(); }

 private:
  friend struct detail::Access;
  friend class Func;
  FuncRef(std::shared_ptr<dsl::FuncState> func, std::vector<Expr> args, bool)
      : func_(std::move(func)), args_(std::move(args)) {}

  std::shared_ptr<dsl::FuncState> func_;
  std::vector<Expr> args_;
};

/// `f(x, y)[1]`. Assigning to it leaves the other elements as they are.
class FuncTupleElementRef {
 public:
  FuncTupleElementRef(const FuncRef& call, int element) : call_(call), element_(element) {}
  FuncTupleElementRef(const FuncTupleElementRef&) = default;

  Stage operator=(const Expr& value);
  Stage operator=(const FuncTupleElementRef& other) { return *this = Expr(other); }
  Stage operator+=(const Expr& value) { return *this = Expr(*this) + value; }
  Stage operator-=(const Expr& value) { return *this = Expr(*this) - value; }
  Stage operator*=(const Expr& value) { return *this = Expr(*this) * value; }
  Stage operator/=(const Expr& value) { return *this = Expr(*this) / value; }

  operator Expr() const { return Tuple(call_)[static_cast<size_t>(element_)]; }
  int index() const { return element_; }

 private:
  FuncRef call_;
  int element_;
};

template <typename... Args>
auto Func::operator()(const Args&... coordinates) const {
  return (*this)(std::vector<Expr>{detail::to_index(coordinates)...});
}

/// A Func without a name: `lambda(x, y, x + y)`. With no Vars it takes the implicit ones.
template <typename... Args>
Func lambda(const Args&... vars_then_value) {
  std::vector<Expr> args{vars_then_value...};
  const Expr value = args.back();
  args.pop_back();
  if (args.empty()) args.push_back(_);
  Func func("lambda");
  func(args) = value;
  return func;
}

/// The value of an expression without Vars, computed on the CPU unless a target is given.
template <typename T>
T evaluate(const Expr& e, const Target& target = get_host_target()) {
  if (e.type() != type_of<T>()) {
    throw CompileError("evaluate is asked for " + type_of<T>().name() + ", but the expression is " +
                       e.type().name() + ".");
  }
  Func func("value");
  func() = e;
  const Buffer<T> result = func.realize({}, target);
  return result();
}
template <typename... Results>
void evaluate(const Tuple& values, Results*... results) {
  size_t element = 0;
  ((*results = evaluate<Results>(values[element++])), ...);
}
/// On the default target.
template <typename T>
T evaluate_may_gpu(const Expr& e) {
  return evaluate<T>(e, Target());
}
template <typename... Results>
void evaluate_may_gpu(const Tuple& values, Results*... results) {
  size_t element = 0;
  ((*results = evaluate_may_gpu<Results>(values[element++])), ...);
}

}  // namespace bromide
