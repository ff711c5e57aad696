#include "emit/body_printer.h"

#include <bit>
#include <set>

#include "ir/build.h"
#include "ir/instruction.h"
#include "support/check.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

using ir::Expr;
using ir::Op;
using ir::Stmt;
using ir::StmtKind;

constexpr size_t kLongestInlineText = 72;
constexpr size_t kLongestName = 28;

// Lower case keeps clear of the dialects' macros.
std::string sanitised(const std::string& name) {
  std::string text;
  for (const char letter : name.substr(0, std::min(name.rfind('#'), kLongestName))) {
    const bool is_upper = letter >= 'A' && letter <= 'Z';
    if (is_upper || (letter >= 'a' && letter <= 'z') ||
        (letter >= '0' && letter <= '9' && !text.empty())) {
      text += is_upper ? static_cast<char>(letter - 'A' + 'a') : letter;
    } else if (!text.empty() && text.back() != '_') {
      text += '_';
    }
  }
  return text.empty() ? "v_" : text.back() == '_' ? text : text + '_';
}

std::string without_parentheses(const std::string& text) {
  int open = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    open += text[i] == '(' ? 1 : text[i] == ')' ? -1 : 0;
    if (open == 0) return i + 1 == text.size() && i > 0 ? text.substr(1, i - 1) : text;
  }
  return text;
}

bool writes_array(const Stmt& s) {
  return s->kind == StmtKind::Store || (s->kind == StmtKind::Perform && !s->name.empty());
}

std::string as_format(const std::string& words) {
  std::string format;
  for (const char letter : words) {
    const auto code = static_cast<unsigned char>(letter);
    if (letter == '%') {
      format += "%%";
    } else if (code >= ' ' && code < 127 && letter != '"' && letter != '\\' && letter != '?') {
      format += letter;
    } else {
      format += concat('\\', code >> 6, (code >> 3) & 7, code & 7);
    }
  }
  return format;
}

}  // namespace

BodyPrinter::BodyPrinter(const ir::Kernel& kernel, const Dialect& dialect)
    : dialect_(dialect), compact_(kernel.compact), operations_(dialect, kernel.strict_float) {
  for (const ir::KernelParam& param : kernel.params)
    arrays_[param.name] = {.space = dialect.global_space, .is_texture = param.is_texture};
  for (const ir::SharedArray& array : kernel.shared)
    arrays_[array.name].space = dialect.shared_space;
  ir::for_each_stmt(kernel.body, [&](const Stmt& s) {
    if (writes_array(s)) bits_.emplace(s->name, static_cast<int>(bits_.size() % 64));
  });
  const std::vector<Expr> roots = ir::all_exprs(kernel.body);
  for (const Expr& root : roots) ++uses_[root];
  ir::for_each_node(roots, [&](const Expr& e) {
    // These write an operand twice.
    const int times = e.op() == Op::Lerp || e.op() == Op::IsNan ? 2 : 1;
    for (const Expr& arg : e->args) uses_[arg] += e.op() == Op::Lerp && arg != e[2] ? 1 : times;
    // An address is printed as its base and its constant offset.
    if (e.op() == Op::Load && e[0].op() == Op::Add) ++uses_[e[0][0]];
  });
}

std::string BodyPrinter::declare(const std::string& name) {
  return identifiers_[name] = concat(kNameStart, sanitised(name), kNameEnd, next_number_++);
}

void BodyPrinter::line(const std::string& text) {
  text_ += concat(std::string(2 * depth_, ' '), text, '\n');
}

template <typename Body>
void BodyPrinter::scope(const std::string& opening, Body body) {
  line(opening);
  ++depth_;
  const size_t outer = known_in_order_.size();
  body();
  for (; known_in_order_.size() > outer; known_in_order_.pop_back())
    known_.erase(known_in_order_.back());
  --depth_;
}

