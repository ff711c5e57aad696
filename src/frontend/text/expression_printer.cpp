#include "frontend/text/expression_printer.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "frontend/text/builtins.h"
#include "support/check.h"

namespace bromide::text {

using ir::Expr;
using ir::Op;

namespace {

constexpr int kAtom = kUnaryPrecedence + 1;
constexpr int kDeepestInline = 12;
constexpr size_t kLongestInline = 400;

bool is_constant(const Expr& e) { return e.op() == Op::Const; }

std::string typed_number(const Expr& e) {
  if (e.type().is_bool()) return print_number(e);
  return concat(e.type(), "(", print_number(e), ")");
}

// `x + 1` reads better twice than a name for it does, and cannot make the text grow much.
bool is_trivial(const Expr& e) {
  return e->args.empty() || (e->depth == 2 && e->args.size() <= 2 && e.op() != Op::Call);
}

const BinaryOperator* operator_of(const Expr& e) {
  return e->args.size() == 2 ? binary_operator(ir::op_name(e.op())) : nullptr;
}

bool is_sign(Op op) { return op == Op::Neg || op == Op::Not || op == Op::BitNot; }

}  // namespace

std::string print_name(std::string_view name) {
  return is_plain_word(name) && !is_builtin(name) ? std::string(name) : with_quotes(name, '`');
}

std::string print_number(const Expr& constant) {
  const Type type = constant.type();
  if (type.is_bool()) return constant->index != 0 ? "true" : "false";
  if (type.is_int()) return concat(constant->index);
  if (type.is_uint()) return concat(static_cast<uint64_t>(constant->index));
  const double value = *ir::as_float(constant);
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  char digits[32];
  char* end = type.bits() == 64
                  ? std::to_chars(digits, std::end(digits), value).ptr
                  : std::to_chars(digits, std::end(digits), static_cast<float>(value)).ptr;
  const std::string text(digits, end);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

ExpressionPrinter::ExpressionPrinter(const ir::Pipeline& pipeline, const ir::Schedule& schedule) {
  for (const ir::Param& param : pipeline.params) values_.insert(param.name);
  for (const ir::Constant& constant : pipeline.constants) declared_.insert(constant.name);
  for (const ir::Input& input : pipeline.inputs) {
    declared_.insert(input.name);
    for (const ir::BufferDim& dim : input.dims) {
      if (dim.extent && dim.extent.op() == Op::Size) values_.insert(dim.extent->name);
    }
  }
  for (const ir::Func& func : pipeline.funcs) {
    declared_.insert(func.name);
    if (func.tuple_size() > 1) tuples_.insert(func.name);
    for (const ir::FuncDim& dim : func.dims) taken_.insert(dim.var);
    for (const ir::Definition& stage : func.stages) {
      if (!stage.domain.vars.empty()) values_.insert(stage.domain.name);
    }
  }
  for (const ir::Directive& directive : schedule) {
    taken_.insert({directive.func, directive.result});
    reserve_names(directive.args);
  }
  declared_.insert(values_.begin(), values_.end());
  taken_.insert(declared_.begin(), declared_.end());
}

void ExpressionPrinter::reserve_names(const std::vector<ir::DirectiveArg>& args) {
  for (const ir::DirectiveArg& arg : args) {
    taken_.insert(arg.text);
    reserve_names(arg.items);
  }
}

std::string ExpressionPrinter::lets_for(std::span<const Expr> roots, const ir::Domain& domain) {
  domain_vars_.clear();
  for (const ir::DomainVar& var : domain.vars) {
    const std::string member = var.name.substr(std::min(domain.name.size(), var.name.size()));
    domain_vars_[var.name] = print_name(domain.name) + (domain.vars.size() == 1 ? "" : member);
  }
  ir::ExprMap<int> uses;
  for (const Expr& root : roots) ++uses[root];
  ir::for_each_node(roots, [&](const Expr& e) {
    for (const Expr& arg : e->args) ++uses[arg];
  });
  spellings_.clear();
  std::string lines;
  ir::for_each_node(roots, [&](const Expr& e) {
    Spelling spelling = spell(e);
    if (!is_trivial(e) && (uses[e] > 1 || spelling.nesting > kDeepestInline ||
                           spelling.text.size() > kLongestInline)) {
      std::string name;
      do {
        name = concat("t", lets_++);
      } while (taken_.contains(name));
      lines += concat("let ", name, " = ", spelling.text, "\n");
      spelling = {name, kAtom};
    }
    spellings_.emplace(e, std::move(spelling));
  });
  return lines;
}

std::string ExpressionPrinter::operator()(const Expr& root) const {
  return root ? spellings_.at(root).text : "?";
}

std::string ExpressionPrinter::name_argument(const std::string& name) const {
  if (values_.contains(name)) return concat("var(", print_name(name), ")");
  const size_t dot = name.find('.');
  const bool dotted = dot != std::string::npos && is_plain_word(name.substr(0, dot)) &&
                      is_plain_word(name.substr(dot + 1));
  return dotted ? name : print_name(name);
}

std::string ExpressionPrinter::spell_var(const std::string& name) const {
  if (const auto found = domain_vars_.find(name); found != domain_vars_.end()) return found->second;
  return declared_.contains(name) ? concat("var(", print_name(name), ")") : print_name(name);
}

std::string ExpressionPrinter::operand(const Expr& e, int precedence) const {
  const Spelling& spelling = spellings_.at(e);
  return spelling.precedence < precedence ? concat("(", spelling.text, ")") : spelling.text;
}

// An integer goes bare wherever it would take its own type from the other operand.
std::string ExpressionPrinter::binary_operand(const Expr& e, int side, int precedence) const {
  const Expr& own = e[side];
  const Type type = own.type();
  if (!is_constant(own) || type.is_float()) return operand(own, precedence + side);
  bool bare = side == 1 || !is_constant(e[1]);
  if (e.op() == Op::Shl || e.op() == Op::Shr) {
    bare = bare && (side == 0 ? type == Int(32) : type.is_uint() || own->index < 0);
  }
  return bare ? print_number(own) : typed_number(own);
}

std::string ExpressionPrinter::arguments(std::span<const Expr> args) const {
  return join(args, ", ", [&](const Expr& arg) { return spellings_.at(arg).text; });
}

ExpressionPrinter::Spelling ExpressionPrinter::spell(const Expr& e) const {
  int nesting = 0;
  for (const Expr& arg : e->args) nesting = std::max(nesting, spellings_.at(arg).nesting + 1);
  if (const BinaryOperator* entry = operator_of(e)) {
    // A chain to the left needs no brackets, and so costs the parser no depth.
    const Spelling& left = spellings_.at(e[0]);
    if (left.precedence == entry->precedence) {
      nesting = std::max(left.nesting, spellings_.at(e[1]).nesting + 1);
    }
    return {concat(binary_operand(e, 0, entry->precedence), " ", entry->spelling, " ",
                   binary_operand(e, 1, entry->precedence)),
            entry->precedence, nesting};
  }
  if (is_sign(e.op())) {
    const std::string inner = is_constant(e[0]) ? typed_number(e[0]) : operand(e[0], kAtom);
    return {concat(ir::op_name(e.op()), inner), kUnaryPrecedence, nesting};
  }
  return {spell_operation(e), kAtom, nesting};
}

std::string ExpressionPrinter::spell_operation(const Expr& e) const {
  const Type type = e.type();
  const std::span<const Expr> args = e->args;
  const std::string_view name = ir::op_name(e.op());
  switch (e.op()) {
    case Op::Const: return type == Int(32) || type == Float(32) ? print_number(e) : typed_number(e);
    case Op::Var: return spell_var(e->name);
    case Op::Param:
    case Op::Size: return print_name(e->name);
    case Op::BufferMin:
    case Op::BufferExtent:
    case Op::BufferStride: return concat(print_name(e->name), ".dim(", e->index, ").", name, "()");
    case Op::Call:
      return concat(print_name(e->name), "(", arguments(args), ")",
                    tuples_.contains(e->name) ? concat("[", e->index, "]") : "");
    case Op::Undef: return concat("undef(", type, ")");
    case Op::Cast:
      if (is_constant(e[0])) return concat("cast(", type, ", ", typed_number(e[0]), ")");
      if (e[0].type() == type) return concat("cast(", type, ", ", arguments(args), ")");
      return concat(type, "(", arguments(args), ")");
    case Op::SaturatingCast: return concat(type, "_sat(", arguments(args), ")");
    case Op::Reinterpret: return concat(name, "(", type, ", ", arguments(args), ")");
    case Op::Min:
    case Op::Max:
      return concat(name, "(", binary_operand(e, 0, 0), ", ", binary_operand(e, 1, 0), ")");
    case Op::Random:
      return concat("random_bits(", static_cast<uint32_t>(e->index), args.empty() ? "" : ", ",
                    arguments(args), ")");
    case Op::Text: return with_quotes(e->name, '"');
    case Op::Print:
      if (args.size() < 3 || args[0] != args[2])
        return concat("print_items(", arguments(args), ")");
      if (args[1] == ir::make_bool(true)) return concat("print(", arguments(args.subspan(2)), ")");
      return concat("print_when(", arguments(args.subspan(1)), ")");
    default:
      internal_check(e.op() < Op::Load, "a kernel's operation is in a pipeline");
      return concat(name, "(", arguments(args), ")");
  }
}

}  // namespace bromide::text
