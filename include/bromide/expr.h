// Expressions, and tuples of them.
#pragma once

#include <bromide/float16.h>
#include <bromide/type.h>

#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace bromide {

class FuncRef;

namespace detail {
struct Access;
}

/// An immutable, typed expression. Copies are cheap.
class Expr {
  template <typename T>
  using IfOtherInteger = std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, int>, int>;

 public:
  Expr() = default;
  Expr(int value) : Expr(Int(32), int64_t{value}) {}
  Expr(float value) : Expr(Float(32), double{value}) {}
  explicit Expr(double value) : Expr(Float(64), value) {}
  template <typename T, IfOtherInteger<T> = 0>
  explicit Expr(T value) : Expr(type_of<T>(), static_cast<int64_t>(value)) {}
  template <int FractionBits>
  explicit Expr(NarrowFloat<FractionBits> value)
      : Expr(type_of<NarrowFloat<FractionBits>>(), double{static_cast<float>(value)}) {}
  /// Text, for `print`.
  explicit Expr(const std::string& text);

  Expr(const Expr& other);
  Expr(Expr&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Expr& operator=(Expr other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Expr();

  bool defined() const { return node_ != nullptr; }
  bool same_as(const Expr& other) const { return node_ == other.node_; }
  Type type() const;

 private:
  friend struct detail::Access;
  Expr(Type type, int64_t value);
  Expr(Type type, double value);

  const void* node_ = nullptr;
};

/// A min and an extent.
struct Range {
  Range() = default;
  Range(Expr min_value, Expr extent_value)
      : min(std::move(min_value)), extent(std::move(extent_value)) {}
  Expr min, extent;
};
using Region = std::vector<Range>;

/// The values of a Func that has several at each point.
class Tuple {
 public:
  explicit Tuple(const Expr& value) : values_{value} {}
  explicit Tuple(std::vector<Expr> values) : values_(std::move(values)) {}
  Tuple(std::initializer_list<Expr> values) : values_(values) {}
  template <typename... Rest>
  Tuple(const Expr& first, const Expr& second, const Rest&... rest)
      : values_{first, second, rest...} {}
  Tuple(const FuncRef& call);

  size_t size() const { return values_.size(); }
  Expr& operator[](size_t index) { return values_[checked(index)]; }
  Expr operator[](size_t index) const { return values_[checked(index)]; }
  const std::vector<Expr>& as_vector() const { return values_; }

 private:
  size_t checked(size_t index) const;

  std::vector<Expr> values_;
};

std::ostream& operator<<(std::ostream& stream, const Expr& e);
std::ostream& operator<<(std::ostream& stream, const Type& type);

namespace detail {

/// A coordinate or a size. Any C++ integer will do for one.
template <typename T>
Expr to_index(const T& value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<int>(value);
  } else {
    return value;
  }
}

/// A value that keeps its C++ type, or text.
template <typename T>
Expr to_value(const T& value) {
  if constexpr (std::is_convertible_v<const T&, std::string>) {
    return Expr(std::string(value));
  } else if constexpr (std::is_class_v<T> && std::is_convertible_v<const T&, Expr>) {
    return value;
  } else {
    return Expr(value);
  }
}

}  // namespace detail
}  // namespace bromide