uint64_t BodyPrinter::changing_arrays(const Expr& e) {
  if (!e->reads_memory || bits_.empty()) return 0;
  if (const auto known = masks_.find(e); known != masks_.end()) return known->second;
  const auto bit = e.op() == Op::Load ? bits_.find(e->name) : bits_.end();
  uint64_t mask = bit != bits_.end() ? uint64_t{1} << bit->second : 0;
  for (const Expr& arg : e->args) mask |= changing_arrays(arg);
  return masks_[e] = mask;
}

bool BodyPrinter::is_current(const Expr& e, const Known& known) {
  for (uint64_t mask = changing_arrays(e); mask != 0; mask &= mask - 1) {
    if (stored_at_[std::countr_zero(mask)] > known.computed_at) return false;
  }
  return true;
}

void BodyPrinter::note_store(const std::string& array) { stored_at_[bits_.at(array)] = ++clock_; }

void BodyPrinter::remember(const Expr& e, const std::string& text) {
  known_[e] = {text, clock_};
  known_in_order_.push_back(e);
}

std::string BodyPrinter::constant_for(const Expr& e, const std::string& text) {
  const std::string name = concat('t', next_number_++);
  line(concat("const ", value_type(e.type()), ' ', name, " = ", without_parentheses(text), ';'));
  remember(e, name);
  return name;
}

std::string BodyPrinter::value(const Expr& e) {
  if (e.op() == Op::Var) return identifiers_.at(e->name);
  if (e.op() == Op::Instruction && ir::instruction_of(e) == ir::Instruction::Place)
    return concat('&', element(e[0]->name, e[0][0], e[0].type(), true));
  if (const auto known = known_.find(e); known != known_.end() && is_current(e, known->second))
    return known->second.text;
  const std::string text = compute(e);
  if (e->args.empty() || (e.op() == Op::Load && arrays_.at(e->name).is_variable)) return text;
  // A load inside a conditional expression would need a masked vector load, and a shuffle
  // would miss some lanes.
  const bool needs_name = uses_[e] > 1 || text.size() > kLongestInlineText || e.op() == Op::Load ||
                          e.op() == Op::Print || e.op() == Op::Shuffle;
  return needs_name ? constant_for(e, text) : text;
}

std::string BodyPrinter::compute(const Expr& e) {
  if (e.op() == Op::Load && arrays_.at(e->name).is_texture)
    return operations_.from_memory(e.type(), fetch(e));
  if (e.op() == Op::Load)
    return operations_.from_memory(e.type(), element(e->name, e[0], e.type(), false));
  if (e.op() == Op::Print) return print_message(e);
  std::vector<std::string> args;
  for (const Expr& arg : e->args) {
    // Packing a 16-bit float rounds it anyway.
    const bool is_rounded_twice = e.op() == Op::Pack && arg.op() == Op::Cast &&
                                  arg.type().is_float() && arg.type().bits() == 16 &&
                                  arg[0].type() == Float(32);
    args.push_back(value(is_rounded_twice ? arg[0] : arg));
  }
  return operations_.apply(e, args);
}

std::string BodyPrinter::element(const std::string& array, const Expr& index, Type type,
                                 bool for_writing) {
  const Array& known = arrays_.at(array);
  const std::string& name = identifiers_.at(array);
  if (known.is_variable) return name;
  const bool has_offset =
      index.op() == Op::Add && index[1].op() == Op::Const && dialect_.id != ir::Dialect::Cpu;
  if (type.is_scalar() && !has_offset)
    return concat(name, '[', without_parentheses(value(index)), ']');
  // Added to the pointer, the offset becomes part of the instruction.
  const std::string address = has_offset
                                  ? concat(name, " + ", value(index[0]), " + ", value(index[1]))
                                  : concat(name, " + ", value(index));
  if (type.is_scalar()) return concat("*(", address, ')');
  return concat("*(", known.space, for_writing ? "" : "const ", memory_type(type), "*)(", address,
                ')');
}

std::string BodyPrinter::fetch(const Expr& load) {
  const std::string& name = identifiers_.at(load->name);
  const int bytes = load.type().bytes();
  return concat("as_", memory_type(load.type()), "(fetch", bytes * load.type().lanes(), '(', name,
                ", (u32)", name, "_offset + (u32)", value(load[0]), " * ", bytes, "u))");
}

