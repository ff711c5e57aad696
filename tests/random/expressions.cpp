#include "random/expressions.h"

#include "support/text.h"

// Two random choices never share one function call's arguments, whose order is up to the compiler.

namespace bromide::testing {
namespace {

bool may_overflow(Type type) { return type.is_int() && type.bits() >= 32; }

}  // namespace

Type ExpressionWriter::any_type() {
  if (dice_.chance(exact_ ? 25 : 70)) return Float(dice_.chance(90) ? 32 : 64);
  if (exact_ && dice_.chance(12)) return dice_.pick({Float(16), BFloat(16), Bool()});
  const int bits = dice_.pick({8, 8, 16, 16, 32, 32, 64});
  return dice_.chance(50) ? Int(bits) : UInt(bits);
}

std::string ExpressionWriter::fill(std::string_view pattern, Type type, int depth) {
  std::string text;
  for (const char letter : pattern) {
    switch (letter) {
      case '@': text += value(type, depth - 1); break;
      case '#': text += term(type, depth - 1); break;
      case '?': text += condition(depth - 1); break;
      case 'T': text += type.name(); break;
      default: text += letter;
    }
  }
  return text;
}

std::string ExpressionWriter::value(Type type, int depth) {
  if (depth <= 0 || dice_.chance(15)) return leaf(type);
  if (type.is_bool()) return condition(depth);
  if (dice_.chance(12)) {
    const Type from = any_type();
    if (exact_ || type.is_float() || !from.is_float())
      return converted(value(from, depth - 1), from, type);
  }
  if (dice_.chance(20)) {
    return fill(
        dice_.pick({"select(?, @, @)", "min(@, @)", "max(@, @)", "clamp(@, @, @)", "likely(@)"}),
        type, depth);
  }
  if (!type.is_float()) return integer(type, depth);
  return exact_ ? exact_float(type, depth) : smooth_float(type, depth);
}

std::string ExpressionWriter::term(Type type, int depth) {
  if (!may_overflow(type)) return value(type, depth);
  return concat(type, type.bits() == 32 ? "(i16(" : "(i32(", value(type, depth), "))");
}

std::string ExpressionWriter::integer(Type type, int depth) {
  if (dice_.chance(50))
    return fill(dice_.pick({"(# + #)", "(# + #)", "(# - #)", "(# * #)", "(# + # * T(3))"}), type,
                depth);
  if (dice_.chance(25)) {
    const char* pattern = dice_.pick({"(@ / ", "(@ % "});
    const int divisor = dice_.pick({2, 3, 7, 8, 10, 100});
    const bool negative = type.is_int() && dice_.chance(20);
    return concat(fill(pattern, type, depth), negative ? -divisor : divisor, ')');
  }
  if (!may_overflow(type) && dice_.chance(15))
    return fill("(@ << i8(@) % 24 - 4)", type, depth).insert(0, type.name());
  if (type.bits() <= 32 && dice_.chance(5)) return fill("lerp(@, @, u8(@))", type, depth);
  return fill(dice_.pick({"(@ / @)", "(@ % @)", "(@ & @)", "(@ | @)", "(@ ^ @)", "(~@)",
                          "(T(0) - #)", "(@ >> 3)", "T(@ >> u8(@) % 70)", "(# << 2)", "T(abs(@))",
                          "T(absd(@, @))", "popcount(@)", "count_leading_zeros(@)",
                          "count_trailing_zeros(@)", "mux(i32(@) % 4, {@, @, @})"}),
              type, depth);
}

// No divisor is zero, as the sign of a zero from min or max is left open.
std::string ExpressionWriter::exact_float(Type type, int depth) {
  return fill(
      dice_.pick({"(@ + @)", "(@ + @)", "(@ - @)", "(@ * @)", "(@ * @ + @)", "(@ / (abs(@) + 1))",
                  "(@ / 3)", "(@ % T(1.5))", "(-@)", "abs(@)", "absd(@, @)", "sqrt(@)", "floor(@)",
                  "ceil(@)", "round(@)", "trunc(@)", "lerp(@, @, T(0.25))"}),
      type, depth);
}

std::string ExpressionWriter::smooth_float(Type type, int depth) {
  if (dice_.chance(65)) {
    return fill(dice_.pick({"(@ + @)", "(@ - @ * T(0.37))", "(@ * clamp(@, -1, 1))",
                            "(@ / (abs(@) + 1))", "lerp(@, @, clamp(@, 0, 1))", "abs(@)"}),
                type, depth);
  }
  if (type.bits() == 32 && dice_.chance(25)) {
    return fill(
        dice_.pick({"fast_exp(-min(abs(@), 3))", "fast_log(abs(@) + 2)", "fast_inverse(abs(@) + 1)",
                    "fast_inverse_sqrt(abs(@) + 1)", "fast_pow(abs(@) + 1, 0.4)"}),
        type, depth);
  }
  return fill(
      dice_.pick({"exp(-min(abs(@), 3))", "log(abs(@) + 2)", "sqrt(abs(@) + 1)",
                  "pow(abs(@) + 1, T(0.7))", "sin(clamp(@, -4, 4))", "cos(clamp(@, -4, 4))",
                  "tan(clamp(@, -1, 1))", "atan(@)", "asin(clamp(@, -1, 1) / 2)",
                  "acos(clamp(@, -1, 1) / 2)", "atan2(@, abs(@) + 1)", "sinh(clamp(@, -2, 2))",
                  "cosh(clamp(@, -2, 2))", "tanh(@)", "asinh(@)", "acosh(abs(@) + 2)",
                  "atanh(clamp(@, -1, 1) / 2)", "erf(@)", "strict_float(@ * @ + @)"}),
      type, depth);
}

std::string ExpressionWriter::condition(int depth) {
  if (depth > 0 && dice_.chance(25))
    return fill(dice_.pick({"(? && ?)", "(? || ?)", "(!?)"}), Bool(), depth);
  if (!vars.empty() && dice_.chance(30)) {
    const std::string var = dice_.pick(vars);
    return concat('(', var, dice_.pick({" < 5", " >= 2", " % 2 == 0", " % 3 != 1", " == 1"}), ')');
  }
  Type type = any_type();
  if (type.is_bool() || (type.is_float() && !exact_)) type = Int(16);
  if (type.is_float() && dice_.chance(15))
    return fill(dice_.pick({"is_nan(@)", "is_inf(@)"}), type, depth);
  return fill(dice_.pick({"(@ < @)", "(@ <= @)", "(@ > @)", "(@ >= @)", "(@ == @)", "(@ != @)"}),
              type, depth);
}

std::string ExpressionWriter::converted(const std::string& text, Type from, Type to) {
  if (from == to) return text;
  if (to.is_float() && !from.is_float() && !exact_)
    return concat('(', to, "(i8(", text, ")) / 64)");
  const bool are_integers = !from.is_float() && !to.is_float();
  if (are_integers && from.bits() == to.bits() && dice_.chance(30))
    return concat("reinterpret<", to, ">(", text, ')');
  const bool saturates = !to.is_float() && !to.is_bool() && !from.is_bool() && dice_.chance(30);
  return concat(to, saturates ? "_sat(" : "(", text,
                from.is_float() && !to.is_float() ? " * 9)" : ")");
}

std::string ExpressionWriter::constant(Type type) {
  if (type.is_bool()) return dice_.pick({"true", "false"});
  if (type.is_float())
    return concat(type, '(', dice_.pick({"0.5", "1.0", "-0.3", "2.5", "0.1", "-1.75"}), ')');
  const int value = dice_.pick({0, 1, 2, 3, 7, 100, 127, -1, -128, 255, 32767});
  return concat(type, '(', value, ')');
}

std::string ExpressionWriter::leaf(Type type) {
  if (!callees.empty() && dice_.chance(70)) {
    // Favouring recent Funcs makes chains.
    const size_t recent = callees.size() - 1 - dice_.index(std::min<size_t>(callees.size(), 2));
    return call(dice_.chance(60) ? callees[recent] : dice_.pick(callees), type);
  }
  if (!vars.empty() && dice_.chance(35)) return converted(dice_.pick(vars), Int(32), type);
  if (!domain_vars.empty() && dice_.chance(35))
    return converted(dice_.pick(domain_vars), Int(32), type);
  if (!vars.empty() && domain_vars.empty() && dice_.chance(5))
    return converted("random_uint()", UInt(32), type);
  if (!scalars.empty() && dice_.chance(40)) {
    const auto& [name, from] = dice_.pick(scalars);
    if (exact_ || type.is_float() || !from.is_float()) return converted(name, from, type);
  }
  return constant(type);
}

std::string ExpressionWriter::call(const Callee& callee, Type type) {
  const size_t element = dice_.index(callee.types.size());
  const Type from = callee.types[element];
  if (!exact_ && from.is_float() && !type.is_float()) return constant(type);
  std::vector<std::string> coordinates;
  for (int d = 0; d < callee.rank; ++d) coordinates.push_back(coordinate(d));
  const std::string text = concat(callee.name, '(', join(coordinates, ", "), ')');
  return converted(callee.types.size() > 1 ? concat(text, '[', element, ']') : text, from, type);
}

std::string ExpressionWriter::bin(int count) {
  ++gathers_open_;
  const std::string data = callees.empty() ? "3" : call(dice_.pick(callees), Int(32));
  --gathers_open_;
  return dice_.chance(50) ? concat('(', data, " % ", count, ')')
                          : concat("clamp(", data, ", 0, ", count - 1, ')');
}

std::string ExpressionWriter::coordinate(int dimension) {
  const auto d = static_cast<size_t>(dimension);
  if (gathers_open_ == 0 && dice_.chance(5)) return bin(dice_.between(2, 9));
  if (!domain_vars.empty() && (d >= vars.size() || dice_.chance(60))) {
    const std::string& step = domain_vars[d % domain_vars.size()];
    return d < vars.size() && dice_.chance(75)
               ? concat(vars[d], dice_.pick({" + ", " + ", " - "}), step)
               : step;
  }
  if (vars.empty() || dice_.chance(d < vars.size() ? 4 : 70)) return concat(dice_.between(0, 2));
  const std::string& var = d < vars.size() && dice_.chance(93) ? vars[d] : dice_.pick(vars);
  if (dice_.chance(dimension == 2 ? 85 : 40)) return var;
  if (dice_.chance(65)) return concat(var, dice_.pick({" + 1", " - 1", " + 2", " - 2", " + 3"}));
  if (dice_.chance(20)) return concat("clamp(", var, dice_.pick({", 0, 6)", " - 1, 2, 20)"}));
  if (dice_.chance(15)) return concat(dice_.pick({"7 - ", "k + "}), var);
  return concat(var,
                dice_.pick({" * 2", " * 2 + 1", " / 2", " / 2 + 1", " / 3", " % 4", " / 4 * 4"}));
}

}  // namespace bromide::testing
