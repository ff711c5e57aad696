#include "frontend/text/builtins.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "frontend/rules/functions.h"

namespace bromide::text {

using ir::Expr;
using ir::Op;
using rules::fail;

namespace {

using Args = const std::vector<Value>&;

constexpr size_t kAny = std::numeric_limits<size_t>::max();

struct TypeName {
  Type type;
  std::string_view in_cpp;
};
constexpr TypeName kTypes[] = {
    {Bool(), "bool"},       {UInt(8), "uint8_t"},     {UInt(16), "uint16_t"},
    {UInt(32), "uint32_t"}, {UInt(64), "uint64_t"},   {Int(8), "int8_t"},
    {Int(16), "int16_t"},   {Int(32), "int32_t"},     {Int(32), "int"},
    {Int(64), "int64_t"},   {Float(16), "float16_t"}, {BFloat(16), "bfloat16_t"},
    {Float(32), "float"},   {Float(64), "double"}};

constexpr BinaryOperator kOperators[] = {
    {"||", Op::Or, 1},    {"&&", Op::And, 2},     {"|", Op::BitOr, 3},     {"^", Op::BitXor, 4},
    {"&", Op::BitAnd, 5}, {"==", Op::Eq, 6},      {"!=", Op::Ne, 6},       {"<", Op::Lt, 7},
    {"<=", Op::Le, 7},    {">", Op::Lt, 7, true}, {">=", Op::Le, 7, true}, {"<<", Op::Shl, 8},
    {">>", Op::Shr, 8},   {"+", Op::Add, 9},      {"-", Op::Sub, 9},       {"*", Op::Mul, 10},
    {"/", Op::Div, 10},   {"%", Op::Mod, 10}};

std::vector<Expr> exprs_of(Args args, size_t first = 0) {
  std::vector<Expr> exprs;
  for (size_t i = first; i < args.size(); ++i) exprs.push_back(args[i].expr());
  return exprs;
}

template <Op op>
Value extremum(Args args, Scope&) {
  Value result = args.back();
  for (size_t i = args.size() - 1; i-- > 0;) {
    result = rules::binary(op, args[i].operand(), result.operand());
  }
  return result;
}

Value select_values(Args args, Scope& scope) {
  if (args.size() % 2 == 0) fail("select takes pairs of a condition and a value, then a default.");
  Value result;
  result.elements = args.back().tuple();
  const size_t size = result.elements.size();
  for (size_t i = args.size() - 1; i > 0; i -= 2) {
    const std::vector<Expr> conditions = args[i - 2].tuple();
    const std::vector<Expr> values = args[i - 1].tuple();
    if (values.size() != size || (conditions.size() != 1 && conditions.size() != size)) {
      fail("the tuples of a select must have equal sizes.");
    }
    scope.charge(size);
    for (size_t k = 0; k < size; ++k) {
      result.elements[k] =
          rules::select(conditions[k % conditions.size()], values[k], result.elements[k]);
    }
  }
  return result;
}

Value mux_values(Args args, Scope&) {
  return rules::mux(args[0].expr(), args.size() == 2 ? args[1].tuple() : exprs_of(args, 1));
}

Value random_value(Type type, Args args, Scope& scope) {
  return rules::random(type, args.empty() ? Expr() : args[0].expr(), scope.next_random_site++);
}

// The printed form of a random value: its call site, its seed and its coordinates.
Value random_bits(Args args, Scope& scope) {
  const int64_t site = ir::as_int(args[0].expr()).value_or(-1);
  if (site < 0 || site > std::numeric_limits<uint32_t>::max()) {
    fail("the first argument of random_bits must be a call site: a number that fits u32.");
  }
  scope.next_random_site = std::max(scope.next_random_site, site + 1);
  std::vector<Expr> inputs = exprs_of(args, 1);
  for (Expr& input : inputs) input = rules::as_index(input, "an argument of random_bits");
  return ir::make({.op = Op::Random, .type = UInt(32), .args = inputs, .index = site});
}

// The printed form of a Print whose value is not its first item.
Value print_items(Args args, Scope&) {
  std::vector<Expr> items = exprs_of(args);
  items.erase(items.begin() + 1);
  std::vector<Expr> operands = rules::print_when(args[1].expr(), items)->args;
  operands.erase(operands.begin() + 2);
  return ir::make(Op::Print, items[0].type(), operands);
}

template <Expr (*rule)(const Expr&)>
Value with_one(Args args, Scope&) {
  return rule(args[0].expr());
}
template <Expr (*rule)(const Expr&, const Expr&, const Expr&)>
Value with_three(Args args, Scope&) {
  return rule(args[0].expr(), args[1].expr(), args[2].expr());
}

struct Builtin {
  std::string_view name;
  size_t fewest, most;
  Value (*call)(Args, Scope&);
};

constexpr Builtin kBuiltins[] = {
    {"min", 2, kAny, extremum<Op::Min>},
    {"max", 2, kAny, extremum<Op::Max>},
    {"select", 3, kAny, select_values},
    {"mux", 2, kAny, mux_values},
    {"clamp", 3, 3, with_three<rules::clamp>},
    {"unsafe_promise_clamped", 3, 3, with_three<rules::promise_clamped>},
    {"lerp", 3, 3, with_three<rules::lerp>},
    {"is_finite", 1, 1, with_one<rules::is_finite>},
    {"fract", 1, 1, with_one<rules::fract>},
    {"hypot", 2, 2, [](Args a, Scope&) -> Value { return rules::hypot(a[0].expr(), a[1].expr()); }},
    {"random_float", 0, 1, [](Args a, Scope& s) { return random_value(Float(32), a, s); }},
    {"random_int", 0, 1, [](Args a, Scope& s) { return random_value(Int(32), a, s); }},
    {"random_uint", 0, 1, [](Args a, Scope& s) { return random_value(UInt(32), a, s); }},
    {"random_bits", 1, kAny, random_bits},
    {"print", 1, kAny,
     [](Args a, Scope&) -> Value { return rules::print_when(ir::make_bool(true), exprs_of(a)); }},
    {"print_when", 2, kAny,
     [](Args a, Scope&) -> Value { return rules::print_when(a[0].expr(), exprs_of(a, 1)); }},
    {"print_items", 2, kAny, print_items}};

// The Ops that are spelled as a function of the same name, and need no entry above.
std::optional<Op> op_named(std::string_view name) {
  for (auto i = static_cast<int>(Op::Popcount); i <= static_cast<int>(Op::StrictFloat); ++i) {
    const auto op = static_cast<Op>(i);
    if (op != Op::Random && op != Op::Lerp && ir::op_name(op) == name) return op;
  }
  return std::nullopt;
}

void check_count(std::string_view name, size_t given, size_t fewest, size_t most) {
  if (given >= fewest && given <= most) return;
  const char* bound = fewest == most ? "" : given < fewest ? "at least " : "at most ";
  fail(name, " takes ", bound, rules::count_of(given < fewest ? fewest : most, "argument"),
       ", but is given ", given, ".");
}

std::vector<std::string> list_builtins() {
  std::vector<std::string> names{"true", "false",           "inf",         "nan",  "var",
                                 "cast", "saturating_cast", "reinterpret", "undef"};
  for (const Builtin& builtin : kBuiltins) names.emplace_back(builtin.name);
  for (const TypeName& entry : kTypes) {
    names.push_back(entry.type.name());
    names.push_back(entry.type.name() + "_sat");
  }
  for (int i = 0; i <= static_cast<int>(Op::StrictFloat); ++i) {
    const std::string_view name = ir::op_name(static_cast<Op>(i));
    if (op_named(name)) names.emplace_back(name);
  }
  for (int i = 0; i <= static_cast<int>(rules::Reduction::ArgMax); ++i) {
    names.emplace_back(name_of(static_cast<rules::Reduction>(i)));
  }
  for (int i = 0; i <= static_cast<int>(rules::Boundary::ConstantExterior); ++i) {
    names.emplace_back(name_of(static_cast<rules::Boundary>(i)));
  }
  std::ranges::sort(names);
  return names;
}

template <typename Enum>
std::optional<Enum> enum_named(std::string_view name, Enum last) {
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (name_of(static_cast<Enum>(i)) == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Type> type_named(std::string_view name) {
  for (const TypeName& entry : kTypes) {
    if (name == entry.in_cpp || name == entry.type.name()) return entry.type;
  }
  return std::nullopt;
}

std::optional<rules::Reduction> reduction_named(std::string_view name) {
  return enum_named(name, rules::Reduction::ArgMax);
}

std::optional<rules::Boundary> boundary_named(std::string_view name) {
  return enum_named(name, rules::Boundary::ConstantExterior);
}

std::optional<Value> constant_named(std::string_view name) {
  if (name == "true" || name == "false") return Value(ir::make_bool(name == "true"));
  if (name != "inf" && name != "nan") return std::nullopt;
  const double real = name == "inf" ? std::numeric_limits<double>::infinity() : std::nan("");
  Value value = ir::make_float(Float(32), real);
  value.real = real;
  return value;
}

bool takes_type(std::string_view name) {
  return name == "cast" || name == "saturating_cast" || name == "reinterpret" || name == "undef";
}

const std::vector<std::string>& builtin_names() {
  static const std::vector<std::string> names = list_builtins();
  return names;
}

bool is_builtin(std::string_view name) {
  return std::binary_search(builtin_names().begin(), builtin_names().end(), name);
}

Expr cast_value(Type type, const Value& value) {
  if (!value.real || type == Float(32)) return rules::cast(type, value.expr());
  return type.is_float() ? ir::make_float(type, *value.real) : rules::cast(type, value.expr());
}

Value call_builtin(std::string_view name, Args args, Scope& scope) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.name != name) continue;
    check_count(name, args.size(), builtin.fewest, builtin.most);
    return builtin.call(args, scope);
  }
  if (const std::optional<Op> op = op_named(name)) {
    const bool takes_two = op == Op::Absd || op == Op::Pow || op == Op::FastPow || op == Op::Atan2;
    check_count(name, args.size(), takes_two ? 2 : 1, takes_two ? 2 : 1);
    return takes_two ? rules::function(*op, args[0].operand(), args[1].operand())
                     : rules::function(*op, args[0].expr());
  }
  const bool saturates = name.ends_with("_sat");
  const std::optional<Type> type = type_named(name.substr(0, name.size() - (saturates ? 4 : 0)));
  if (!type) fail(rules::quote(name), " is not a function.");
  check_count(name, args.size(), 1, 1);
  return saturates ? rules::saturating_cast(*type, args[0].expr()) : cast_value(*type, args[0]);
}

const BinaryOperator* binary_operator(std::string_view spelling) {
  for (const BinaryOperator& entry : kOperators) {
    if (entry.spelling == spelling) return &entry;
  }
  return nullptr;
}

}  // namespace bromide::text