std::string BodyPrinter::print_message(const Expr& e) {
  const std::string result = value(e[0]);
  const std::string condition = value(e[1]);
  std::vector<std::string> formats;
  std::string items;
  for (size_t i = 2; i < e->args.size(); ++i) {
    const Type type = e[i].type();
    if (e[i].op() == Op::Text) {
      formats.push_back(as_format(e[i]->name));
      continue;
    }
    formats.push_back(
        type.is_float() ? "%f" : concat('%', dialect_.long_suffix, type.is_int() ? 'd' : 'u'));
    items += concat(", ", type.is_float() ? "" : type.is_int() ? "(i64)" : "(u64)", value(e[i]));
  }
  line(concat("if (", condition, ") ", dialect_.printf, "(\"", join(formats, " "), "\\n\"", items,
              ");"));
  return result;
}

void BodyPrinter::print(const Stmt& s) {
  switch (s->kind) {
    case StmtKind::Block:
      for (const Stmt& child : s->body) print(child);
      return;
    case StmtKind::For: return print_for(s);
    case StmtKind::If:
      scope(concat("if (", without_parentheses(value(s->exprs[0])), ") {"),
            [&] { print(s->body[0]); });
      if (s->body.size() > 1) scope("} else {", [&] { print(s->body[1]); });
      return line("}");
    case StmtKind::Let: {
      const std::string initial = without_parentheses(value(s->exprs[0]));
      line(concat("const ", value_type(s->exprs[0].type()), ' ', declare(s->name), " = ", initial,
                  ';'));
      // Another Let may bind the same name later.
      const size_t outer = known_in_order_.size();
      print(s->body[0]);
      for (; known_in_order_.size() > outer; known_in_order_.pop_back())
        known_.erase(known_in_order_.back());
      return;
    }
    case StmtKind::Allocate: {
      const int64_t count = ir::as_int(s->exprs[0]).value_or(0);
      internal_check(count > 0, "a private array has no constant size");
      if (s->exprs.size() > 1) {
        const auto element = [](const Expr& e) {
          return concat(static_cast<uint64_t>(*ir::as_int(e)), 'u');
        };
        arrays_[s->name].is_variable = false;
        line(concat(dialect_.id == ir::Dialect::OpenCL ? "__constant " : "static const ",
                    memory_type(s->type), ' ', declare(s->name), "[] = {",
                    join(std::span(s->exprs).subspan(1), ", ", element), "};"));
        return print(s->body[0]);
      }
      arrays_[s->name].is_variable = count == 1;
      const char* aligned = dialect_.id == ir::Dialect::Cpu ? " __attribute__((aligned(64)))" : "";
      const bool is_struct = s->type.is_vector() && dialect_.id == ir::Dialect::Cuda;
      line(concat(memory_type(s->type), ' ', declare(s->name),
                  count == 1 ? (is_struct ? " = {}" : " = 0") : concat('[', count, ']', aligned),
                  ';'));
      return print(s->body[0]);
    }
    case StmtKind::Store: return s->atomic ? print_atomic(s) : print_store(s);
    case StmtKind::Barrier: return line(std::string(dialect_.barrier));
    case StmtKind::Perform:
      line(compute(s->exprs[0]) + ';');
      if (writes_array(s)) note_store(s->name);
      return;
    default: internal_error("a kernel holds a statement that was not lowered");
  }
}

// Left in the loop, a narrow value that all lanes share would set the width of its vectors.
void BodyPrinter::hoist_uniform_loads(const Stmt& loop) {
  const Stmt& body = loop->body[0];
  std::set<std::string> stored;
  ir::for_each_stmt(body, [&](const Stmt& s) { stored.insert(s->name); });
  std::vector<Expr> roots;
  for (const Stmt& s : body->kind == StmtKind::Block ? body->body : std::vector{body}) {
    if (s->kind == StmtKind::Store) roots.insert(roots.end(), s->exprs.begin(), s->exprs.end());
  }
  ir::ExprSet varying;
  ir::for_each_node(roots, [&](const Expr& e) {
    bool varies =
        e.op() == Op::Var ? e->name == loop->name : e.op() == Op::Load && stored.contains(e->name);
    for (const Expr& arg : e->args) varies = varies || varying.contains(arg);
    if (!varies) return;
    varying.insert(e);
    for (const Expr& arg : e->args) {
      if (varying.contains(arg) || !arg->reads_memory) continue;
      ++uses_[arg];
      value(arg);
    }
  });
}

