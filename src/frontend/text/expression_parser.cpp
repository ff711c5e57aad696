#include "frontend/text/expression_parser.h"

#include <charconv>
#include <limits>

#include "analysis/fold.h"
#include "frontend/rules/functions.h"
#include "frontend/text/parse.h"

namespace bromide::text {

using ir::Expr;
using ir::Op;
using rules::fail;
using rules::quote;

namespace {

// As in C++, a literal has the first of these types that holds it.
Value integer_literal(uint64_t magnitude, bool negative) {
  const uint64_t slack = negative ? 1 : 0;
  const auto bits = static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
  if (magnitude <= std::numeric_limits<int32_t>::max() + slack) return {ir::make_i32(bits), true};
  if (magnitude <= std::numeric_limits<int64_t>::max() + slack) {
    return {ir::make_int(Int(64), bits), true};
  }
  if (negative) fail("-", magnitude, " does not fit any integer type.");
  return {ir::make_int(UInt(64), bits), true};
}

Value parse_integer(std::string_view digits) {
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  const char* first = digits.data() + (hexadecimal ? 2 : 0);
  uint64_t magnitude = 0;
  if (std::from_chars(first, digits.data() + digits.size(), magnitude, hexadecimal ? 16 : 10).ec !=
      std::errc()) {
    fail("this number does not fit any integer type.");
  }
  return integer_literal(magnitude, false);
}

Value parse_real(std::string_view digits) {
  const char* end = digits.data() + digits.size();
  double real = 0;
  if (std::from_chars(digits.data(), end, real).ec != std::errc()) {
    fail("this number is outside the range of f64.");
  }
  // Rounding the digits once can differ from rounding the double.
  float single = 0;
  const bool in_range = std::from_chars(digits.data(), end, single).ec == std::errc();
  Value value = ir::make_float(Float(32), in_range ? single : real);
  value.real = real;
  return value;
}

Value negated(const Value& value) {
  if (value.real) {
    Value result = ir::make_float(Float(32), -*ir::as_float(value.elements[0]));
    result.real = -*value.real;
    return result;
  }
  if (!value.is_literal) return rules::unary(Op::Neg, value.expr());
  const Expr& e = value.expr();
  const auto bits = static_cast<uint64_t>(e->index);
  const bool negative = e.type().is_int() && e->index < 0;
  return integer_literal(negative ? 0 - bits : bits, !negative);
}

// Arithmetic on literals gives a literal, so that `u8_value * (1 << 4)` stays u8.
Value apply(Op op, const Value& a, const Value& b) {
  const Expr result = rules::binary(op, a.operand(), b.operand());
  if (!a.is_literal || !b.is_literal) return result;
  return {analysis::fold(result), !result.type().is_bool()};
}

}  // namespace

Value ExpressionParser::value() {
  const size_t start = tokens_.peek().offset;
  Value result = binary(1);
  tokens_.blame(start);
  return result;
}

Expr ExpressionParser::uniform(std::string_view what) {
  const Expr e = expr();
  scope_.charge({&e, 1});
  rules::check_uniform(e, what);
  return e;
}

Expr ExpressionParser::optional_index(std::string_view what) {
  if (tokens_.accept("?")) return {};
  const Expr e = uniform(what);
  if (e.op() != Op::Const) return rules::as_index(e, what);
  if (!rules::represents(Int(32), e)) fail(what, " must be a whole number that fits i32.");
  return rules::cast(Int(32), e);
}

Expr ExpressionParser::constant(Type type) {
  const Value given = value();
  if (given.real && type.is_float()) return cast_value(type, given);
  rules::check_operand(given.expr());
  const Expr folded = rules::constant_of(given.expr());
  if (!folded) fail("expected a constant here.");
  if (!type.is_float() && !rules::represents(type, folded)) {
    fail("this value does not fit ", type, ".");
  }
  return rules::cast(type, folded);
}

std::vector<Value> ExpressionParser::list(std::string_view closer) {
  std::vector<Value> values;
  if (tokens_.accept(closer)) return values;
  do {
    scope_.charge(1);
    values.push_back(value());
  } while (tokens_.more(closer));
  return values;
}

Type ExpressionParser::type() {
  const Token token = tokens_.expect_name("a type");
  if (const std::optional<Type> type = type_named(token.text)) return *type;
  fail(quote(token.text), " is not a type. The types are bool, u8, u16, u32, u64, i8, i16, i32, ",
       "i64, f16, bf16, f32 and f64.");
}

void ExpressionParser::check_output_shapes() {
  for (const ShapeUse& use : output_shapes_) {
    const size_t rank = scope_.find_output(use.output)->dims.size();
    if (static_cast<size_t>(use.dimension) < rank) continue;
    tokens_.blame(use.offset);
    fail(quote(use.output), " has only ", rules::count_of(rank, "dimension"), ".");
  }
}

Value ExpressionParser::binary(int lowest_precedence) {
  Value left = unary();
  while (tokens_.peek().kind == Token::Kind::Symbol) {
    const BinaryOperator* entry = binary_operator(tokens_.peek().text);
    if (entry == nullptr || entry->precedence < lowest_precedence) break;
    const size_t offset = tokens_.take().offset;
    const Value right = binary(entry->precedence + 1);
    tokens_.blame(offset);
    scope_.charge(1);
    left = entry->swapped ? apply(entry->op, right, left) : apply(entry->op, left, right);
  }
  return left;
}

Value ExpressionParser::unary() {
  std::vector<Token> signs;
  while (tokens_.peek().is("-") || tokens_.peek().is("+") || tokens_.peek().is("!") ||
         tokens_.peek().is("~")) {
    signs.push_back(tokens_.take());
    if (signs.size() > kMaxNesting) fail("more than ", kMaxNesting, " signs stand in a row.");
  }
  Value result = postfix();
  for (; !signs.empty(); signs.pop_back()) {
    const Token& sign = signs.back();
    tokens_.blame(sign.offset);
    if (!result.is_literal && !result.real) scope_.charge(1);
    if (sign.is("-")) result = negated(result);
    if (sign.is("!")) result = rules::unary(Op::Not, result.expr());
    if (sign.is("~")) {
      const Expr flipped = rules::unary(Op::BitNot, result.expr());
      result = {result.is_literal ? analysis::fold(flipped) : flipped, result.is_literal};
    }
  }
  return result;
}

Value ExpressionParser::postfix() {
  Value result = primary();
  if (!tokens_.accept("[")) return result;
  const int last = static_cast<int>(result.elements.size()) - 1;
  const int element = tokens_.expect_count("a tuple index", last);
  tokens_.expect("]");
  return result.tuple()[element];
}

Value ExpressionParser::primary() {
  const Token::Kind kind = tokens_.peek().kind;
  if (kind == Token::Kind::Integer) return parse_integer(tokens_.take().text);
  if (kind == Token::Kind::Real) return parse_real(tokens_.take().text);
  if (kind == Token::Kind::Text) return rules::text(tokens_.take().text);
  if (tokens_.peek().is_name()) return name(tokens_.take());
  if (tokens_.accept("(")) {
    Value inner = value();
    tokens_.expect(")");
    return inner;
  }
  if (!tokens_.accept("{")) tokens_.fail_expected("an expression");
  Value tuple;
  for (const Value& element : list("}")) tuple.elements.push_back(element.expr());
  if (tuple.elements.empty()) fail("a tuple needs at least one value.");
  return tuple;
}

Value ExpressionParser::name(const Token& token) {
  Symbol* symbol = scope_.find(token.text);
  // A name that was declared in quotes does not hide the built-in one.
  const bool builtin = token.kind == Token::Kind::Word && is_builtin(token.text) &&
                       (symbol == nullptr || symbol->quoted);
  const bool template_form = builtin && takes_type(token.text) && tokens_.peek().is("<");
  if (tokens_.peek().is("(") || template_form) return call(token);
  if (tokens_.accept(".")) {
    if (symbol != nullptr && symbol->kind == Symbol::Kind::Domain) {
      return domain_member(scope_.domain(*symbol));
    }
    if (scope_.find_output(token.text) != nullptr) return buffer_member(token, -1);
    if (symbol != nullptr && symbol->is_callable() && symbol->kind != Symbol::Kind::Func) {
      return buffer_member(token, scope_.callee(*symbol).rank);
    }
    tokens_.blame(token.offset);
    fail(quote(token.text), " is not a domain, an input, a constant or an output, so nothing can ",
         "follow it after a dot.", rules::suggestion(token.text, scope_.names()));
  }
  if (const auto constant = builtin ? constant_named(token.text) : std::nullopt) return *constant;
  if (symbol == nullptr) return ir::make_var(token.text);
  if (symbol->is_value()) return scope_.value_of(token.text, *symbol);
  if (symbol->kind != Symbol::Kind::Domain) {
    fail(quote(token.text), " is ", noun_for(symbol->kind), " and needs coordinates, as in ",
         token.text, "(x, y). A Var needs a name of its own.");
  }
  const ir::Domain& domain = scope_.domain(*symbol);
  if (domain.vars.size() > 1) {
    fail("the domain ", quote(token.text), " has ", domain.vars.size(), " dimensions. Write ",
         token.text, ".x, ", token.text, ".y and so on.");
  }
  return ir::make_var(domain.vars[0].name);
}

Value ExpressionParser::call(const Token& token) {
  const Symbol* symbol = scope_.find(token.text);
  const bool declared = symbol != nullptr && symbol->is_callable();
  const bool builtin =
      token.kind == Token::Kind::Word && is_builtin(token.text) && (!declared || symbol->quoted);
  if (!builtin && !declared) fail_unknown_call(token);
  if (builtin && takes_type(token.text)) return typed_call(token);
  if (builtin && boundary_named(token.text)) {
    fail("a boundary condition is a statement of its own, as in: edge = ", token.text, "(a)");
  }
  tokens_.expect("(");
  if (builtin && token.text == "var") {
    const Token var = tokens_.expect_name("the name of a Var");
    tokens_.expect(")");
    return ir::make_var(var.text);
  }
  if (const auto kind = builtin ? reduction_named(token.text) : std::nullopt) {
    return reduction(*kind, token);
  }
  const std::vector<Value> args = list(")");
  tokens_.blame(token.offset);
  if (builtin) return call_builtin(token.text, args, scope_);
  std::vector<Expr> point;
  for (const Value& arg : args) point.push_back(arg.expr());
  Value result;
  result.elements = scope_.callee(*symbol)(std::move(point));
  scope_.charge(result.elements.size());
  return result;
}

void ExpressionParser::fail_unknown_call(const Token& token) {
  if (const Symbol* symbol = scope_.find(token.text)) {
    fail(quote(token.text), " is ", noun_for(symbol->kind), " and takes no arguments.");
  }
  std::vector<std::string> known = scope_.names();
  known.insert(known.end(), builtin_names().begin(), builtin_names().end());
  const std::string close = rules::suggestion(token.text, known);
  fail(quote(token.text), " is not defined here.",
       close.empty() ? " A Func must be defined before it is used, by itself too." : close);
}

// cast<u8>(e) is the ordinary cast. cast(u8, e) keeps its node even where the rules would drop it,
// which the printer needs.
Value ExpressionParser::typed_call(const Token& token) {
  const bool template_form = tokens_.take().is("<");
  const Type to = type();
  if (template_form) {
    tokens_.expect(">");
    tokens_.expect("(");
  }
  if (token.text == "undef") {
    tokens_.expect(")");
    return rules::undef(to);
  }
  if (!template_form) tokens_.expect(",");
  const Value operand = value();
  tokens_.expect(")");
  tokens_.blame(token.offset);
  if (token.text == "saturating_cast") return rules::saturating_cast(to, operand.expr());
  if (token.text == "reinterpret") return rules::reinterpret(to, operand.expr());
  if (template_form || (operand.real && to.is_float())) return cast_value(to, operand);
  rules::check_operand(operand.expr());
  return ir::make(Op::Cast, to, {operand.expr()});
}

// sum([DOMAIN,] OPERAND [, "NAME"])
Value ExpressionParser::reduction(rules::Reduction kind, const Token& token) {
  const ir::Domain* over = nullptr;
  const Symbol* first = tokens_.peek().is_name() ? scope_.find(tokens_.peek().text) : nullptr;
  if (first != nullptr && first->kind == Symbol::Kind::Domain && tokens_.peek(1).is(",") &&
      tokens_.peek(2).kind != Token::Kind::Text) {
    over = &scope_.domain(*first);
    tokens_.take();
    tokens_.take();
  }
  const Expr operand = expr();
  Token func{.kind = Token::Kind::QuotedName};
  if (tokens_.accept(",")) {
    if (tokens_.peek().kind != Token::Kind::Text) tokens_.fail_expected("a name in double quotes");
    func.text = tokens_.take().text;
  }
  if (func.text.empty()) func.text = scope_.fresh_name(token.text);
  tokens_.expect(")");
  tokens_.blame(token.offset);
  const auto domain_of = [&](const Expr& var) { return scope_.domain_of(var); };
  rules::InlineReduction made = rules::inline_reduction(kind, func.text, operand, domain_of, over);
  for (ir::Definition& stage : made.func.stages) stage.location = tokens_.blamed();
  scope_.add_func(func, std::move(made.func));
  Value result;
  result.elements = scope_.callee(*scope_.find(func.text))(made.args);
  return result;
}

// r.x, r.4, r.x.min(), r.x.extent()
Value ExpressionParser::domain_member(const ir::Domain& domain) {
  const Token member = tokens_.take();
  const std::string name = concat(domain.name, '.', member.text);
  for (const ir::DomainVar& var : domain.vars) {
    if (var.name != name) continue;
    if (!tokens_.accept(".")) return ir::make_var(name);
    const bool wants_min = tokens_.accept("min");
    if (!wants_min && !tokens_.accept("extent")) tokens_.fail_expected("'min' or 'extent'");
    tokens_.expect("(");
    tokens_.expect(")");
    return wants_min ? var.min : var.extent;
  }
  fail("the domain ", quote(domain.name), " has no variable ", quote(name), ". It has ",
       join(domain.vars, ", ", [](const ir::DomainVar& var) { return var.name; }), ".");
}

// a.width(), a.dim(2).stride(). An output's rank, given as -1, may not be known yet.
Value ExpressionParser::buffer_member(const Token& buffer, int rank) {
  int dimension = 0;
  std::string what = "extent";
  if (tokens_.accept("dim")) {
    tokens_.expect("(");
    dimension = tokens_.expect_count("a dimension", ir::kMaxRank - 1);
    tokens_.expect(")");
    tokens_.expect(".");
    what = tokens_.expect_name("'min', 'max', 'extent' or 'stride'").text;
  } else if (tokens_.accept("height")) {
    dimension = 1;
  } else if (tokens_.accept("channels")) {
    dimension = 2;
  } else if (!tokens_.accept("width")) {
    tokens_.fail_expected("'width', 'height', 'channels' or 'dim'");
  }
  if (rank < 0) output_shapes_.push_back({buffer.text, dimension, buffer.offset});
  if (rank >= 0 && dimension >= rank) {
    fail(quote(buffer.text), " has only ", rules::count_of(rank, "dimension"), ".");
  }
  const auto shape = [&](Op op) { return ir::make_symbol(op, Int(32), buffer.text, dimension); };
  Expr result;
  for (const Op op : {Op::BufferMin, Op::BufferExtent, Op::BufferStride}) {
    if (what == ir::op_name(op)) result = shape(op);
  }
  if (what == "max") {
    const Expr end = rules::binary(Op::Add, shape(Op::BufferMin), shape(Op::BufferExtent));
    result = rules::binary(Op::Sub, end, rules::Operand::literal(1));
  }
  if (!result) fail("a dimension has min(), max(), extent() and stride(), not ", quote(what), ".");
  tokens_.expect("(");
  tokens_.expect(")");
  return result;
}

}  // namespace bromide::text
