// What a pipeline is given at each call: scalars and buffers, and promises about them.
#pragma once

#include <bromide/buffer.h>
#include <bromide/stage.h>

#include <memory>
#include <string>
#include <vector>

namespace bromide {

namespace dsl {
struct ParameterState;
}

/// The untyped handle behind Param and ImageParam. Copies refer to the same parameter.
class Parameter {
 public:
  Parameter() = default;
  /// An empty name gets a made-up one.
  Parameter(Type type, bool is_buffer, int dimensions, const std::string& name = "");

  bool defined() const { return state_ != nullptr; }
  bool same_as(const Parameter& other) const { return state_ == other.state_; }
  const std::string& name() const;
  Type type() const;
  int dimensions() const;
  bool is_buffer() const;

  /// The value for the next `realize`. It must be a constant that the type can hold.
  void set_value(const Expr& value);
  template <typename T>
  void set_scalar(T value) {
    set_value(detail::to_value(value));
  }
  template <typename T>
  T scalar() const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(integer_value());
    } else {
      return static_cast<T>(real_value());
    }
  }
  /// What compiled programs use when a call leaves the parameter out.
  void set_default_value(const Expr& value);
  void set_estimate(const Expr& value);
  void set_min_value(const Expr& lowest);
  void set_max_value(const Expr& highest);
  Expr estimate() const;
  Expr min_value() const;
  Expr max_value() const;
  Expr expr() const;

  void set_buffer(const RawBuffer& buffer);
  Buffer<> buffer() const;

 private:
  friend struct detail::Access;
  int64_t integer_value() const;
  double real_value() const;

  std::shared_ptr<dsl::ParameterState> state_;
};

/// A scalar that may change from call to call without compiling again.
template <typename T = void>
class Param {
  struct NoValue {};
  using Value = std::conditional_t<std::is_void_v<T>, NoValue, T>;

 public:
  Param() : Param(std::string()) {}
  explicit Param(const std::string& name) : Param(type_of<T>(), name) {}
  explicit Param(const char* name) : Param(std::string(name)) {}
  explicit Param(Type type, const std::string& name = "") : parameter_(type, false, 0, name) {}
  template <typename V, std::enable_if_t<std::is_convertible_v<V, double>, int> = 0>
  explicit Param(V value) : Param(std::string(), static_cast<Value>(value)) {}
  Param(const std::string& name, Value value) : Param(name) { set(value); }
  Param(Value value, const Expr& lowest, const Expr& highest) : Param("", value, lowest, highest) {}
  Param(const std::string& name, Value value, const Expr& lowest, const Expr& highest)
      : Param(name, value) {
    set_range(lowest, highest);
  }
  template <typename Other, std::enable_if_t<std::is_void_v<T> != std::is_void_v<Other>, int> = 0>
  Param(const Param<Other>& other) : parameter_(other.parameter()) {
    if constexpr (!std::is_void_v<T>) {
      if (type() != type_of<T>()) throw CompileError("'" + name() + "' is " + type().name());
    }
  }

  const std::string& name() const { return parameter_.name(); }
  Type type() const { return parameter_.type(); }
  template <typename V = T>
  V get() const {
    return parameter_.scalar<V>();
  }
  template <typename V>
  void set(const V& value) {
    parameter_.set_scalar(value);
  }
  template <typename V>
  void set_estimate(const V& value) {
    parameter_.set_estimate(detail::to_value(value));
  }
  /// Checked at each call. An undefined Expr sets no limit.
  void set_range(const Expr& lowest, const Expr& highest) {
    set_min_value(lowest);
    set_max_value(highest);
  }
  void set_min_value(const Expr& lowest) { parameter_.set_min_value(lowest); }
  void set_max_value(const Expr& highest) { parameter_.set_max_value(highest); }
  Expr min_value() const { return parameter_.min_value(); }
  Expr max_value() const { return parameter_.max_value(); }

  operator Expr() const { return parameter_.expr(); }
  const Parameter& parameter() const { return parameter_; }
  Parameter& parameter() { return parameter_; }

 private:
  Parameter parameter_;
};

/// One dimension of a buffer argument. The setters are promises, checked at each call.
class ParameterDimension {
 public:
  ParameterDimension(Parameter buffer, int dimension);

  Expr min() const;
  Expr max() const;
  Expr extent() const;
  Expr stride() const;
  Expr min_estimate() const;
  Expr extent_estimate() const;