void BodyPrinter::print_for(const Stmt& s) {
  const std::string extent = value(s->exprs[0]);
  const std::string limit = s->exprs[0]->reads_memory ? constant_for(s->exprs[0], extent) : extent;
  // What was loaded before the loop may be stale in its second iteration.
  ir::for_each_stmt(s, [&](const Stmt& inner) {
    if (writes_array(inner)) note_store(inner->name);
  });
  if (s->loop == ir::LoopKind::Vector) {
    hoist_uniform_loads(s);
    line("#pragma omp simd");
  }
  if (s->loop == ir::LoopKind::Unrolled) line(std::string(dialect_.unroll_pragma));
  if (s->loop == ir::LoopKind::Serial && compact_) line(concat(dialect_.unroll_pragma, " 1"));
  const std::string i = declare(s->name);
  scope(concat("for (i32 ", i, " = 0; ", i, " < ", limit, "; ++", i, ") {"),
        [&] { print(s->body[0]); });
  line("}");
}

void BodyPrinter::print_store(const Stmt& s) {
  const Type type = s->exprs[1].type();
  const std::string stored = without_parentheses(operations_.to_memory(type, value(s->exprs[1])));
  const std::string target = element(s->name, s->exprs[0], type, true);
  const std::string condition =
      s->predicate ? concat("if (", without_parentheses(value(s->predicate)), ") ") : "";
  line(concat(condition, target, " = ", stored, ';'));
  note_store(s->name);
}

void BodyPrinter::print_atomic(const Stmt& s) {
  const Expr& next = s->exprs[1];
  const Type type = next.type();
  const Expr old = ir::make({Op::Load, type, {s->exprs[0]}, s->name});
  const std::string address = concat('(', identifiers_.at(s->name), " + ", value(s->exprs[0]), ')');
  const std::string direct = type.is_bool() ? "" : dialect_.atomic(next.op(), type);
  for (size_t side = 0; side < 2 && !direct.empty(); ++side) {
    if (next[side] != old || ir::any_node(next[1 - side], [&](const Expr& e) { return e == old; }))
      continue;
    line(expand(direct, address, concat('(', value_type(type), ')', value(next[1 - side]))));
    return note_store(s->name);
  }

  // GPUs swap whole words only, so a narrow element is updated within its word.
  const bool in_word = type.bytes() < 4 && dialect_.id != ir::Dialect::Cpu;
  const std::string word = in_word ? "u32" : UInt(8 * type.bytes()).name();
  const std::string_view space = arrays_.at(s->name).space;
  note_store(s->name);
  scope("{", [&] {
    line(concat("const u32 skip = ", in_word ? concat("(u32)((size_t)", address, " & 3)") : "0",
                ';'));
    line(concat(space, word, "* const word = (", space, word, "*)((", space, "u8*)", address,
                " - skip);"));
    scope(concat("for (", word, " seen = 0, found;; seen = found) {"), [&] {
      const std::string bits = concat("((", UInt(8 * type.bytes()), ")(seen >> 8 * skip))");
      constant_for(old, operations_.from_bits(type, bits));
      std::string wanted = operations_.to_bits(type, value(next));
      if (in_word) wanted = concat("seen ^ (u32)(", bits, " ^ ", wanted, ") << 8 * skip");
      line(concat(
          "found = ", expand(dialect_.compare_and_swap(type.bits() == 64), "word", "seen", wanted),
          ';'));
      line("if (found == seen) break;");
    });
    line("}");
  });
  line("}");
  note_store(s->name);
}

}  // namespace bromide::emit
