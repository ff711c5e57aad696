// The inputs and outputs of a generator. They take their values just before `generate` runs.
#pragma once

#include <bromide/func.h>

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace bromide {

class GeneratorBase;

namespace detail {

/// What one input or output, or one element of an array of them, stands for.
struct Binding {
  Binding() = default;
  Binding(const Func& source) : func(source) {}
  Binding(const ImageParam& source) : parameter(source.parameter()), func(source.operator Func()) {}
  Binding(const RawBuffer& source) : Binding(ImageParam(source)) {}
  Binding(Expr source) : value(std::move(source)) {}

  Parameter parameter;
  std::optional<Func> func;
  Expr value;
};

struct PortSpec {
  enum class Kind : uint8_t { Scalar, Func, Buffer };
  std::string name;
  bool is_output = false;
  Kind kind = Kind::Scalar;
  std::vector<Type> types;  // empty, like a negative rank or count, leaves it open
  int rank = -1;
  bool is_array = false;
  int count = 1;
  std::vector<Expr> scalars;  // the default, the lowest and the highest, as far as given
};

/// It joins the generator that it is a member of.
class Port {
 public:
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  virtual ~Port() = default;

 protected:
  explicit Port(PortSpec spec);
  Binding new_binding(int index) const;

  PortSpec spec_;

 private:
  friend class bromide::GeneratorBase;
  virtual void take(const std::vector<Binding>& bindings) = 0;
  virtual std::vector<Func> results() const = 0;
};

class ScalarInput {
 public:
  ScalarInput() = default;
  explicit ScalarInput(const Binding& binding)
      : parameter_(binding.parameter), value_(binding.value) {}

  operator Expr() const { return value_; }
  Type type() const { return value_.type(); }
  Parameter parameter() const { return parameter_; }
  template <typename V>
  void set_estimate(const V& estimate) {
    if (parameter_.defined()) parameter_.set_estimate(to_value(estimate));
  }

 private:
  Parameter parameter_;  // undefined if another generator gave the value
  Expr value_;
};

class BufferInput : public ImageParam {
 public:
  BufferInput() = default;
  explicit BufferInput(const Binding& binding) { parameter_ = binding.parameter; }

  int dims() const { return dimensions(); }
  std::vector<Type> types() const { return {type()}; }
  std::vector<Var> args() const { return operator Func().args(); }
  BufferInput& set_estimate(const Var& var, const Expr& min, const Expr& extent) {
    operator Func().set_estimate(var, min, extent);
    return *this;
  }
};

class FuncInput : public Func {
 public:
  FuncInput() = default;
  explicit FuncInput(const Binding& binding) : Func(*binding.func) {}
  int dims() const { return dimensions(); }
};

class FuncOutput : public FuncInput {
 public:
  using FuncInput::FuncInput;

  /// Makes `func` the output.
  FuncOutput& operator=(const Func& func) {
    Func::operator=(func);
    return *this;
  }
  FuncOutput& operator=(const RawBuffer& contents) {
    (*this)(_) = ImageParam(contents)(_);
    return *this;
  }

  FuncOutput& operator=(const ImageParam& input) {
    (*this)(_) = input(_);
    return *this;
  }

  operator OutputImageParam() const { return output_buffer(); }
  ParameterDimension dim(int dimension) const { return output_buffer().dim(dimension); }
  Expr width() const { return dim(0).extent(); }
  Expr height() const { return dim(1).extent(); }
  Expr channels() const { return dim(2).extent(); }
  Expr left() const { return dim(0).min(); }
  Expr right() const { return dim(0).max(); }
  Expr top() const { return dim(1).min(); }
  Expr bottom() const { return dim(1).max(); }
  int host_alignment() const { return output_buffer().host_alignment(); }
  OutputImageParam set_host_alignment(int bytes) {
    return output_buffer().set_host_alignment(bytes);
  }
};

template <typename T>
struct PortTraits {
  using Input = ScalarInput;
  static PortSpec spec() {
    return {"", false, PortSpec::Kind::Scalar, {type_of<T>()}, 0, false, 1, {}};
  }
};
template <>
struct PortTraits<Expr> {
  using Input = ScalarInput;
  static PortSpec spec() { return {"", false, PortSpec::Kind::Scalar, {}, 0, false, 1, {}}; }
};
template <>
struct PortTraits<Func> {
  using Input = FuncInput;
  static PortSpec spec() { return {"", false, PortSpec::Kind::Func, {}, -1, false, 1, {}}; }
};
template <typename T, int Dims>
struct PortTraits<Buffer<T, Dims>> {
  using Input = BufferInput;
  static PortSpec spec() {
    PortSpec result{"", false, PortSpec::Kind::Buffer, {}, Dims, false, 1, {}};
    if constexpr (!std::is_void_v<T>) result.types = {type_of<T>()};
    return result;
  }
};

/// After its name, a buffer or Func takes types and a rank, and a scalar takes its default, lowest
/// and highest value. An array may take its size first.
template <typename T, typename... Args>
PortSpec port_spec(bool is_output, int count, const std::string& name, const Args&... args) {
  using Element = std::remove_extent_t<T>;
  PortSpec spec = PortTraits<Element>::spec();
  spec.name = name;
  spec.is_output = is_output;
  spec.is_array = std::is_array_v<T>;
  spec.count = !spec.is_array         ? 1
               : std::extent_v<T> > 0 ? static_cast<int>(std::extent_v<T>)
                                      : count;
  [[maybe_unused]] const auto add = [&](const auto& arg) {
    using Arg = decltype(arg);
    if constexpr (std::is_convertible_v<Arg, Type>) {
      spec.types = {static_cast<Type>(arg)};
    } else if constexpr (std::is_same_v<Arg, const std::vector<Type>&>) {
      spec.types = arg;
    } else if constexpr (std::is_same_v<typename PortTraits<Element>::Input, ScalarInput>) {
      spec.scalars.push_back(Expr(static_cast<Element>(arg)));
    } else {
      spec.rank = static_cast<int>(arg);
    }
  };
  (add(args), ...);
  return spec;
}

template <typename Element>
class SinglePort : public Element, public Port {
 public:
  using Element::operator=;
  const std::string& name() const { return spec_.name; }

 protected:
  using Port::Port;

 private:
  void take(const std::vector<Binding>& bindings) override {
    static_cast<Element&>(*this) = Element(bindings[0]);
  }
  std::vector<Func> results() const override {
    if constexpr (std::is_base_of_v<Func, Element>) return {static_cast<const Func&>(*this)};
    return {};
  }
};

template <typename Element>
class ArrayPort : public Port {
 public:
  const std::string& name() const { return spec_.name; }
  size_t size() const { return elements_.size(); }
  Element& operator[](size_t index) { return elements_.at(index); }
  const Element& operator[](size_t index) const { return elements_.at(index); }
  Element& at(size_t index) { return elements_.at(index); }
  const Element& at(size_t index) const { return elements_.at(index); }
  auto begin() const { return elements_.begin(); }
  auto end() const { return elements_.end(); }
  Type type() const { return elements_.at(0).type(); }
  int dimensions() const { return elements_.at(0).dimensions(); }

  /// For outputs.
  void resize(size_t count) {
    while (size() < count) elements_.emplace_back(new_binding(static_cast<int>(size())));
    elements_.resize(count);
  }
  void set_estimates(const Region& estimates) {
    for (Element& element : elements_) element.set_estimates(estimates);
  }
  void set_estimate(const Var& var, const Expr& min, const Expr& extent) {
    for (Element& element : elements_) element.set_estimate(var, min, extent);
  }
  template <typename V>
  void set_estimate(size_t index, const V& estimate) {
    at(index).set_estimate(estimate);
  }

 protected:
  using Port::Port;

 private:
  void take(const std::vector<Binding>& bindings) override {
    for (const Binding& binding : bindings) elements_.emplace_back(binding);
  }
  std::vector<Func> results() const override {
    if constexpr (std::is_base_of_v<Func, Element>) return {elements_.begin(), elements_.end()};
    return {};
  }

  std::vector<Element> elements_;
};

template <typename T, typename Element>
using PortOf = std::conditional_t<std::is_array_v<T>, ArrayPort<Element>, SinglePort<Element>>;
template <typename T>
using InputPort = PortOf<T, typename PortTraits<std::remove_extent_t<T>>::Input>;

}  // namespace detail

/// T is Buffer<...>, Func, a number or Expr, or an array of one of them. What the declaration
/// leaves open comes from `NAME.type=`, `NAME.dim=` and `NAME.size=`, or from the generator that
/// applies this.
template <typename T>
class GeneratorInput : public detail::InputPort<T> {
 public:
  template <typename... Args>
  explicit GeneratorInput(const std::string& name, const Args&... args)
      : GeneratorInput(-1, name, args...) {}
  template <typename... Args>
  GeneratorInput(int count, const std::string& name, const Args&... args)
      : detail::InputPort<T>(detail::port_spec<T>(false, count, name, args...)) {}
};

template <typename T>
class GeneratorOutput : public detail::PortOf<T, detail::FuncOutput> {
  using Base = detail::PortOf<T, detail::FuncOutput>;

 public:
  template <typename... Args>
  explicit GeneratorOutput(const std::string& name, const Args&... args)
      : GeneratorOutput(-1, name, args...) {}
  GeneratorOutput(const std::string& name, std::initializer_list<Type> types, int rank = -1)
      : GeneratorOutput(-1, name, std::vector<Type>(types), rank) {}
  template <typename... Args>
  GeneratorOutput(int count, const std::string& name, const Args&... args)
      : Base(detail::port_spec<T>(true, count, name, args...)) {}

  using Base::operator=;
  GeneratorOutput& operator=(const GeneratorOutput& other) {
    static_cast<Func&>(*this) = other;
    return *this;
  }
};

}  // namespace bromide