  ParameterDimension set_min(const Expr& min);
  ParameterDimension set_extent(const Expr& extent);
  ParameterDimension set_stride(const Expr& stride);
  ParameterDimension set_bounds(const Expr& min, const Expr& extent);
  /// Steers the schedule only.
  ParameterDimension set_estimate(const Expr& min, const Expr& extent);
  ParameterDimension set_bounds_estimate(const Expr& min, const Expr& extent) {
    return set_estimate(min, extent);
  }
  ParameterDimension dim(int dimension) const { return {buffer_, dimension}; }

 private:
  Parameter buffer_;
  int dimension_;
};

/// The shape of a buffer argument: an output's, or as the base of ImageParam an input's.
class OutputImageParam {
 public:
  OutputImageParam() = default;
  explicit OutputImageParam(Parameter buffer) : parameter_(std::move(buffer)) {}

  bool defined() const { return parameter_.defined(); }
  const std::string& name() const { return parameter_.name(); }
  Type type() const { return parameter_.type(); }
  int dimensions() const { return parameter_.dimensions(); }
  Parameter parameter() const { return parameter_; }

  ParameterDimension dim(int dimension) const { return {parameter_, dimension}; }
  Expr width() const { return dim(0).extent(); }
  Expr height() const { return dim(1).extent(); }
  Expr channels() const { return dim(2).extent(); }
  Expr left() const { return dim(0).min(); }
  Expr right() const { return dim(0).max(); }
  Expr top() const { return dim(1).min(); }
  Expr bottom() const { return dim(1).max(); }

  int host_alignment() const;
  OutputImageParam& set_host_alignment(int bytes);
  OutputImageParam& set_estimates(const Region& estimates);
  /// OpenCL kernels read an input with `GPUTexture` through an image. Nothing else has an effect.
  OutputImageParam& store_in(MemoryType memory);

 protected:
  Parameter parameter_;
};

/// An input buffer.
class ImageParam : public OutputImageParam {
 public:
  ImageParam() = default;
  ImageParam(Type type, int dimensions, const std::string& name = "")
      : OutputImageParam(Parameter(type, true, dimensions, name)) {}
  /// Stands for a buffer that is always the same. Ahead of time its contents are embedded.
  explicit ImageParam(const RawBuffer& fixed);

  /// The buffer for the next `realize`.
  void set(const RawBuffer& buffer) { parameter_.set_buffer(buffer); }
  Buffer<> get() const { return parameter_.buffer(); }
  void reset() { set(RawBuffer()); }

  Expr operator()(std::vector<Expr> coordinates) const;
  Expr operator()(const std::vector<Var>& coordinates) const;
  template <typename... Args>
  Expr operator()(const Args&... coordinates) const {
    return (*this)(std::vector<Expr>{detail::to_index(coordinates)...});
  }

  /// A Func over `_0`, `_1` and so on that reads the buffer.
  operator Func() const;
  Func in();
  Func in(const Func& consumer);
  Func in(const std::vector<Func>& consumers);

  void trace_loads() {}
  ImageParam& add_trace_tag(const std::string&) { return *this; }
};

/// What `buffer(x, y)` means in a definition.
template <typename... Args>
Expr call_buffer(const RawBuffer& buffer, const Args&... coordinates) {
  return ImageParam(buffer)(coordinates...);
}

/// One entry in the signature of a compiled function.
struct Argument {
  enum Kind { InputScalar, InputBuffer, OutputBuffer };

  Argument() = default;
  Argument(const Parameter& source)
      : name(source.name()),
        kind(source.is_buffer() ? InputBuffer : InputScalar),
        dimensions(static_cast<uint8_t>(source.dimensions())),
        type(source.type()),
        parameter(source) {}
  Argument(const OutputImageParam& source) : Argument(source.parameter()) {}
  Argument(const RawBuffer& source) : Argument(ImageParam(source)) {}
  template <typename T>
  Argument(const Param<T>& source) : Argument(source.parameter()) {}

  bool is_buffer() const { return kind != InputScalar; }
  bool is_scalar() const { return kind == InputScalar; }
  bool is_input() const { return kind != OutputBuffer; }
  bool is_output() const { return kind == OutputBuffer; }

  std::string name;
  Kind kind = InputScalar;
  uint8_t dimensions = 0;
  Type type;
  Parameter parameter;
};

}  // namespace bromide
