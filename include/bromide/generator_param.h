// Settings of a generator that are fixed when it runs: `name=value` on its command line.
#pragma once

#include <bromide/func.h>

#include <limits>
#include <map>
#include <string>
#include <type_traits>
#include <utility>

namespace bromide {

class GeneratorBase;

namespace detail {

/// It joins the generator that it is a member of.
class GeneratorSetting {
 public:
  GeneratorSetting(const GeneratorSetting&) = delete;
  GeneratorSetting& operator=(const GeneratorSetting&) = delete;
  virtual ~GeneratorSetting() = default;

  const std::string& name() const { return name_; }
  virtual void set_from_string(const std::string& text) = 0;

 protected:
  explicit GeneratorSetting(std::string name);
  [[noreturn]] void refuse(const std::string& value, const std::string& wanted) const;
  bool parse_bool(const std::string& text) const;
  long double parse_number(const std::string& text, bool whole) const;
  Type parse_type(const std::string& text) const;
  LoopLevel parse_level(const std::string& text) const;

 private:
  std::string name_;
};

}  // namespace detail

/// T is a number, bool, an enum, std::string, Type, Target or LoopLevel.
template <typename T>
class GeneratorParam : public detail::GeneratorSetting {
  struct NoExpr {};
  static constexpr bool kIsNumber = std::is_arithmetic_v<T>;

 public:
  GeneratorParam(const std::string& name, const T& value) : GeneratorSetting(name) {
    if constexpr (kIsNumber) {
      lowest_ = std::numeric_limits<T>::lowest();
      highest_ = std::numeric_limits<T>::max();
    }
    set(value);
  }
  GeneratorParam(const std::string& name, const T& value, const T& lowest, const T& highest)
      : GeneratorSetting(name), lowest_(lowest), highest_(highest) {
    set(value);
  }
  GeneratorParam(const std::string& name, const T& value, const std::map<std::string, T>& choices)
      : GeneratorParam(name, value) {
    choices_ = choices;
  }

  T value() const { return value_; }
  operator T() const { return value_; }
  operator std::conditional_t<kIsNumber, Expr, NoExpr>() const {
    if constexpr (kIsNumber) {
      return Expr(value_);
    } else {
      return {};
    }
  }

  /// A LoopLevel changes in place, for the directives that use it already too.
  void set(const T& value) {
    if constexpr (kIsNumber) check_range(value, std::to_string(value));
    if constexpr (std::is_same_v<T, LoopLevel>) {
      value_.set(value);
    } else {
      value_ = value;
    }
  }

  void set_from_string(const std::string& text) override {
    if (const auto choice = choices_.find(text); choice != choices_.end())
      return set(choice->second);
    if (!choices_.empty() || std::is_enum_v<T>) {
      std::string names;
      for (const auto& choice : choices_) names += (names.empty() ? "" : ", ") + choice.first;
      refuse(text, "one of " + names);
    }
    if constexpr (std::is_same_v<T, bool>) {
      set(parse_bool(text));
    } else if constexpr (kIsNumber) {
      const long double number = parse_number(text, std::is_integral_v<T>);
      check_range(std::is_integral_v<T> ? number : static_cast<T>(number), text);
      set(static_cast<T>(number));
    } else if constexpr (std::is_same_v<T, Type>) {
      set(parse_type(text));
    } else if constexpr (std::is_same_v<T, LoopLevel>) {
      set(parse_level(text));
    } else if constexpr (std::is_constructible_v<T, std::string>) {
      set(T(text));
    }
  }

 private:
  void check_range(long double number, const std::string& text) const {
    if (number >= lowest_ && number <= highest_) return;
    refuse(text, "from " + std::to_string(lowest_) + " to " + std::to_string(highest_));
  }

  T value_{}, lowest_{}, highest_{};
  std::map<std::string, T> choices_;
};

namespace detail {
template <typename T>
using IfNoSetting = std::enable_if_t<!std::is_base_of_v<GeneratorSetting, std::decay_t<T>>, int>;
}

// A GeneratorParam converts both to its value and to an Expr, so operators must be told which.
#define BROMIDE_ON_VALUE(op)                                                               \
  template <typename T, typename Other>                                                    \
  auto operator op(const GeneratorParam<T>& a, const Other& b)->decltype(a.value() op b) { \
    return a.value() op b;                                                                 \
  }                                                                                        \
  template <typename Other, typename T, detail::IfNoSetting<Other> = 0>                    \
  auto operator op(const Other& a, const GeneratorParam<T>& b)->decltype(a op b.value()) { \
    return a op b.value();                                                                 \
  }
BROMIDE_ON_VALUE(+)
BROMIDE_ON_VALUE(-)
BROMIDE_ON_VALUE(*)
BROMIDE_ON_VALUE(/)
BROMIDE_ON_VALUE(%)
BROMIDE_ON_VALUE(==)
BROMIDE_ON_VALUE(!=)
BROMIDE_ON_VALUE(<)
BROMIDE_ON_VALUE(<=)
BROMIDE_ON_VALUE(>)
BROMIDE_ON_VALUE(>=)
BROMIDE_ON_VALUE(&&)
BROMIDE_ON_VALUE(||)
BROMIDE_ON_VALUE(&)
BROMIDE_ON_VALUE(|)
BROMIDE_ON_VALUE(^)
BROMIDE_ON_VALUE(<<)
BROMIDE_ON_VALUE(>>)
#undef BROMIDE_ON_VALUE

template <typename T>
auto operator!(const GeneratorParam<T>& a) {
  return !a.value();
}
template <typename T>
auto operator-(const GeneratorParam<T>& a) {
  return -a.value();
}
template <typename T>
std::ostream& operator<<(std::ostream& stream, const GeneratorParam<T>& a) {
  return stream << a.value();
}

#define BROMIDE_ON_VALUE(name, op)                                      \
  template <typename T, typename Other>                                 \
  auto name(const GeneratorParam<T>& a, const Other& b) {               \
    if constexpr (std::is_arithmetic_v<Other>) {                        \
      return b op a.value() ? b : a.value();                            \
    } else {                                                            \
      return name(b, a.value());                                        \
    }                                                                   \
  }                                                                     \
  template <typename Other, typename T, detail::IfNoSetting<Other> = 0> \
  auto name(const Other& a, const GeneratorParam<T>& b) {               \
    return name(b, a);                                                  \
  }
BROMIDE_ON_VALUE(min, <)
BROMIDE_ON_VALUE(max, >)
#undef BROMIDE_ON_VALUE

}  // namespace bromide
