// Expressions and reduction domains. Functions are looked up by their C++ names.
#include <bromide/reductions.h>
#include <nanobind/stl/variant.h>

#include <map>
#include <sstream>

#include "bindings.h"

namespace bromide::python {
namespace {

/// A Python int takes the other operand's type, as a C++ one does.
using Operand = std::variant<Expr, int>;
using Exprs = std::vector<Expr>;

struct Operator {
  Expr (*both)(const Expr&, const Expr&);
  Expr (*literal_second)(const Expr&, int);
  Expr (*literal_first)(int, const Expr&);
};

template <typename Table>
auto entry_of(const Table& table, const std::string& name) {
  const auto found = table.find(name);
  if (found == table.end()) throw InternalError("the language has no '" + name + "'");
  return found->second;
}

Expr operate(const std::string& name, const Operand& a, const Operand& b) {
#define ROW(text, function)                \
  {                                        \
    text, { function, function, function } \
  }
  static const std::map<std::string_view, Operator> operators{
      ROW("+", operator+),   ROW("-", operator-),   ROW("*", operator*),   ROW("/", operator/),
      ROW("%", operator%),   ROW("==", operator==), ROW("!=", operator!=), ROW("<", operator<),
      ROW("<=", operator<=), ROW(">", operator>),   ROW(">=", operator>=), ROW("&", operator&),
      ROW("|", operator|),   ROW("^", operator^),   ROW("<<", operator<<), ROW(">>", operator>>),
      ROW("min", min),       ROW("max", max)};
#undef ROW
  const Operator found = entry_of(operators, name);
  const Expr first = std::visit([](const auto& value) { return Expr(value); }, a);
  if (const int* literal = std::get_if<int>(&b)) return found.literal_second(first, *literal);
  const Expr& second = std::get<Expr>(b);
  if (const int* literal = std::get_if<int>(&a)) return found.literal_first(*literal, second);
  return found.both(first, second);
}

#define ROW(name) {#name, name}

Expr apply_to_one(const std::string& name, const Expr& a) {
  // clang-format off
  static const std::map<std::string_view, Expr (*)(const Expr&)> functions{
      ROW(operator-), ROW(operator!), ROW(operator~), ROW(abs), ROW(popcount),
      ROW(count_leading_zeros), ROW(count_trailing_zeros), ROW(floor), ROW(ceil), ROW(round),
      ROW(trunc), ROW(fract), ROW(sqrt), ROW(exp), ROW(log), ROW(erf), ROW(sin), ROW(cos), ROW(tan),
      ROW(asin), ROW(acos), ROW(atan), ROW(sinh), ROW(cosh), ROW(tanh), ROW(asinh), ROW(acosh),
      ROW(atanh), ROW(fast_exp), ROW(fast_log), ROW(fast_sin), ROW(fast_cos), ROW(fast_inverse),
      ROW(fast_inverse_sqrt), ROW(is_nan), ROW(is_inf), ROW(is_finite), ROW(strict_float),
      ROW(likely), ROW(likely_if_innermost), ROW(random_float), ROW(random_int), ROW(random_uint)};
  // clang-format on
  return entry_of(functions, name)(a);
}

Expr apply_to_two(const std::string& name, const Expr& a, const Expr& b) {
  // clang-format off
  static const std::map<std::string_view, Expr (*)(const Expr&, const Expr&)> functions{
      ROW(operator&&), ROW(operator||), ROW(absd), ROW(pow), ROW(fast_pow), ROW(hypot), ROW(atan2),
      ROW(div_round_to_zero), ROW(mod_round_to_zero), ROW(widening_add), ROW(widening_sub),
      ROW(widening_mul), ROW(saturating_add), ROW(saturating_sub), ROW(halving_add),
      ROW(halving_sub), ROW(rounding_halving_add), ROW(widening_shift_left),
      ROW(widening_shift_right), ROW(rounding_shift_right), ROW(widen_right_add),
      ROW(widen_right_sub), ROW(widen_right_mul)};
  // clang-format on
  return entry_of(functions, name)(a, b);
}

Expr apply_to_three(const std::string& name, const Expr& a, const Expr& b, const Expr& c) {
  static const std::map<std::string_view, Expr (*)(const Expr&, const Expr&, const Expr&)>
      functions{ROW(select), ROW(clamp),           ROW(unsafe_promise_clamped),
                ROW(lerp),   ROW(mul_shift_right), ROW(rounding_mul_shift_right)};
  return entry_of(functions, name)(a, b, c);
}

#undef ROW

void bind_domains(nb::module_& module) {
  nb::class_<RVar>(module, "RVar")
      .def(nb::init<>())
      .def(nb::init<const std::string&>())
      .def("name", &RVar::name)
      .def("min", &RVar::min)
      .def("extent", &RVar::extent)
      .def("expr", [](const RVar& variable) -> Expr { return variable; });
  nb::class_<RDom>(module, "RDom")
      .def(nb::init<>())
      .def("__init__",
           [](RDom* self, const std::vector<std::pair<Expr, Expr>>& bounds,
              const std::string& name) {
             Region region;
             for (const auto& [min, extent] : bounds) region.emplace_back(min, extent);
             new (self) RDom(region, name);
           })
      .def("defined", &RDom::defined)
      .def("same_as", &RDom::same_as)
      .def("dimensions", &RDom::dimensions)
      .def("variable", &RDom::operator[])
      .def("only_variable", [](const RDom& domain) { return domain.operator RVar(); })
      .def("where", &RDom::where);
}

}  // namespace

void bind_expressions(nb::module_& module) {
  nb::class_<Expr>(module, "Expr")
      .def(nb::init<>())
      .def("defined", &Expr::defined)
      .def("same_as", &Expr::same_as)
      .def("type", &Expr::type)
      .def("text", [](const Expr& e) { return (std::ostringstream() << e).str(); });
  module.def("integer", [](int64_t value) {
    return value == static_cast<int>(value) ? Expr(static_cast<int>(value)) : Expr(value);
  });
  module.def("unsigned", [](uint64_t value) { return Expr(value); });
  module.def("real", [](Type type, double value) { return cast(type, Expr(value)); });
  module.def("boolean", [](bool value) { return Expr(value); });
  module.def("text", [](const std::string& text) { return Expr(text); });
  module.def("variable", [](const std::string& name) -> Expr { return Var(name); });
  module.def("unique_name", [] { return Var().name(); });
  module.def("lowest", [](Type type) { return type.min(); });
  module.def("highest", [](Type type) { return type.max(); });
  module.def("can_represent", [](Type type, Type other) { return type.can_represent(other); });
  module.def("undef", [](Type type) { return undef(type); });
  module.def("cast", [](Type type, const Expr& e) { return cast(type, e); });
  module.def("saturating_cast", [](Type type, const Expr& e) { return saturating_cast(type, e); });
  module.def("reinterpret", [](Type type, const Expr& e) { return reinterpret(type, e); });
  module.def("operate", &operate);
  module.def("apply", &apply_to_one);
  module.def("apply", &apply_to_two);
  module.def("apply", &apply_to_three);
  module.def("mux", [](const Expr& index, const Exprs& values) { return mux(index, values); });
  module.def("print_when",
             [](const Expr& when, const Exprs& all) { return print_when(when, all); });
  module.def("require", [](const Expr& test, const Exprs& all) { return require(test, all); });
  bind_domains(module);
}

}  // namespace bromide::python
